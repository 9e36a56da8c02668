#include <millrace/engine/base/time.hpp>

#include <millrace/engine/base/error.hpp>

namespace millrace::detail {

Millis checked_span(Duration span, Millis least, const char* what) {
  if (span.count() < least || span.count() > kTimeLimit) {
    throw Error("{} is {} ms. Choose one from {} ms to 2^60 ms.", what, span.count(),
                least == -kTimeLimit ? "-2^60" : std::to_string(least));
  }
  return span.count();
}

}  // namespace millrace::detail
