#include <millrace/operators/aggregators/built_in.hpp>

namespace millrace::detail {

void throw_sum_overflow(const std::string& record) {
  throw Error("the sum overflows at record {}. Use map() to widen the field, or reduce() with your own arithmetic.",
              excerpt(record));
}

void throw_window_overflow(const std::string& key) {
  throw Error(
      "the sum overflows in a window of key {}. Use map() to widen the field, or reduce() with your own arithmetic.",
      excerpt(key));
}

}  // namespace millrace::detail
