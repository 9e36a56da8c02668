#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/time.hpp>
#include <millrace/engine/runtime/signal.hpp>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

namespace millrace::detail {

/// Holds back ordered inputs whose event time runs far ahead of the slowest one's. That one is never held, so the job
/// always moves. Threads: any.
class Alignment {
 public:
  struct Input {
    std::size_t source = 0;  ///< Its step in the plan.
    int subtask = 0;         ///< 0 if the source's subtasks share one input.
    Millis partition = 0;

    auto operator<=>(const Input&) const = default;

    MILLRACE_SAVED_FIELDS(Input, source, subtask, partition)
  };

  struct Position {
    Millis watermark = kStartOfTime;
    Millis max_drift = 0;

    MILLRACE_SAVED_FIELDS(Position, watermark, max_drift)
  };

  /// With no position, the input is idle or has ended, and holds nothing back.
  using News = std::pair<Input, std::optional<Position>>;

  /// report() takes news from this process, and passes it on to the others. hear() takes news from another.
  void report(const News& news);
  void hear(const News& news);

  /// Forgets everything, between two deployments. `tell_others`, if there is one, is given what other processes need.
  void reset(std::function<void(const News&)> tell_others = {});

  /// Whether the input should wait. If so, `signal` is notified when that may have changed.
  bool is_ahead(const Input& input, Signal& signal);

 private:
  Millis slowest() const;
  void apply(const News& news);
  void wake_held();

  std::mutex mutex_;
  std::map<Input, Position> positions_;
  std::set<Signal*> held_;
  std::function<void(const News&)> tell_others_;
  std::map<Input, Millis> told_;
};

}  // namespace millrace::detail
