#pragma once

#include <millrace/operators/basic/function.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>

namespace millrace::detail {

/// The indexes that no subtask has taken yet.
struct IndexRange {
  explicit IndexRange(std::uint64_t count) : end(count) {}

  void save(Snapshot& snapshot) const;
  void restore(const Restored& restored);
  std::optional<std::string> change_since(const Restored& restored) const;

  std::atomic<std::uint64_t> next{0};  ///< Atomic only so that any thread can show the progress.
  std::uint64_t end;
};

/// Makes the record for each index with a function. A turn is a run of indexes.
template <class T, class F>
class GeneratorSource final : public FunctionOperator<F, Source> {
 public:
  template <class Make>
  GeneratorSource(OperatorContext& context, const Make& make, std::shared_ptr<IndexRange> remaining)
      : FunctionOperator<F, Source>(context, make), remaining_(std::move(remaining)) {}

  Source::Taken take(Row records) override {
    first_ = remaining_->next.load(std::memory_order_relaxed);
    count_ = static_cast<Row>(std::min<std::uint64_t>(records, remaining_->end - first_));
    remaining_->next.store(first_ + count_, std::memory_order_relaxed);
    return count_ > 0 ? Source::Taken::some : Source::Taken::end;
  }

  void emit() override {
    this->context_.outlet().template emit_each<T>(
        count_, [this, first = first_](std::size_t row) -> decltype(auto) { return this->function_(first + row); });
  }

  void export_turn(Encoder& out, std::size_t /*receiver*/) override { encode(out, std::pair(first_, count_)); }
  void import_turn(Decoder& in) override { std::tie(first_, count_) = decode<std::pair<std::uint64_t, Row>>(in); }

  std::optional<std::string> locate(Row row) const override { return "source index " + std::to_string(first_ + row); }

  static StateSpec state_spec(const auto&... /*arguments*/) {
    return {{{"next index", schema_of<std::uint64_t>}, {"count", schema_of<std::uint64_t>}}};
  }
  void save_position(Snapshot& snapshot) override { remaining_->save(snapshot); }
  void restore(const Restored& restored) override { remaining_->restore(restored); }

 private:
  std::shared_ptr<IndexRange> remaining_;
  std::uint64_t first_ = 0;
  Row count_ = 0;
};

/// Moves each record out of a collection, or copies it if a restart may need it again.
template <class T>
struct Elements {
  void open(RuntimeContext& context) {
    copies = static_cast<OperatorContext&>(context).settings().checkpoints.restarts.limit > 0;
  }

  T operator()(std::uint64_t index) const {
    if constexpr (Copyable<T>) {
      if (copies) return (*records)[index];
    }
    return std::move((*records)[index]);
  }

  std::shared_ptr<std::vector<T>> records;
  bool copies = false;
};

}  // namespace millrace::detail
