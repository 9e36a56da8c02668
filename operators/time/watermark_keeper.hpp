#pragma once

#include <millrace/engine/batch/watermark_merger.hpp>
#include <millrace/engine/graph/graph.hpp>
#include <millrace/operators/time/watermarks.hpp>

#include <map>
#include <set>

namespace millrace::detail {

Node event_time_node(const WatermarkRules& rules, bool has_own_generator);

/// The part of with_event_time() that does not depend on the record type: a watermark for each partition, idleness, and
/// alignment. An input with no partitions is treated as one partition.
class WatermarkKeeper {
 public:
  WatermarkKeeper(OperatorContext& context, const WatermarkRules& rules);

  /// Replaces the batch's ticks with watermarks. After each row, its partition's is at least `proposals[row] - lag`.
  void stamp(Batch& batch, const Millis* proposals, Millis lag);

  void on_wake();
  void close();

  void save(Snapshot& snapshot) const;
  void restore(const Restored& restored);

 private:
  /// Which file or partition the last records came from.
  struct Place {
    Millis partition = 0;
    Millis file = -1;
    Millis file_watermark = kStartOfTime;
    bool more_files = false;  ///< They could have any times, so the watermark waits.

    MILLRACE_SAVED_FIELDS(Place, partition, file, file_watermark, more_files)
  };

  struct Silence {
    Millis since = 0;
    std::optional<Millis> watermark_then{};
  };

  void raise_over(Batch& batch, Row begin, Row end, const Millis* proposals, Millis lag);
  void show_slowest_partition();
  void on_tick(const Tick& tick);
  void on_resumed(Row before);
  std::size_t track_for(Millis partition);
  void note_leap(Batch& batch, Row row, Millis watermark);
  void note_activity(std::size_t track, Row before);
  void note_quiet(std::size_t track, Millis as_of, Row before);
  void look_again(Millis now);
  void report_alignment(bool closing);

  OperatorContext& context_;
  WatermarkRules rules_;
  bool by_partition_;
  WatermarkMerger merger_;
  std::vector<Silence> silences_;
  Millis quiet_as_of_ = 0;  // From the source's last tick of that kind.
  Millis next_look_ = 0;    // At an input with no partitions.
  std::size_t track_ = 0;
  std::vector<Tick> ticks_;

  std::map<Millis, std::size_t> tracks_;  // By partition.
  std::set<std::size_t> unheard_of_;      // Restored, but perhaps another subtask's.
  bool must_repeat_ = false;
  Place place_;
};

}  // namespace millrace::detail
