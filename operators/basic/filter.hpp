#pragma once

#include <millrace/operators/basic/function.hpp>

namespace millrace::detail {

/// Keeps the records that the function accepts.
template <class T, class Keep>
class Filter final : public FunctionOperator<Keep> {
 public:
  using FunctionOperator<Keep>::FunctionOperator;

  void process(Batch& batch) override {
    T* const records = batch.storage<T>();
    Outlet& out = this->context_.outlet();
    this->context_.cursor().for_each(batch.size(), [&](std::size_t row) {
      if (std::invoke(this->function_, std::as_const(records[row]))) out.emit<T>(std::move(records[row]));
    });
  }
};

}  // namespace millrace::detail
