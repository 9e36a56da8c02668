#pragma once

#include <millrace/operators/connectors/files/path.hpp>

#include <chrono>
#include <cstdint>

namespace millrace {

/// A series of files. For the path `out/views.jsonl` they are `out/views-000001.jsonl` and so on, going on from the
/// highest number that is there. Each appears, whole and with its header, when it is full or old enough, or the job
/// ends well. The folder is made if need be.
struct RollingFiles {
  Path path;
  std::uint64_t max_bytes = 128 << 20;  ///< Before compression. Only a file with a single record is larger.
  std::chrono::milliseconds max_age = std::chrono::minutes(1);  ///< From a file's first record.
};

}  // namespace millrace
