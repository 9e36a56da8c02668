#include <millrace/engine/runtime/outlet.hpp>

#include <boost/scope_exit.hpp>

#include <algorithm>

namespace millrace::detail {

Outlet::Outlet(const RecordType& type, Row capacity, ColumnSet columns, Cursor& cursor,
               std::atomic<std::uint64_t>& sent)
    : batch_(type, capacity, columns), origins_(capacity), cursor_(cursor), columns_(columns), sent_(sent) {}

void Outlet::pass(Batch& input, Row begin, Row end) {
  if (begin == 0 && end == input.size()) {
    first_origin_ = 0;
    send(input);
    first_origin_.reset();
    return;
  }
  while (begin < end) {
    first_origin_ = begin;
    begin = input.type().move(input, begin, end, batch_);
    flush();
  }
}

void Outlet::label(KeyHash hash) {
  if (input_ != &labels_ || labels_.hashes.size() == batch_.capacity()) {
    flush();
    labels_.hashes.clear();
    input_ = &labels_;
  }
  cursor_.row = static_cast<Row>(labels_.hashes.size());
  labels_.hashes.push_back(hash);
}

void Outlet::flush() {
  if (batch_.empty()) return;
  // Also when a receiver throws: a user's function might catch that, and emit again.
  BOOST_SCOPE_EXIT_ALL(this) {
    batch_.clear();
    first_origin_.reset();
  };
  derive_columns();
  send(batch_);
}

std::optional<Row> Outlet::origin_of(Row row) const {
  if (input_ == &labels_) return std::nullopt;
  row += copy_offset_;
  return first_origin_ ? *first_origin_ + row : origins_[row];
}

void Outlet::derive_columns() {
  if (!columns_.hashes) return;
  for (Row row = 0; row < batch_.size(); ++row) {
    batch_.columns.hashes[row] = input_->hashes[first_origin_ ? *first_origin_ + row : origins_[row]];
  }
}

void Outlet::send(Batch& batch) {
  cursor_.check_running();
  sent_.store(sent_.load(std::memory_order_relaxed) + batch.size(), std::memory_order_relaxed);
  if (receivers_.empty()) return;
  for (Receiver* receiver : std::span(receivers_).first(receivers_.size() - 1)) send_copy(batch, *receiver);
  receivers_.back()->accept(batch);
}

void Outlet::send_copy(Batch& batch, Receiver& receiver) {
  Batch& copy = copy_ ? *copy_ : copy_.emplace(batch_.type(), batch_.capacity(), columns_);
  BOOST_SCOPE_EXIT_ALL(&) {
    copy.clear();
    copy_offset_ = 0;
  };
  while (copy_offset_ < batch.size()) {
    copy.clear();
    const Row end = batch.type().copy(batch, copy_offset_, batch.size(), copy);
    if (columns_.hashes) std::copy_n(&batch.columns.hashes[copy_offset_], copy.size(), copy.columns.hashes.begin());
    receiver.accept(copy);
    copy_offset_ = end;
  }
}

}  // namespace millrace::detail
