#pragma once

#include <millrace/engine/base/configuration.hpp>
#include <millrace/engine/io/logger.hpp>
#include <millrace/engine/metrics/user_metrics.hpp>
#include <millrace/engine/runtime/kept_state.hpp>

#include <stop_token>
#include <string>

namespace millrace {
namespace detail {
class KeyedState;
}

/// What a rich function learns in open() about the place where it runs. It stays valid until close() returns.
class RuntimeContext {
 public:
  RuntimeContext() = default;
  RuntimeContext(const RuntimeContext&) = delete;
  RuntimeContext& operator=(const RuntimeContext&) = delete;

  /// From 0 to parallelism() - 1.
  virtual int subtask_index() const = 0;
  virtual int parallelism() const = 0;
  virtual const std::string& operator_name() const = 0;
  virtual const std::string& job_name() const = 0;
  virtual const Configuration& parameters() const = 0;
  virtual const Logger& logger() const = 0;

  /// Signalled once the job wants no more input: on stop, drain, cancel or a failure. A source that blocks watches it.
  virtual std::stop_token stop_token() const = 0;

  /// Signalled on cancel or a failure, when results no longer matter. Any other function that blocks watches it.
  virtual std::stop_token cancel_token() const = 0;

  /// Subtasks share threads. Call this before a long wait, and another thread runs the others meanwhile. A source's
  /// wait then counts as idle.
  virtual void before_blocking() = 0;

  /// Short for logger().info().
  template <class... Arguments>
  void log(fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    logger().info(format, std::forward<Arguments>(arguments)...);
  }

  /// Each gives this subtask's metric of that name, and makes it the first time. It shows in Job::metrics(), on the web
  /// page and to Prometheus. Checkpoints do not save it. The call takes a lock, so keep the handle.
  virtual CounterMetric counter(const std::string& name) = 0;
  virtual GaugeMetric gauge(const std::string& name) = 0;

  /// `bounds` are the greatest values of its buckets, in ascending order. One more bucket takes the rest.
  virtual HistogramMetric histogram(const std::string& name, std::vector<double> bounds) = 0;

  /// For a source or a sink that keeps trying while its server is down, to say so in the metrics. What it has reported
  /// ends when it is closed.
  virtual TroubleReporter trouble() = 0;

  /// Has checkpoints save `variable`, a member of the function, and sets it now if the job is being restored. Returns
  /// whether it did. Call it in open(). The operator's parallelism then cannot change; with the next two, it can.
  template <class T>
  bool keep(const std::string& name, T& variable) {
    return keep_merged(name, variable, false, [](T& /*first*/, T&& /*never*/) {});
  }

  /// Has checkpoints save `variable`, and lets the parallelism change. Where there are now fewer instances,
  /// `merge(variable, other)` adds in the value of each that has gone. Where there are more, the new ones are left as
  /// they are.
  template <class T, class Merge>
  bool keep(const std::string& name, T& variable, Merge merge) {
    constexpr bool kFits = requires {
      { merge(variable, std::move(variable)) } -> std::same_as<void>;
    };
    static_assert(kFits, "keep(name, variable, merge) needs a function void merge(Variable&, const Variable& other).");
    if constexpr (kFits) return keep_merged(name, variable, true, std::move(merge));
    return false;
  }

  /// Has checkpoints save a list, such as a source's shards, whose elements are dealt out afresh when the parallelism
  /// changes.
  template <class T>
  bool keep_split(const std::string& name, std::vector<T>& items) {
    static_assert(detail::Copyable<T>, "keep_split(name, items) needs items that can be copied.");
    return keep_state(detail::kept_state(name, items, true, [&](const detail::Restored& restored) {
      return detail::restore_dealt(restored, name, items, subtask_index(), parallelism());
    }));
  }

  /// For the state handles. Null unless the function is a keyed process function.
  virtual detail::KeyedState* keyed_state() const = 0;

 protected:
  ~RuntimeContext() = default;

 private:
  template <class T, class Merge>
  bool keep_merged(const std::string& name, T& variable, bool follows_rescale, Merge merge) {
    return keep_state(detail::kept_state(name, variable, follows_rescale, [&](const detail::Restored& restored) {
      return detail::restore_merged(restored, name, variable, merge);
    }));
  }

  /// Calls `state.restore` now or never.
  virtual bool keep_state(detail::KeptState state) = 0;
};

}  // namespace millrace
