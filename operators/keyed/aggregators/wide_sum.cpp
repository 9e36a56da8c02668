#include <millrace/operators/keyed/aggregators/wide_sum.hpp>

namespace millrace::detail {

void throw_total_overflow(Extent extent, const std::string& key) {
  throw Error("the sum overflows in {} of key {}. Use map() to widen the field, or reduce() with your own arithmetic.",
              extent == Extent::window ? "a window" : "the total", excerpt(key));
}

}  // namespace millrace::detail
