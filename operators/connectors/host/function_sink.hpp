#pragma once

#include <millrace/operators/basic/function.hpp>

#include <memory>
#include <optional>
#include <vector>

namespace millrace::detail {

/// Hands each record to a function.
template <class T, class F>
class FunctionSink : public FunctionOperator<F> {
 public:
  using FunctionOperator<F>::FunctionOperator;

  void process(Batch& batch) override {
    // Knowing that the function's members are not among the records, the compiler can keep them in registers.
    [this](T* __restrict records, Row rows, Cursor& cursor) {
      cursor.for_each(rows, [&](std::size_t row) { consume(this->function_, records[row]); });
    }(batch.storage<T>(), batch.size(), this->context_.cursor());
  }

  void flush() override {
    if constexpr (requires { this->function_.flush(); }) this->function_.flush();
  }
};

/// Gathers the records, and puts them in `result` when the job succeeds.
template <class T>
class CollectSink final : public Operator {
 public:
  using Result = std::shared_ptr<std::optional<std::vector<T>>>;

  CollectSink(OperatorContext& context, Result result) {
    context.on_success([records = records_, result = std::move(result)] { result->emplace(std::move(*records)); });
  }

  void process(Batch& batch) override {
    for (T& record : batch.records<T>()) records_->push_back(std::move(record));
  }

  CheckpointNumber prepare_commit(Checkpoint checkpoint) override { return checkpoint.is_last ? checkpoint.number : 0; }

  static StateSpec state_spec() { return {{{"records", schema_of<std::vector<T>>}}}; }
  void save(Snapshot& snapshot) override { snapshot.put("records", *records_); }
  void restore(const Restored& restored) override {
    restored.inherit<std::vector<T>>("records", [this](std::vector<T>&& records) { *records_ = std::move(records); });
  }

 private:
  std::shared_ptr<std::vector<T>> records_ = std::make_shared<std::vector<T>>();
};

}  // namespace millrace::detail
