#pragma once

#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/connectors/transactions.hpp>

#include <iterator>
#include <memory>
#include <optional>
#include <vector>

namespace millrace::detail {

template <class F>
concept PreparesCommits = requires(F& function) { function.prepare_commit(); } ||
                          requires(F& function) { function.prepare_commit(CheckpointNumber()); };

template <PreparesCommits F>
auto prepare_commit_of(F& function, [[maybe_unused]] CheckpointNumber number) {
  if constexpr (requires { function.prepare_commit(); }) {
    return function.prepare_commit();
  } else {
    return function.prepare_commit(number);
  }
}

template <class F>
using TransactionOf = decltype(prepare_commit_of(std::declval<F&>(), 0));

template <class F>
concept Commits = requires(F& function, const TransactionOf<F>& transaction) { function.commit(transaction); };

/// Hands each record to a function.
template <class T, class F>
class FunctionSink : public FunctionOperator<F> {
 public:
  using FunctionOperator<F>::FunctionOperator;

  void process(Batch& batch) override {
    T* const records = batch.storage<T>();
    this->context_.cursor().for_each(batch.size(), [&](std::size_t row) { consume(this->function_, records[row]); });
  }

  void flush() override {
    if constexpr (requires { this->function_.flush(); }) this->function_.flush();
  }

  CheckpointNumber prepare_commit(Checkpoint checkpoint) override {
    flush();
    return checkpoint.number;
  }
};

/// Hands each record to a function that makes its records visible by a two-phase commit.
template <class T, class F>
class CommittingSink final : public FunctionSink<T, F> {
  using Base = FunctionSink<T, F>;
  using Base::function_;
  using Transaction = TransactionOf<F>;
  using Inherited = Transactions<Transaction>::Inherited;

 public:
  template <class Make>
  CommittingSink(OperatorContext& context, const Make& make, Inherited inherited)
      : Base(context, make),
        transactions_(context, std::move(inherited),
                      {.prepare = [this](CheckpointNumber number) { return prepare_commit_of(function_, number); },
                       .commit = [this](const Transaction& transaction) { function_.commit(transaction); },
                       .recover = [this](CheckpointNumber number) { recover(number); }}) {}

  static StateSpec state_spec(const auto&... /*arguments*/) { return Transactions<Transaction>::state_spec(); }

  void restore(const Restored& restored) override { transactions_.restore(restored); }
  void start() override { transactions_.start(); }
  void commit(CheckpointNumber /*safe*/) override { transactions_.commit(); }

  CheckpointNumber prepare_commit(Checkpoint checkpoint) override {
    this->flush();
    return transactions_.prepare_commit(checkpoint);
  }

  void save(Snapshot& snapshot) override {
    if (!is_closed_) transactions_.save(snapshot);
  }

  void close() override {
    is_closed_ = true;
    Base::close();
  }

 private:
  void recover([[maybe_unused]] CheckpointNumber number) {
    if constexpr (requires { function_.recover(number); }) function_.recover(number);
  }

  Transactions<Transaction> transactions_;
  bool is_closed_ = false;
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
