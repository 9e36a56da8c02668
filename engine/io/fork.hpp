#pragma once

// A child that fork() makes has a copy of every object and descriptor, and none of the threads. So a job stays its
// parent's alone: the child must not wait for it, destroy it, or keep its files and sockets open.

#include <atomic>
#include <limits>
#include <memory>

namespace millrace::detail {

/// The process that something belongs to, if any yet. Asking costs no system call.
class HomeProcess {
 public:
  static HomeProcess current();

  /// Whether the caller is in a child of that process.
  bool is_inherited() const { return depth_ < forks.load(std::memory_order_relaxed); }

  /// Throws Error, naming `call`, if it is.
  void require(const char* call) const {
    if (is_inherited()) [[unlikely]]
      throw_inherited(call);
  }

 private:
  [[noreturn]] static void throw_inherited(const char* call);

  /// How many lie between the first process and this one.
  static inline std::atomic<int> forks{0};  // NOLINT(*-non-const-global-variables)

  int depth_ = std::numeric_limits<int>::max();
};

/// Shares an object that owns threads. A child process never destroys its copy, which would wait for them for ever.
template <class T>
std::shared_ptr<T> owned_by_this_process(std::unique_ptr<T> object) {
  return {object.release(), [home = HomeProcess::current()](T* owned) {
            if (!home.is_inherited()) delete owned;  // NOLINT(cppcoreguidelines-owning-memory)
          }};
}

/// While it lives, a child process gets /dev/null in place of a descriptor. Let go of it before that is closed.
class CloseOnFork {
 public:
  CloseOnFork() = default;
  explicit CloseOnFork(int descriptor);

  CloseOnFork(CloseOnFork&& other) noexcept;
  CloseOnFork& operator=(CloseOnFork&& other) noexcept;
  ~CloseOnFork();

 private:
  int descriptor_ = -1;
};

}  // namespace millrace::detail
