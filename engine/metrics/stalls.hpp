#pragma once

#include <millrace/engine/metrics/job_result.hpp>

#include <deque>

namespace millrace::detail {

/// A watermark that has stood still for longer than it usually does.
struct Stall {
  std::size_t waiting = 0;              ///< The first operator that waits on it, as a place in JobResult::operators.
  std::optional<SlowestInput> input{};  ///< What holds it back. Nothing if every input is idle.
  Duration length{};
  bool has_waiting_keys = false;  ///< Some window, join or timer is open.
  bool is_alarming = false;       ///< Otherwise it may be no more than a lull.
  std::string advice{};           ///< Sentences that give the cause, and the call that would help.

  std::optional<std::size_t> source() const { return input ? std::optional(input->source) : std::nullopt; }
};

/// One line, for a log.
std::string describe(const Stall& stall, const JobResult& job);

/// Finds the stalls of one job by comparing samples of its metrics, so that the job itself keeps no times for this.
///
/// It learns how long each watermark usually pauses, so an input that is only sparse is not reported again and again.
class StallDetector {
 public:
  /// `now` may count from any moment. A stall's length is as exact as the samples are frequent.
  void observe(JobResult job, Duration now);

  /// As of the last sample: one for each source that holds time back, the alarming ones first.
  const std::vector<Stall>& stalls() const { return stalls_; }

 private:
  struct Pause {
    Duration end;
    Duration length;
  };

  /// What the samples have shown of one operator.
  struct Track {
    Duration moved_at{};                   ///< When its watermark last changed.
    std::optional<Duration> emitted_at{};  ///< When it last emitted a record.
    std::deque<Pause> pauses{};            ///< Of its watermark, in the last few minutes.

    Duration longest_pause() const;
  };

  class Diagnosis;

  void update_tracks(const JobResult& job, Duration now);

  JobResult earlier_;
  std::vector<Track> tracks_;
  std::vector<Stall> stalls_;
};

}  // namespace millrace::detail
