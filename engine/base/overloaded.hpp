#pragma once

namespace millrace::detail {

/// Several functions as one, for std::visit.
template <class... Functions>
struct Overloaded : Functions... {
  using Functions::operator()...;
};

}  // namespace millrace::detail
