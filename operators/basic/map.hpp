#pragma once

#include <millrace/operators/basic/two_inputs.hpp>
#include <millrace/operators/formats/parses_over.hpp>

namespace millrace::detail {

/// Turns each record into one `Out`.
template <class In, class Out, class F>
class Map final : public FunctionOperator<F> {
 public:
  using FunctionOperator<F>::FunctionOperator;

  void process(Batch& batch) override {
    with_input<In>(batch, [&](auto input, auto* records) {
      Outlet& out = this->context_.outlet();
      const auto make = [&](std::size_t row) -> decltype(auto) {
        return consume_from<In, input>(this->function_, records[row]);
      };
      if constexpr (ParsesOver<F, Out> && Text<In>) {
        out.emit_each<Out>(batch.size(), make,
                           [&](std::size_t row, Out& retired) { this->function_.parse_over(records[row], retired); });
      } else {
        out.emit_each<Out>(batch.size(), make);
      }
    });
  }
};

}  // namespace millrace::detail
