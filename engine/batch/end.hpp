#pragma once

#include <cstdint>

namespace millrace::detail {

/// How a stream ended. Where several meet, the last in this list counts.
enum class End : std::uint8_t {
  open,
  complete,
  suspended,   ///< For a rescale, after which the stream goes on.
  stopped,     ///< An endless input was stopped.
  broken_off,  ///< Likewise, and it was a pipe, which may have had an end to come.
  cut_short,   ///< Records that belong to the result will never come.
};

constexpr bool is_stop(End end) { return end == End::stopped || end == End::broken_off; }

}  // namespace millrace::detail
