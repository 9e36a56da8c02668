#pragma once

#include <cstdint>

namespace millrace {

/// How much of an input has been read, in any unit. A total of 0 means that it is not known.
struct InputProgress {
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

}  // namespace millrace
