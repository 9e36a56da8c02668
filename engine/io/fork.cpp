#include <millrace/engine/io/fork.hpp>

#include <millrace/engine/base/error.hpp>

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <set>
#include <utility>

namespace millrace::detail {
namespace {

/// The descriptors that a child must not keep. It is locked across each fork(), so that the child finds it whole.
class GuardedDescriptors {
 public:
  /// It is never destroyed, since a job may outlive any other static object.
  static GuardedDescriptors& instance() {
    static auto& only = *new GuardedDescriptors;  // NOLINT(*-non-const-global-variables)
    return only;
  }

  void add(int descriptor) {
    const std::scoped_lock lock(mutex_);
    descriptors_.insert(descriptor);
  }

  void remove(int descriptor) {
    const std::scoped_lock lock(mutex_);
    descriptors_.erase(descriptor);
  }

 private:
  GuardedDescriptors() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] { instance().release_in_child(); });
  }

  /// Their numbers stay taken, so that closing one later cannot close some other file.
  void release_in_child() {
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (const int descriptor : descriptors_) dup3(nothing, descriptor, O_CLOEXEC);
    close(nothing);
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::set<int> descriptors_;
};

}  // namespace

HomeProcess HomeProcess::current() {
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  HomeProcess home;
  home.depth_ = forks;
  return home;
}

void HomeProcess::throw_inherited(const char* call) {
  throw Error("{} was called in a child process, and the job runs in its parent. Start the job after fork().", call);
}

CloseOnFork::CloseOnFork(int descriptor) : descriptor_(descriptor) {
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);  // posix_spawn() and system() run no handlers.
  GuardedDescriptors::instance().add(descriptor);
}

CloseOnFork::CloseOnFork(CloseOnFork&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

CloseOnFork& CloseOnFork::operator=(CloseOnFork&& other) noexcept {
  CloseOnFork taken(std::move(other));
  std::swap(descriptor_, taken.descriptor_);
  return *this;
}

CloseOnFork::~CloseOnFork() {
  if (descriptor_ >= 0) GuardedDescriptors::instance().remove(descriptor_);
}

}  // namespace millrace::detail
