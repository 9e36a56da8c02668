#pragma once

#include <cstdint>

namespace millrace::detail {

/// How a stream ended. Where several meet, the last in this list counts.
enum class End : std::uint8_t {
  open,
  complete,
  suspended,  ///< For a rescale, after which the stream goes on.
  stopped,    ///< An endless input was stopped.
  cut_short,  ///< Records that belong to the result will never come.
};

}  // namespace millrace::detail
