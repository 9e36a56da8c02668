// How long a pushed record takes to reach a sink, counted from the time at which it was due.

#include "workloads.hpp"

#include <mutex>
#include <thread>

namespace bench {
namespace {

using std::chrono::nanoseconds;

u64 nanoseconds_now() {
  return static_cast<u64>(nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

struct Delays {
  double microseconds_at(double quantile) {
    const auto place = all.begin() + static_cast<std::ptrdiff_t>(quantile * static_cast<double>(all.size() - 1));
    std::ranges::nth_element(all, place);
    return static_cast<double>(*place) / 1e3;
  }

  std::mutex mutex;
  std::vector<u64> all;
};

/// Notes the delay of every `stride`-th record. A reading's time is when it was due.
struct DelaySink {
  void open(millrace::RuntimeContext& /*context*/) {
    own.resize(samples);  // Touched now, and not while it counts.
    own.clear();
  }

  void operator()(const Reading& result) {
    if (--until_next > 0) return;
    until_next = stride;
    own.push_back(nanoseconds_now() - result.ts);
  }

  void close() {
    const std::scoped_lock lock(delays->mutex);
    delays->all.insert(delays->all.end(), own.begin(), own.end());
  }

  Delays* delays;
  u64 stride;
  u64 samples;
  u64 until_next = 1;
  std::vector<u64> own{};
};

/// Pushes `records` at `rate` a second, or as fast as it can if that is 0. Returns the rate that it reached.
template <class Make>
double push_at(double rate, u64 records, const Setup& setup, Delays& delays, Make make) {
  constexpr u64 kSamples = 1 << 20;
  const u64 stride = records / kSamples + 1;
  const millrace::PushSource<Reading> source;
  millrace::Environment env;
  configure(env, setup);
  env.from_source(source)
      .map([](const Reading& r) { return Reading{r.id, r.ts, r.vc * 2}; })
      .key_by(&Reading::id)
      .reduce([](const Reading& a, const Reading& b) { return combine(a, b); })
      .sink_to(DelaySink{&delays, stride, records / stride + 1});
  const millrace::Job job = env.execute_async();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const double gap = rate > 0 ? 1e9 / rate : 0;
  const u64 start = nanoseconds_now();
  for (u64 index = 0, now = start; index < records; ++index) {
    const u64 due = start + static_cast<u64>(gap * static_cast<double>(index));
    // The workers need the cores too.
    while (now < due && (now = nanoseconds_now()) < due) std::this_thread::yield();
    Reading next = make(index);
    next.ts = due;
    source.push(next);
  }
  source.close();
  job.wait();
  return static_cast<double>(records) * 1e9 / static_cast<double>(nanoseconds_now() - start);
}

template <class Make>
Totals delays_at(double rate, const Setup& setup, Make make) {
  Delays delays;
  push_at(rate, setup.records, setup, delays, make);
  return {0, 0,
          fmt::format("rate={:.0f} median_us={:.1f} p99_us={:.1f} worst_ms={:.1f}", rate, delays.microseconds_at(0.5),
                      delays.microseconds_at(0.99), delays.microseconds_at(1) / 1e3)};
}

auto few_keys(const Setup& setup) {
  return [seed = setup.seed](u64 i) { return reading(i, kFewKeys, seed); };
}

Totals at_half_the_peak(const Setup& setup) {
  Delays ignored;
  return delays_at(push_at(0, setup.records, setup, ignored, few_keys(setup)) / 2, setup, few_keys(setup));
}

const Registration kLatencies[] = {
    {"latency/light", [](const Setup& setup) { return delays_at(100'000, setup, few_keys(setup)); }},
    {"latency/half_peak", at_half_the_peak},
    {"latency/growing",
     [](const Setup& setup) { return delays_at(2'000'000, setup, [](u64 i) { return Reading{i, 0, 1}; }); }},
};

}  // namespace
}  // namespace bench
