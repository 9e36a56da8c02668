#pragma once

#include <millrace/operators/collector.hpp>
#include <millrace/operators/function.hpp>

namespace millrace::detail {

/// Lets the function emit any number of records for each one. This is both flat_map and the unkeyed process.
template <class In, class Out, class F>
class FlatMap final : public FunctionOperator<F> {
 public:
  using FunctionOperator<F>::FunctionOperator;

  void process(Batch& batch) override {
    In* const records = batch.storage<In>();
    ProcessContext<Out> out(this->context_);
    this->context_.cursor().for_each(batch.size(),
                                     [&](std::size_t row) { consume(this->function_, records[row], out); });
  }
};

}  // namespace millrace::detail
