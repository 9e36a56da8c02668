#include <millrace/operators/connectors/descriptor.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/io/interrupts.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <utility>

namespace millrace::detail {
namespace {

bool should_retry() { return errno == EINTR || errno == EAGAIN; }

}  // namespace

Descriptor::Descriptor(int number, std::string name) : number_(number), name_(std::move(name)) {
  if (number_ < 0) throw_io_error("open", name_);
  const mode_t mode = status().st_mode;
  regular_ = S_ISREG(mode);
  if (S_ISFIFO(mode) || S_ISSOCK(mode)) fork_guard_ = CloseOnFork(number_);
}

Descriptor Descriptor::open(const std::string& path, int flags, std::string name) {
  return {::open(path.c_str(), flags | O_CLOEXEC, 0666), std::move(name)};
}

Descriptor Descriptor::duplicate(int number, std::string name) {
  return {fcntl(number, F_DUPFD_CLOEXEC, 0), std::move(name)};
}

Descriptor::Descriptor(Descriptor&& other) noexcept
    : number_(std::exchange(other.number_, -1)),
      name_(std::move(other.name_)),
      regular_(other.regular_),
      fork_guard_(std::move(other.fork_guard_)) {}

Descriptor::~Descriptor() {
  fork_guard_ = {};
  if (number_ >= 0) close(number_);
}

struct stat Descriptor::status() const {
  struct stat status{};
  if (fstat(number_, &status) != 0) throw_io_error("inspect", name_);
  return status;
}

std::size_t Descriptor::read(std::span<char> buffer, RuntimeContext* context) {
  while (regular_ || wait_for(POLLIN, *context, context->stop_token())) {
    const ssize_t count = ::read(number_, buffer.data(), buffer.size());
    if (count == 0 && !regular_) Interrupts::await_answers();
    if (count >= 0) return static_cast<std::size_t>(count);
    if (!should_retry()) throw_io_error("read", name_);
  }
  return 0;
}

void Descriptor::write(std::string_view bytes, RuntimeContext& context) {
  while (!bytes.empty() && (regular_ || wait_for(POLLOUT, context, context.cancel_token()))) {
    // A pipe that polls as writable takes PIPE_BUF bytes without blocking, and maybe no more.
    const ssize_t count =
        ::write(number_, bytes.data(), regular_ ? bytes.size() : std::min<std::size_t>(bytes.size(), PIPE_BUF));
    if (count < 0 && !should_retry()) throw_io_error("write", name_);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

bool Descriptor::wait_for(short events, RuntimeContext& context, const std::stop_token& interrupt) {
  pollfd own{number_, events, 0};
  if (poll(&own, 1, 0) > 0) return true;
  context.before_blocking();
  const Descriptor alarm(eventfd(0, EFD_CLOEXEC), name_);
  const std::stop_callback ring(interrupt, [&alarm] { eventfd_write(alarm.number_, 1); });
  std::array<pollfd, 2> both{own, {alarm.number_, POLLIN, 0}};
  while (poll(both.data(), both.size(), -1) < 0) {
    if (errno != EINTR) throw_io_error("wait for", name_);
  }
  return both[1].revents == 0;
}

}  // namespace millrace::detail
