#pragma once

#include <millrace/operators/collector.hpp>
#include <millrace/operators/function.hpp>

#include <chrono>

namespace millrace {

/// What a user's source says after each call. It may also return a bool: true to go on, false at the end.
enum class InputStatus : std::uint8_t {
  more_available,     ///< The next call will not wait, so its records may travel in one batch with these.
  nothing_available,  ///< Send on what was emitted. The next call may wait.
  end_of_input,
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

/// Calls the user's `function(out)` again and again, on a thread of its own.
template <class T, class F>
class FunctionSource final : public FunctionOperator<F, Source> {
 public:
  using FunctionOperator<F, Source>::FunctionOperator;

  Source::Taken take(Row records) override {
    calls_ = records;
    return status_ == InputStatus::end_of_input ? Source::Taken::end : Source::Taken::some;
  }

  void emit() override {
    Outlet& outlet = this->context_.outlet();
    Collector<T> out(outlet);
    const std::uint64_t before = outlet.emitted();
    for (Row left = calls_; left > 0; --left) {
      this->context_.cursor().check_running();
      status_ = to_status(this->function_(out));
      if (status_ != InputStatus::more_available) break;
    }
    if (status_ == InputStatus::nothing_available && outlet.emitted() == before) {
      backoff_.sleep(this->context_.stop_token());
    } else {
      backoff_.reset();
    }
  }

  bool endless() override {
    if constexpr (requires { this->function_.bounded(); }) return !this->function_.bounded();
    return true;
  }

 private:
  static InputStatus to_status(InputStatus status) { return status; }
  static InputStatus to_status(bool go_on) {
    return go_on ? InputStatus::nothing_available : InputStatus::end_of_input;
  }

  Row calls_ = 0;
  InputStatus status_ = InputStatus::more_available;
  Backoff backoff_;
};

}  // namespace detail
}  // namespace millrace
