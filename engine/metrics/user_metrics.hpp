#pragma once

// The metrics that a function makes in open(), with RuntimeContext. Each handle is cheap to copy, takes no lock, may be
// used from any thread, and stays valid after the job. One that is default-constructed counts where nobody looks.

#include <millrace/engine/metrics/job_result.hpp>
#include <millrace/engine/metrics/trouble.hpp>

#include <atomic>
#include <memory>
#include <mutex>

namespace millrace {
namespace detail {
class UserMetrics;
}

/// A number that only grows. Each change costs one atomic addition.
class CounterMetric {
 public:
  void add(std::uint64_t count = 1) const { value_->fetch_add(count, std::memory_order_relaxed); }
  std::uint64_t value() const { return value_->load(std::memory_order_relaxed); }

 private:
  std::shared_ptr<std::atomic<std::uint64_t>> value_ = std::make_shared<std::atomic<std::uint64_t>>(0);
};

/// A number that goes up and down. Each change costs one store.
class GaugeMetric {
 public:
  void set(double value) const { value_->store(value, std::memory_order_relaxed); }
  double value() const { return value_->load(std::memory_order_relaxed); }

 private:
  std::shared_ptr<std::atomic<double>> value_ = std::make_shared<std::atomic<double>>(0);
};

/// Counts values by the bucket that they fall in. Each costs a binary search and two atomic additions.
class HistogramMetric {
 public:
  HistogramMetric() : HistogramMetric(std::vector<double>()) {}

  /// NaN counts as above every bound, and is left out of the sum.
  void observe(double value) const;
  Distribution value() const;

 private:
  friend detail::UserMetrics;

  struct Buckets {
    std::vector<double> bounds;
    std::vector<std::atomic<std::uint64_t>> counts;
    std::atomic<double> sum{0};
  };

  explicit HistogramMetric(std::vector<double> bounds);
  void absorb(const HistogramMetric& other) const;

  std::shared_ptr<Buckets> buckets_;
};

namespace detail {

/// The metrics that one instance of a user's function has made, by name. Threads: any.
class UserMetrics {
 public:
  CounterMetric counter(const std::string& name);
  GaugeMetric gauge(const std::string& name);
  HistogramMetric histogram(const std::string& name, std::vector<double> bounds);

  /// Shows what `reporter` says from now on, in place of the one before.
  void show(TroubleReporter reporter);

  /// Goes on from an instance that has stopped. One that is the first to be absorbed keeps its handles alive.
  void absorb(const UserMetrics& other);
  void report(SubtaskMetrics& metrics) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, CounterMetric> counters_;
  std::map<std::string, GaugeMetric> gauges_;
  std::map<std::string, HistogramMetric> histograms_;
  TroubleReporter trouble_;
};

}  // namespace detail
}  // namespace millrace
