#include <millrace/operators/keyed/aggregators/built_in.hpp>

namespace millrace::detail {

void throw_sum_overflow(const std::string& record) {
  throw Error("the sum overflows at record {}. Use map() to widen the field, or reduce() with your own arithmetic.",
              excerpt(record));
}

}  // namespace millrace::detail
