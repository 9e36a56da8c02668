#pragma once

#include <millrace/operators/collector.hpp>
#include <millrace/operators/function.hpp>

namespace millrace {

/// A keyed process function's collector, which also knows the current key.
template <class K, class T>
class KeyedProcessContext : public ProcessContext<T> {
 public:
  KeyedProcessContext(detail::OperatorContext& context, const K& key) : ProcessContext<T>(context), key_(key) {}

  const K& key() const { return key_; }

 private:
  const K& key_;
};

namespace detail {

template <class K, class In, class KeyOf, class Out, class F>
class KeyedProcess final : public FunctionOperator<F> {
 public:
  template <class Make>
  KeyedProcess(OperatorContext& context, const Make& make, KeyOf key_of)
      : FunctionOperator<F>(context, make), key_of_(std::move(key_of)) {}

  void process(Batch& batch) override {
    In* const records = batch.storage<In>();
    this->context_.cursor().for_each(batch.size(), [&](std::size_t row) {
      const K key(key_of_(std::as_const(records[row])));  // A copy, since the function may move from the record.
      KeyedProcessContext<K, Out> out(this->context_, key);
      consume(this->function_, records[row], out);
    });
  }

 private:
  KeyOf key_of_;
};

}  // namespace detail
}  // namespace millrace
