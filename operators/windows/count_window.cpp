#include <millrace/operators/windows/count_window.hpp>

namespace millrace::detail {

void report_unfired_records(const RuntimeContext& context, std::size_t records) {
  if (records == 0) return;
  context.logger().warning(
      "the input has ended with {} records in count windows that are not full, and so do not fire.", records);
}

}  // namespace millrace::detail
