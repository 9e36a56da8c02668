#include "pipe.hpp"
#include "support/support.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>

namespace millrace::test {
namespace {

/// Returns the child's id. It exits with 0 if `body` returns true, and dies of an alarm if that hangs.
pid_t in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(120);
  _exit(body() ? 0 : 1);
}

/// Its exit code, or the negated signal that ended it.
int outcome_of(pid_t child) {
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

bool has_file_open(pid_t process, const std::filesystem::path& path) {
  std::error_code closed_meanwhile;
  return std::ranges::any_of(
      std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", process)),
      [&](const auto& open) { return read_symlink(open.path(), closed_meanwhile) == canonical(path); });
}

/// A child that does nothing but outlive its parent's job.
class Bystander {
 public:
  Bystander() { EXPECT_TRUE(started_.read_byte()); }
  Bystander(const Bystander&) = delete;
  Bystander& operator=(const Bystander&) = delete;

  ~Bystander() {
    lifeline_.write("x");
    EXPECT_EQ(outcome_of(child_), 0);
  }

  pid_t id() const { return child_; }

 private:
  Pipe started_;
  Pipe lifeline_;
  pid_t child_ = in_child([this] {
    started_.write("x");
    return lifeline_.read_byte();
  });
};

class Fork : public testing::Test {
 protected:
  DataStream<int> pushed() { return env->from_source(*source).without_replay(); }

  Folder folder;
  std::optional<Environment> env{std::in_place};
  std::optional<PushSource<int>> source{std::in_place};
};

TEST_F(Fork, AChildDoesNotKeepTheCheckpointFolderLocked) {
  env->set_checkpoint_dir(folder.path());
  pushed().discard();
  const Job job = env->execute_async();
  const Bystander child;
  job.stop();
  job.wait();
  source.emplace().close();
  pushed().discard();
  EXPECT_EQ(error_of(*env), "no error");
  EXPECT_FALSE(has_file_open(child.id(), folder / "lock"));  // Or a crash of the parent would leave it locked.
}

TEST_F(Fork, AChildDoesNotKeepThePagesPort) {
  const int port = env->serve_web(0);
  const Bystander child;
  EXPECT_EQ(env.emplace().serve_web(port), port);
}

TEST_F(Fork, AChildDoesNotKeepAnOutputPipeOpen) {
  const std::filesystem::path fifo = folder / "fifo";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  const int reader = open(fifo.c_str(), O_RDONLY | O_NONBLOCK);
  pushed().write_lines(fifo);
  const Job job = env->execute_async();
  close(reader);
  EXPECT_TRUE(has_file_open(getpid(), fifo));
  EXPECT_FALSE(has_file_open(Bystander().id(), fifo));
  job.cancel();
}

TEST_F(Fork, AChildIsRefusedTheJobAndLeavesItUnharmed) {
  env->set_checkpoint_dir(folder / "saved").serve_web(0);
  const auto input = pushed();
  input.write_lines(folder / "out.txt");
  std::optional pulled = input.pull();
  std::optional job = env->execute_async();
  source->push(1);
  const auto is_refused = [](const std::function<void()>& call) {
    return error_of(call).contains("in a child process");
  };
  const pid_t child = in_child([&] {
    const bool all_refused = is_refused([&] { job->wait(); }) && is_refused([&] { job->checkpoint(); }) &&
                             is_refused([&] { job->metrics(); }) && is_refused([&] { source->push(9); }) &&
                             is_refused([&] { pulled->next(); });
    job->cancel();
    job.reset();
    source.reset();
    pulled.reset();
    env.reset();
    return all_refused;
  });
  EXPECT_EQ(outcome_of(child), 0);
  source->push(2);
  source->close();
  job->wait();
  EXPECT_EQ(folder.read("out.txt"), "1\n2\n");
}

TEST_F(Fork, ASignalForAChildEndsOnlyTheChild) {
  const char* const name = "job";
  const int code = run(1, &name, [this](Environment& own) {
    own.from_source(*source).discard();
    const Job job = own.execute_async();
    EXPECT_EQ(outcome_of(in_child([] { return std::raise(SIGTERM) == 0; })), -SIGTERM);
    source->close();
    EXPECT_EQ(job.wait().status, JobStatus::finished);
  });
  EXPECT_EQ(code, 0);
}

TEST_F(Fork, AChildMayReturnFromRun) {
  const char* const name = "job";
  pid_t child = -1;
  const int code = run(1, &name, [&](Environment& own) {
    own.from_source(*source).discard();
    const Job job = own.execute_async();
    child = fork();
    child == 0 ? void(alarm(120)) : source->close();
  });
  if (child == 0) _exit(code);
  EXPECT_EQ(outcome_of(child), 0);
}

}  // namespace
}  // namespace millrace::test
