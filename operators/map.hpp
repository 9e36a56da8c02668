#pragma once

#include <millrace/operators/function.hpp>

namespace millrace::detail {

/// Turns each record into one `Out`.
template <class In, class Out, class F>
class Map final : public FunctionOperator<F> {
 public:
  using FunctionOperator<F>::FunctionOperator;

  void process(Batch& batch) override {
    In* const records = batch.storage<In>();
    this->context_.outlet().template emit_each<Out>(
        batch.size(), [&](std::size_t row) -> decltype(auto) { return consume(this->function_, records[row]); });
  }
};

}  // namespace millrace::detail
