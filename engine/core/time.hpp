#pragma once

#include <chrono>

namespace millrace {

using Duration = std::chrono::milliseconds;

/// A moment in UTC, to the millisecond.
using Timestamp = std::chrono::sys_time<Duration>;

}  // namespace millrace
