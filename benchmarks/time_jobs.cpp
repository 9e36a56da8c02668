// The workloads with event time or state on Millrace, as a user would write them.

#include "workloads.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using millrace::Duration;
using millrace::Environment;
using millrace::Timestamp;
using Context = millrace::KeyedProcessContext<u64, Reading>;

auto readings(Environment& env, u64 count, u64 keys, u64 seed) {
  return env.generate(count, [=](u64 i) { return reading(i, keys, seed); });
}

auto timed_readings(Environment& env, u64 count, u64 keys, u64 seed) {
  return readings(env, count, keys, seed)
      .with_event_time([](const Reading& r) { return Timestamp(Duration(r.ts)); }, millrace::ascending())
      .key_by(&Reading::id);
}

Totals add_up(Environment& env, const Setup& setup, const millrace::DataStream<Reading>& results) {
  return run_job(env, setup, results, [](const Reading& result) { return result.vc; });
}

Totals sum_windows(const Setup& setup, const auto& windows, u64 keys = kFewKeys) {
  Environment& env = *setup.program;
  return add_up(env, setup, timed_readings(env, setup.records, keys, setup.seed).window(windows).sum(&Reading::vc));
}

Totals reduce_windows(const Setup& setup, const millrace::FixedWindows& windows) {
  Environment env;
  const auto windowed = timed_readings(env, setup.records, kFewKeys, setup.seed).window(windows);
  return add_up(env, setup, windowed.reduce([](const Reading& a, const Reading& b) { return combine(a, b); }));
}

template <u64 kKeys>
Totals sessions(const Setup& setup) {
  return sum_windows(setup, millrace::session(Duration(kSessionGap)), kKeys);
}

Totals value_state(const Setup& setup) {
  struct RunningSum {
    void open(millrace::RuntimeContext& context) { sum = {context, "sum"}; }

    void operator()(const Reading& r, Context& context) const {
      const u64 total = sum.value().value_or(0) + r.vc;
      sum.update(total);
      context.emit(r.id, r.ts, total);
    }

    millrace::ValueState<u64> sum;
  };
  Environment env;
  const auto keyed = readings(env, setup.records, kFewKeys, setup.seed).key_by(&Reading::id);
  return add_up(env, setup, keyed.process<Reading>(RunningSum{}));
}

/// Reports each silence of a key that is longer than the timeout.
struct Silences {
  void open(millrace::RuntimeContext& context) { deadline = {context, "deadline"}; }

  void operator()(const Reading& /*r*/, Context& context) const {
    if (deadline.value()) context.delete_event_time_timer(*deadline.value());
    deadline.update(context.timestamp() + Duration(kTimeout));
    context.register_event_time_timer(*deadline.value());
  }

  void on_timer(Timestamp /*time*/, Context& context) const {
    deadline.clear();
    context.emit(context.key(), u64{0}, context.key());
  }

  millrace::ValueState<Timestamp> deadline;
};

template <u64 kKeys>
Totals timers(const Setup& setup) {
  Environment env;
  const auto keyed = timed_readings(env, setup.records, kKeys, setup.seed);
  return add_up(env, setup, keyed.process<Reading>(Silences{}));
}

template <u64 kKeys>
Totals interval_join(const Setup& setup) {
  Environment env;
  const auto side = [&](u64 seed) {
    return readings(env, setup.records / 2, kKeys, seed)
        .with_event_time([](const Reading& r) { return Timestamp(Duration(r.ts)); },
                         millrace::ascending().max_drift(50ms))
        .key_by(&Reading::id);
  };
  const auto joined = side(setup.seed).interval_join(side(setup.seed + 1), -Duration(kJoinReach), Duration(kJoinReach));
  return add_up(env, setup, joined.apply([](const Reading& a, const Reading& b) { return combine(a, b); }));
}

const Registration kTimeJobs[] = {
    {"window_tumbling/millrace", [](const Setup& setup) { return sum_windows(setup, millrace::tumbling(1s)); }},
    {"window_sliding/millrace", [](const Setup& setup) { return sum_windows(setup, millrace::sliding(10s, 1s)); }},
    {"window_tumbling/user_reduce", [](const Setup& setup) { return reduce_windows(setup, millrace::tumbling(1s)); }},
    {"window_sliding/user_reduce",
     [](const Setup& setup) { return reduce_windows(setup, millrace::sliding(10s, 1s)); }},
    {"many_panes/millrace", [](const Setup& setup) { return sum_windows(setup, millrace::sliding(5s, 5ms)); }},
    {"many_panes/ten_panes", [](const Setup& setup) { return sum_windows(setup, millrace::sliding(50ms, 5ms)); }},
    {"value_state/millrace", value_state},
    {"sessions/millrace", sessions<kFewKeys>},
    {"sessions/more_keys", sessions<10 * kFewKeys>},
    {"timers/millrace", timers<kFewKeys>},
    {"timers/more_keys", timers<10 * kFewKeys>},
    {"interval_join/millrace", interval_join<kFewKeys>},
    {"interval_join/more_keys", interval_join<10 * kFewKeys>},
};

}  // namespace
}  // namespace bench
