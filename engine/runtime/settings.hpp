#pragma once

#include <millrace/engine/base/configuration.hpp>
#include <millrace/engine/checkpoint/options.hpp>
#include <millrace/engine/graph/placement.hpp>
#include <millrace/engine/io/file_system.hpp>
#include <millrace/engine/io/logger.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace millrace {

class ManualClock;

/// Limits on how records travel. They change speed and memory, never results. The defaults suit nearly every job;
/// small values make a small test input spread over all subtasks.
struct Tuning {
  std::uint32_t batch_records = 2048;     ///< The most records in a batch.
  std::uint32_t turn_records = 65536;     ///< The most records that a source's subtask takes at once.
  std::uint32_t queue_batches = 16;       ///< The most batches between two subtasks.
  std::size_t exchange_bytes = 32 << 20;  ///< The most memory in flight on one edge, give or take a record a subtask.
};

namespace detail {

class Cluster;
class JobMonitor;

struct JobSettings {
  std::string name;
  Configuration parameters;
  Tuning tuning;
  LogLevel log_level = LogLevel::info;
  std::size_t state_limit = 0;
  std::shared_ptr<ManualClock> clock;  ///< Null for the system's.
  CheckpointOptions checkpoints;
  std::shared_ptr<JobMonitor> monitor;
  Cluster* cluster = nullptr;  ///< Null if the job has one process.
  Placement placement;
  std::shared_ptr<FileSystem> files = FileSystem::local();
};

}  // namespace detail
}  // namespace millrace
