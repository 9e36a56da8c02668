#pragma once

// The records and functions that every engine shares. docs/performance.md defines the workloads.

#include <millrace/millrace.hpp>

#include "harness.hpp"

#include <algorithm>
#include <atomic>

namespace bench {

inline constexpr u64 kFewKeys = 1'000;
inline constexpr u64 kManyKeys = 10'000'000;

// In milliseconds. With 1,000 keys, each has one reading a millisecond on average.
inline constexpr u64 kSessionGap = 3;
inline constexpr u64 kTimeout = 5;
inline constexpr u64 kJoinReach = 1;

struct Reading {
  u64 id, ts, vc;
};
MILLRACE_RECORD(Reading, id, ts, vc)

struct UserLog {
  std::string name;
  std::string url;
  std::chrono::sys_seconds time;
};
MILLRACE_RECORD(UserLog, name, url, time)

inline Reading reading(u64 index, u64 keys, u64 seed) {
  u64 z = (index + 1) * 0x9E3779B97F4A7C15 + seed;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  z ^= z >> 31;
  const u64 id = ((z >> 32) * keys) >> 32;
  return {id, index / 1000, (id & 7) + 1};
}

inline Reading combine(const Reading& a, const Reading& b) { return {a.id, std::max(a.ts, b.ts), a.vc + b.vc}; }

template <class Visit>
void for_each_word(std::string_view line, Visit visit) {
  for (std::size_t begin = 0; begin < line.size();) {
    const std::size_t end = std::min(line.find(' ', begin), line.size());
    visit(line.substr(begin, end - begin));
    begin = end + 1;
  }
}

inline std::string checkpoint_folder(const Setup& setup) { return setup.data + "/checkpoints"; }

inline void configure(millrace::Environment& env, const Setup& setup) {
  env.set_parallelism(setup.parallelism).set_log_level(millrace::LogLevel::warning);
  if (setup.checkpoint_ms > 0)
    env.set_checkpoint_dir(checkpoint_folder(setup)).set_checkpoint_interval(millrace::Duration(setup.checkpoint_ms));
}

/// Ends `stream` in a parallel sink that adds up `weigh(record)`, and runs the job.
template <class Stream, class Weigh>
Totals run_job(millrace::Environment& env, const Setup& setup, const Stream& stream, Weigh weigh) {
  struct Sink {
    void operator()(const Stream::Record& record) { own.add(weigh(record)); }
    void open(millrace::RuntimeContext& given) { context = &given; }
    void close() const {
      context->counter("count").add(own.count);
      context->counter("checksum").add(own.checksum);
    }

    Weigh weigh;
    millrace::RuntimeContext* context = nullptr;
    Totals own{};
  };
  stream.sink_to(Sink{weigh}).name("weigh");
  configure(env, setup);
  const millrace::JobResult result = env.execute();
  u64 sent = 0;
  for (const millrace::OperatorMetrics& each : result.operators) {
    for (const millrace::SubtaskMetrics& subtask : each.subtasks) sent += subtask.bytes_sent;
  }
  return {result.at("weigh").counter("count"), result.at("weigh").counter("checksum"), fmt::format("sent={}", sent)};
}

}  // namespace bench
