#include <millrace/api/web/dashboard.hpp>

#include <millrace/api/web/health.hpp>
#include <millrace/api/web/page_files.hpp>
#include <millrace/api/web/prometheus.hpp>

#include <thread>

namespace millrace::detail {
namespace {

constexpr std::size_t kSecondsForRates = 3;
constexpr std::size_t kSecondsOfHistory = 600;

/// The page asks each second.
constexpr std::chrono::seconds kPagePatience{2};

constexpr std::string_view kJson = "application/json";

}  // namespace

Dashboard::Dashboard(const WebOptions& options)
    : server_(options, {[this](std::string_view path) { return answer(path); }, [this] { take_sample(); }}) {}

void Dashboard::announce(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  job_ = nullptr;
  metrics_ = nullptr;
  last_ = {};
  last_.name = name;
  recent_.clear();
  history_.clear();
  detector_ = {};
  started_ = std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

void Dashboard::refuse(const std::string& error) {
  const std::scoped_lock lock(mutex_);
  last_.status = JobStatus::failed;
  last_.error = error;
}

void Dashboard::follow(const void* job, std::function<JobResult()> metrics) {
  const std::scoped_lock lock(mutex_);
  job_ = job;
  metrics_ = std::move(metrics);
}

void Dashboard::forget(const void* job) {
  const std::scoped_lock lock(mutex_);
  if (job != job_) return;
  last_ = std::exchange(metrics_, nullptr)();
}

void Dashboard::let_page_catch_up() {
  std::unique_lock lock(mutex_);
  const Clock::time_point served = last_served_;
  if (!page_served_.wait_until(lock, served + kPagePatience, [&] { return last_served_ != served; })) return;
  lock.unlock();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // The response has yet to be written.
}

Reply Dashboard::answer(std::string_view path) {
  if (path == "/") return {.content_type = "text/html; charset=utf-8", .body = std::string(kPageHtml)};
  if (path == "/page.css") return {.content_type = "text/css; charset=utf-8", .body = std::string(kPageCss)};
  if (path == "/page.js") return {.content_type = "text/javascript; charset=utf-8", .body = std::string(kPageScript)};
  return answer_with_metrics(path);
}

Reply Dashboard::answer_with_metrics(std::string_view path) {
  const std::scoped_lock lock(mutex_);
  const JobResult job = current();
  const bool is_live = job.status == JobStatus::running && !recent_.empty();
  const auto stalls = is_live && job.error.empty() ? std::span(detector_.stalls()) : std::span<const Stall>();
  const JobResult start;  // A job that has ended shows its averages.
  const JobResult& earlier = is_live ? recent_.front() : start;
  if (path == "/health") return health_of(job, earlier, stalls);
  if (path == "/metrics") return {.content_type = kPrometheusText, .body = started_ ? as_prometheus(job) : ""};
  if (path != "/job.json") return {.status = 404, .body = "Try /, /job.json, /metrics or /health.\n"};
  last_served_ = Clock::now();
  page_served_.notify_all();
  if (!started_) return {.content_type = kJson, .body = "null"};
  return {.content_type = kJson, .body = as_json(job, {*started_, earlier, history_, stalls})};
}

void Dashboard::take_sample() {
  const std::scoped_lock lock(mutex_);
  JobResult job = current();
  if (!metrics_ || job.status != JobStatus::running) return;
  detector_.observe(job, std::chrono::floor<Duration>(job.elapsed));
  if (recent_.empty()) recent_.emplace_back();
  history_.push_back(moment_of(job, recent_.back()));
  recent_.push_back(std::move(job));
  if (history_.size() > kSecondsOfHistory) history_.pop_front();
  if (recent_.size() > kSecondsForRates) recent_.pop_front();
}

}  // namespace millrace::detail
