#include <millrace/engine/io/interrupts.hpp>

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <thread>

namespace millrace::detail {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kOneMoment{250};

/// What the handler shares with the threads. A handler may use atomics and post a semaphore, and little else.
struct CaughtSignals {
  bool has_just_had_one() const { return SteadyClock::now() < repeats_until.load(); }

  std::atomic<pid_t> process;
  std::atomic<bool> is_watched;
  std::atomic<SteadyClock::time_point> repeats_until;
  std::atomic<int> latest;
  std::atomic<int> unanswered;
  sem_t wakeups;
};

constinit CaughtSignals caught{};  // NOLINT(*-non-const-global-variables)

void die_of(int signal) {
  static_cast<void>(std::signal(signal, SIG_DFL));
  kill(getpid(), signal);
}

void catch_signal(int signal) {
  if (getpid() != caught.process) return die_of(signal);  // A new child, before or without stop_catching_in_child().
  const SteadyClock::time_point now = SteadyClock::now();
  SteadyClock::time_point until = caught.repeats_until;
  if (now < until || !caught.repeats_until.compare_exchange_strong(until, now + kOneMoment)) return;
  if (!caught.is_watched) return die_of(signal);
  caught.latest = signal;
  ++caught.unanswered;
  Interrupts::wake();
}

/// A child of fork() has no job to stop.
void stop_catching_in_child() {
  for (const int signal : {SIGINT, SIGTERM}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == catch_signal) static_cast<void>(std::signal(signal, SIG_DFL));
  }
}

/// A signal for the process waits for the thread that the kernel has chosen, or for any that unblocks it.
void take_pending_signals() {
  sigset_t both;
  sigset_t earlier;
  sigemptyset(&both);
  sigaddset(&both, SIGINT);
  sigaddset(&both, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &both, &earlier);
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

}  // namespace

Interrupts::Interrupts() {
  [[maybe_unused]] static const int kInitialised = sem_init(&caught.wakeups, 0, 0);
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, stop_catching_in_child);
  caught.process = getpid();
  caught.repeats_until = SteadyClock::time_point();
  caught.unanswered = 0;
  caught.is_watched = true;
  struct sigaction action{};
  action.sa_handler = catch_signal;
  sigfillset(&action.sa_mask);
  sigaction(SIGINT, &action, &earlier_interrupt_);
  sigaction(SIGTERM, &action, &earlier_terminate_);
}

Interrupts::~Interrupts() {
  caught.is_watched = false;
  if (caught.has_just_had_one()) return;  // The handler stays, so that a repeat does not change the exit code.
  sigaction(SIGINT, &earlier_interrupt_, nullptr);
  sigaction(SIGTERM, &earlier_terminate_, nullptr);
}

bool Interrupts::wait(std::optional<std::chrono::milliseconds> limit) {
  if (!limit) return sem_wait(&caught.wakeups) == 0 || errno == EINTR;
  const std::chrono::nanoseconds due = (SteadyClock::now() + *limit).time_since_epoch();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(due);
  const timespec deadline{seconds.count(), (due - seconds).count()};
  return sem_clockwait(&caught.wakeups, CLOCK_MONOTONIC, &deadline) == 0 || errno == EINTR;
}

void Interrupts::wake() {
  const int error = errno;
  sem_post(&caught.wakeups);
  errno = error;
}

int Interrupts::unanswered() { return caught.unanswered; }
void Interrupts::note_answer() { --caught.unanswered; }
void Interrupts::give_in() { die_of(caught.latest); }

void Interrupts::await_answers() {
  // The kernel signals a group's processes one by one, and another thread may be just entering the handler.
  constexpr std::chrono::milliseconds kLeeway{2};
  if (!caught.is_watched || getpid() != caught.process) return;
  do {
    std::this_thread::sleep_for(kLeeway);
    take_pending_signals();
  } while (caught.is_watched && caught.unanswered > 0);
}

}  // namespace millrace::detail
