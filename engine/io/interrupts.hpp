#pragma once

#include <chrono>
#include <csignal>
#include <optional>

namespace millrace::detail {

/// Catches SIGINT and SIGTERM while it lives, for one thread to answer. Only millrace::run makes one, and a process has
/// one at a time, so the rest of it is static.
///
/// Signals that come within a moment of each other count once: `timeout` and others signal a process and then its whole
/// group. A child of fork() dies of them as usual.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  /// Returns true when a signal comes or wake() is called, and false when the time is up.
  static bool wait(std::optional<std::chrono::milliseconds> limit);
  static void wake();

  static int unanswered();
  static void note_answer();

  /// Ends the process, as the latest signal would have by default.
  static void give_in();

  /// For an input that has just ended, perhaps because Ctrl-C has killed its writer. Returns once any signal that came
  /// with that has been answered, so that the end is not taken for a true one. Threads: any.
  static void await_answers();

 private:
  struct sigaction earlier_interrupt_{};
  struct sigaction earlier_terminate_{};
};

}  // namespace millrace::detail
