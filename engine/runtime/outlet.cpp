#include <millrace/engine/runtime/outlet.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/scope_exit.hpp>

#include <numeric>

namespace millrace::detail {

Outlet::Outlet(const RecordType& type, Row capacity, ColumnSet columns, Cursor& cursor,
               std::atomic<std::uint64_t>& sent)
    : batch_(type, capacity, columns), origins_(capacity), cursor_(cursor), columns_(columns), sent_(sent) {}

void Outlet::pass(Batch& input) {
  first_origin_ = 0;
  send(input);
  first_origin_.reset();
}

void Outlet::label(Label label) {
  if (input_ != &labels_ || labels_.hashes.size() == batch_.capacity()) {
    flush();
    labels_.hashes.clear();
    input_ = &labels_;
  }
  cursor_.row = static_cast<Row>(labels_.hashes.size());
  labels_.hashes.push_back(label.hash);
}

void Outlet::flush() {
  if (batch_.empty()) return;
  // Also when a receiver throws: a user's function might catch that, and emit again.
  const ScopeExit finally([this] {
    batch_.retire();
    first_origin_.reset();
  });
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
  if (first_origin_) std::iota(origins_.begin(), origins_.begin() + batch_.size(), *first_origin_);
  batch_.copy_columns(*input_, std::span(origins_).first(batch_.size()), 0);
}

void Outlet::send(Batch& batch) {
  cursor_.check_running();
  sent_.store(sent_.load(std::memory_order_relaxed) + batch.size(), std::memory_order_relaxed);
  if (receivers_.empty())
    throw Error("nothing reads its main output, so this record would be lost. Add a sink, or discard().");
  for (Receiver* receiver : std::span(receivers_).first(receivers_.size() - 1)) send_copy(batch, *receiver);
  receivers_.back()->accept(batch);
}

void Outlet::send_copy(Batch& batch, Receiver& receiver) {
  Batch& copy = copy_ ? *copy_ : copy_.emplace(batch_.type(), batch_.capacity(), columns_);
  const ScopeExit finally([&] {
    copy.retire();
    copy_offset_ = 0;
  });
  while (copy_offset_ < batch.size()) {
    copy.retire();
    const std::size_t copied = copy.append(batch, batch.rows().subspan(copy_offset_), Transfer::copy);
    receiver.accept(copy);
    copy_offset_ += static_cast<Row>(copied);
  }
}

}  // namespace millrace::detail
