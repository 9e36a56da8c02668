#include <millrace/engine/job/stall_logger.hpp>

#include <millrace/engine/metrics/stalls.hpp>
#include <millrace/engine/runtime/manual_clock.hpp>

#include <set>
#include <system_error>

namespace millrace::detail {
namespace {

constexpr std::chrono::seconds kTimeBetweenStallSamples{5};
constexpr std::chrono::minutes kStallWorthLogging{1};

}  // namespace

StallLogger::StallLogger(const JobControl& job, std::function<JobResult()> metrics)
    : job_(job), metrics_(std::move(metrics)) {
  if (const auto& clock = job_.settings().clock) clock->subscribe(this, [this] { signal_.notify(); });
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the job can do without these warnings
  }
}

StallLogger::~StallLogger() {
  if (const auto& clock = job_.settings().clock) clock->unsubscribe(this);
  thread_.request_stop();
  signal_.notify();
}

void StallLogger::run(const std::stop_token& stop) {
  const std::shared_ptr<ManualClock>& clock = job_.settings().clock;
  StallDetector detector;
  std::set<std::optional<std::size_t>> named_sources;
  for (Signal::Epoch epoch = signal_.epoch(); !stop.stop_requested(); epoch = signal_.epoch()) {
    const JobResult job = metrics_();
    if (job.status != JobStatus::running) return;
    detector.observe(job, clock ? clock->now().time_since_epoch() : std::chrono::floor<Duration>(job.elapsed));
    for (const Stall& stall : detector.stalls()) {
      // A job that shows progress has only finite inputs, whose end will fire every window.
      if (stall.length < kStallWorthLogging || !stall.has_waiting_keys || job.progress) continue;
      if (named_sources.insert(stall.source()).second) job_.logger().warning("{}", describe(stall, job));
    }
    signal_.wait(epoch, clock ? kNever : Clock::now() + kTimeBetweenStallSamples);
  }
}

}  // namespace millrace::detail
