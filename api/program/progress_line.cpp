#include <millrace/api/program/progress_line.hpp>

#include <millrace/engine/base/scope_exit.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace millrace::detail {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr const char* kEraseLine = "\r\033[K";

std::string abbreviated(double count) {
  if (count >= 1e9) return fmt::format("{:.1f}G", count / 1e9);
  if (count >= 1e6) return fmt::format("{:.1f}M", count / 1e6);
  return count >= 1e4 ? fmt::format("{:.0f}k", count / 1e3) : fmt::format("{:.0f}", count);
}

}  // namespace

bool ProgressLine::possible() {
  const char* terminal = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): no worker has started
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string ProgressLine::describe(const JobResult& metrics) const {
  const double rate =
      static_cast<double>(metrics.records_read - earlier_records_) / Seconds(metrics.elapsed - earlier_time_).count();
  std::string text =
      fmt::format("{} records, {}/s", abbreviated(static_cast<double>(metrics.records_read)), abbreviated(rate));
  if (const double done = std::min(metrics.progress.value_or(0), 1.0); done > 0) {
    const auto left =
        static_cast<std::uint64_t>(std::min(Seconds(metrics.elapsed).count() * (1 - done) / done + 0.5, 1e15));
    text += fmt::format(", {:.0f}%, {}:{:02} left", 100 * done, left / 60, left % 60);
  }
  return text;
}

void ProgressLine::draw(const JobResult& metrics) {
  if (metrics.elapsed <= earlier_time_ || metrics.records_read < earlier_records_) {
    earlier_records_ = 0;  // This is a later job.
    earlier_time_ = {};
  }
  // Someone who is typing the input must not be written over.
  const bool quiet = !metrics.progress && metrics.records_read < earlier_records_ + 100;
  const std::string text = describe(metrics);
  earlier_records_ = metrics.records_read;
  earlier_time_ = metrics.elapsed;
  if (quiet) return erase();

  const bool shares_terminal = isatty(STDOUT_FILENO) != 0;
  if (shares_terminal && ftrylockfile(stdout) != 0) return;
  const ScopeExit finally([shares_terminal] {
    if (shares_terminal) funlockfile(stdout);
  });
  if (shares_terminal) static_cast<void>(std::fflush(stdout));
  fmt::print(stderr, "{}{}\r", kEraseLine, text);
  // This waits in stdout's buffer, and so wipes the line just ahead of whatever is printed next.
  if (shares_terminal) fmt::print(stdout, "{}", kEraseLine);
  drawn_ = true;
}

void ProgressLine::erase() {
  if (std::exchange(drawn_, false)) fmt::print(stderr, "{}", kEraseLine);
}

}  // namespace millrace::detail
