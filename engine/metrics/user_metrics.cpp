#include <millrace/engine/metrics/user_metrics.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>
#include <cmath>

namespace millrace {

HistogramMetric::HistogramMetric(std::vector<double> bounds) : buckets_(std::make_shared<Buckets>()) {
  buckets_->counts = std::vector<std::atomic<std::uint64_t>>(bounds.size() + 1);
  buckets_->bounds = std::move(bounds);
}

void HistogramMetric::observe(double value) const {
  const std::vector<double>& bounds = buckets_->bounds;
  const auto bucket = std::isnan(value) ? bounds.end() : std::ranges::lower_bound(bounds, value);
  buckets_->counts[static_cast<std::size_t>(bucket - bounds.begin())].fetch_add(1, std::memory_order_relaxed);
  if (!std::isnan(value)) buckets_->sum.fetch_add(value, std::memory_order_relaxed);
}

Distribution HistogramMetric::value() const {
  return {buckets_->bounds, {buckets_->counts.begin(), buckets_->counts.end()}, buckets_->sum};
}

void HistogramMetric::absorb(const HistogramMetric& other) const {
  if (buckets_->bounds != other.buckets_->bounds) return;
  for (std::size_t at = 0; at < buckets_->counts.size(); ++at) buckets_->counts[at] += other.buckets_->counts[at];
  buckets_->sum += other.buckets_->sum;
}

namespace detail {

CounterMetric UserMetrics::counter(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return counters_[name];
}

GaugeMetric UserMetrics::gauge(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return gauges_[name];
}

HistogramMetric UserMetrics::histogram(const std::string& name, std::vector<double> bounds) {
  const auto is_finite = [](double bound) { return std::isfinite(bound); };
  if (!std::ranges::all_of(bounds, is_finite) ||
      std::ranges::adjacent_find(bounds, std::greater_equal()) != bounds.end())
    throw Error("histogram \"{}\" needs bounds that are finite, each above the one before.", name);
  const std::scoped_lock lock(mutex_);
  const HistogramMetric& histogram = histograms_.emplace(name, HistogramMetric(bounds)).first->second;
  if (histogram.buckets_->bounds != bounds)
    throw Error("two histograms with different bounds are named \"{}\". Rename one.", name);
  return histogram;
}

void UserMetrics::show(TroubleReporter reporter) {
  const std::scoped_lock lock(mutex_);
  trouble_ = std::move(reporter);
}

void UserMetrics::absorb(const UserMetrics& other) {
  const std::scoped_lock lock(mutex_, other.mutex_);
  for (const auto& [name, counter] : other.counters_) {
    if (const auto [own, is_new] = counters_.emplace(name, counter); !is_new) own->second.add(counter.value());
  }
  for (const auto& [name, histogram] : other.histograms_) {
    if (const auto [own, is_new] = histograms_.emplace(name, histogram); !is_new) own->second.absorb(histogram);
  }
  gauges_.insert(other.gauges_.begin(), other.gauges_.end());
}

void UserMetrics::report(SubtaskMetrics& metrics) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, counter] : counters_) metrics.counters[name] = counter.value();
  for (const auto& [name, gauge] : gauges_) metrics.gauges[name] = gauge.value();
  for (const auto& [name, histogram] : histograms_) metrics.histograms[name] = histogram.value();
  metrics.trouble = trouble_.cause();
}

}  // namespace detail

}  // namespace millrace
