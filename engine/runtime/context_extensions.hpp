#pragma once

// The parts of OperatorContext that only some kinds of operator need. Threads: the operator's subtask.

#include <millrace/engine/metrics/counters.hpp>

#include <optional>
#include <span>
#include <stop_token>

namespace millrace::detail {

class Cursor;
class JobControl;
class WatermarkLeaps;
struct FaultSite;
struct Step;
struct SubtaskPlace;

/// Stands for the partition, where an input has none.
inline constexpr Millis kWholeInput = -1;

/// For the operators that make event time, which are a source and its with_event_time(): the input that they share.
class EventTimeContext {
 public:
  /// The source of that input, or the operator itself if it is not a with_event_time().
  struct Origin {
    std::size_t index;  ///< In the plan.
    const Step& step;
    std::span<const Counters> counters;
  };

  EventTimeContext(const Step& step, const SubtaskPlace& place, const Origin& origin);

  /// Whether the source says which partition or file each record is from, and with_event_time() heeds that.
  bool tracks_splits() const;

  /// Whether each subtask reads an ordered input of its own.
  bool reads_own_input() const { return reads_own_input_; }

  /// Whether the source has nothing to read and no trouble, and nothing from it is waiting.
  bool input_is_quiet() const;

  /// Whether a window or a join drops the records that this operator's watermarks make late.
  bool feeds_drop_late() const;

  /// The job's record of watermarks that jumped. A window or a join reads it to explain late records.
  WatermarkLeaps& watermark_leaps() const;

  /// Says where a partition's watermark stands, or with nothing that it should hold no other back.
  void report_alignment(Millis partition, std::optional<Millis> watermark, Millis max_drift) const;

  /// Whether the partition is so far ahead that the source should not read it for now.
  bool is_ahead(Millis partition) const;

 private:
  const Step& step_;
  const SubtaskPlace& place_;
  std::size_t source_;
  bool reads_own_input_;
  int input_;                                  // The subtask's index if it reads its own input, and otherwise 0.
  std::span<const Counters> source_counters_;  // Of the subtasks that read that input.
};

/// For a source: how it is told to stop waiting for input.
class SourceStop {
 public:
  explicit SourceStop(JobControl& job) : job_(job) {}
  void attach(const SubtaskPlace& place) { place_ = &place; }

  /// Signalled when the job wants no more input, and also when a checkpoint or a rescale needs the source's thread.
  std::stop_token interruption() const;

  /// Makes RuntimeContext::stop_token() the same as interruption().
  void allow_interruptions() { is_interruptible_ = true; }
  bool is_interruptible() const { return is_interruptible_; }

  /// What RuntimeContext::stop_token() gives. Any thread may call it.
  std::stop_token token() const;
  bool was_token_taken() const { return was_token_taken_; }

  /// Whether the job wants no more input.
  bool is_stopping() const;

 private:
  JobControl& job_;
  const SubtaskPlace* place_ = nullptr;
  bool is_interruptible_ = false;
  mutable std::atomic<bool> was_token_taken_ = false;
};

/// For an operator whose results come later than the batch that asked for them, as an asynchronous call's do.
struct AsyncContext {
  /// Sends on the subtask's partial batches, and lets others have its worker. Only for a stage of one subtask.
  void pause_output() const;

  /// What is thrown next concerns the operator's input record with this number, from 1, and not the cursor's row.
  void blame_input_record(std::uint64_t number) const;

  FaultSite& site;
  Cursor& cursor;
};

}  // namespace millrace::detail
