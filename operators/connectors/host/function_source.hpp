#pragma once

#include <millrace/operators/basic/collector.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/time/saved_time.hpp>
#include <millrace/operators/time/time_bound.hpp>

#include <chrono>
#include <optional>

namespace millrace {

namespace detail {
template <class T, class F>
class FunctionSource;
}

/// What a user's source says after each call. It may also return a bool: true to go on, false at the end.
enum class InputStatus : std::uint8_t {
  more_available,     ///< The next call will not wait, so its records may travel in one batch with these.
  nothing_available,  ///< Send on what was emitted. The next call may wait.
  end_of_input,
};

/// The collector of a user's source, which can also say what time it is.
template <class T>
class SourceContext : public Collector<T> {
 public:
  SourceContext(detail::OperatorContext& context, std::optional<Duration> max_ahead)
      : Collector<T>(context.outlet()), context_(context), bound_(max_ahead, context) {}

  /// For from_timed_source(): emits a record with its event time. Throws MalformedRecord if that is too far ahead.
  template <class... Arguments>
  void emit_at(Timestamp time, Arguments&&... arguments) {
    bound_.check(detail::to_millis(time), context_);
    wake_if_idle();
    context_.cursor().emit_as({.timestamp = detail::to_millis(time)});
    this->emit(std::forward<Arguments>(arguments)...);
    context_.cursor().row = detail::Cursor::kNoRow;
  }

  /// Promises that no later record has this time or an earlier one.
  void emit_watermark(Timestamp watermark) {
    wake_if_idle();
    watermark_ = std::max(watermark_, detail::to_millis(watermark));
    context_.emit_tick(detail::Tick::Kind::watermark, detail::to_millis(watermark));
  }

  /// Stops this input from holding time back, until its next record or watermark. When another idle input wakes, this
  /// one counts again for `grace`, in case it is about to wake too.
  void mark_idle(Duration grace = std::chrono::seconds(1)) {
    is_idle_ = true;
    context_.emit_tick(detail::Tick::Kind::idle, detail::checked_span(grace, 0, "the grace period"));
  }

 private:
  template <class, class>
  friend class detail::FunctionSource;

  void wake_if_idle() {
    if (!is_idle_) [[likely]]
      return;
    is_idle_ = false;
    context_.emit_tick(detail::Tick::Kind::woke, 0);
  }

  detail::OperatorContext& context_;
  bool is_idle_ = false;
  detail::Millis watermark_ = detail::kStartOfTime;
  detail::TimeBound bound_;
};

namespace detail {

/// Sleeps a little longer each time, so that polling a quiet source costs next to nothing.
class Backoff {
 public:
  void reset() { delay_ = {}; }
  void sleep(const std::stop_token& interrupt);

 private:
  std::chrono::microseconds delay_{};
};

/// A source is endless unless its bounded() returns true. One that a factory has yet to make cannot be asked, so it
/// counts as bounded if it has that member.
template <class Given>
bool is_endless(Given& source) {
  if constexpr (requires { source.bounded(); }) {
    return !source.bounded();
  } else {
    return !requires(FunctionOf<Given>& made) { made.bounded(); };
  }
}

/// Calls the user's `function(out)` again and again, on a thread of its own.
template <class T, class F>
class FunctionSource final : public FunctionOperator<F, Source> {
 public:
  template <class Make>
  FunctionSource(OperatorContext& context, const Make& make, std::optional<Duration> max_ahead)
      : FunctionOperator<F, Source>(context, make), out_(context, max_ahead) {}

  Source::Taken take(Row records) override {
    calls_ = records;
    return status_ == InputStatus::end_of_input ? Source::Taken::end : Source::Taken::some;
  }

  void emit() override {
    Outlet& outlet = this->context_.outlet();
    const std::uint64_t before = outlet.emitted();
    if (status_ == InputStatus::nothing_available || before == 0) this->context_.before_blocking();
    for (Row left = calls_; left > 0; --left) {
      this->context_.cursor().check_running();
      status_ = to_status(this->function_(out_));
      if (status_ != InputStatus::more_available) break;
    }
    // A function that returns as the job stops may only be giving way, and must then be asked again after a restore.
    if (status_ == InputStatus::end_of_input)
      is_exhausted_ = !this->context_.source_stop().is_stopping() ||
                      (!this->context_.source_stop().was_token_taken() && outlet.emitted() > before);
    if (status_ == InputStatus::nothing_available && outlet.emitted() == before) {
      backoff_.sleep(this->context_.source_stop().interruption());
    } else {
      backoff_.reset();
    }
  }

  bool endless() override { return is_endless(this->function_); }

  /// The user's function saves its own position, with keep(). Only the end of the input is saved here.
  static StateSpec state_spec(const auto&... /*arguments*/) { return {{{"exhausted", schema_of<bool>}}}; }

  std::optional<std::string_view> why_no_replay() override {
    return "Have its open() call context.keep(name, position)";
  }

  void save(Snapshot& snapshot) override {
    save_watermark(snapshot, out_.watermark_);
    if (is_exhausted_) snapshot.put("exhausted", is_exhausted_);
  }

  void restore(const Restored& restored) override {
    out_.watermark_ = restore_input_watermark(restored, this->context_);
    if (restored.has_same_parallelism())
      restored.inherit<bool>("exhausted", [this](bool saved) { is_exhausted_ = saved; });
    if (is_exhausted_) status_ = InputStatus::end_of_input;
  }

  void repeat_ticks() override {
    if (out_.watermark_ != kStartOfTime) out_.emit_watermark(to_timestamp(out_.watermark_));
  }

 private:
  static InputStatus to_status(InputStatus status) { return status; }
  static InputStatus to_status(bool go_on) {
    return go_on ? InputStatus::nothing_available : InputStatus::end_of_input;
  }

  SourceContext<T> out_;
  Row calls_ = 0;
  InputStatus status_ = InputStatus::more_available;
  bool is_exhausted_ = false;
  Backoff backoff_;
};

}  // namespace detail
}  // namespace millrace
