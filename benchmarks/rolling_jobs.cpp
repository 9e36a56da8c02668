// The rolling workloads on Millrace, as a user would write them.

#include <millrace/kafka.hpp>

#include "workloads.hpp"

#include <thread>

namespace bench {
namespace {

using millrace::DataStream;
using millrace::Environment;

Totals reduce_readings(Environment& env, const Setup& setup, const DataStream<Reading>& readings) {
  const auto results =
      readings.key_by(&Reading::id).reduce([](const Reading& a, const Reading& b) { return combine(a, b); });
  return run_job(env, setup, results, [](const Reading& result) { return result.vc; });
}

template <u64 kKeys>
Totals rolling_reduce(const Setup& setup) {
  Environment& env = *setup.program;
  return reduce_readings(env, setup,
                         env.generate(setup.records, [seed = setup.seed](u64 i) { return reading(i, kKeys, seed); }));
}

Totals pushed_reduce(const Setup& setup) {
  const millrace::PushSource<Reading> source;
  const std::jthread pusher([&] {
    for (u64 i = 0; i < setup.records; ++i) source.push(reading(i, kFewKeys, setup.seed));
    source.close();
  });
  Environment env;
  return reduce_readings(env, setup, env.from_source(source));
}

DataStream<std::string> lines_in_memory(Environment& env, const Setup& setup) {
  return env.generate(setup.records, [&lines = setup.lines](u64 i) { return lines[i % lines.size()]; });
}

template <class Word = std::string>
Totals count_words(Environment& env, const Setup& setup, const DataStream<std::string>& lines) {
  using Count = std::tuple<Word, u64>;
  const auto counts = lines
                          .flat_map<Count>([](std::string_view line, auto& out) {
                            for_each_word(line, [&](std::string_view word) { out.emit(word, u64{1}); });
                          })
                          .template key_by<0>()
                          .template sum<1>();
  return run_job(env, setup, counts, [](const Count& count) { return std::get<1>(count); });
}

Totals latest_views(Environment& env, const Setup& setup, const DataStream<UserLog>& views) {
  return run_job(env, setup, views.key_by(&UserLog::name).max_by(&UserLog::time),
                 [](const UserLog& view) { return view.name.size(); });
}

template <class Word>
Totals word_count(const Setup& setup) {
  Environment& env = *setup.program;
  return count_words<Word>(env, setup, lines_in_memory(env, setup));
}

Totals word_count_file(const Setup& setup) {
  Environment& env = *setup.program;
  return count_words(env, setup, env.read_lines(setup.data + "/large.txt"));
}

Totals json_max_by(const Setup& setup) {
  Environment& env = *setup.program;
  return latest_views(env, setup, lines_in_memory(env, setup).map(millrace::from_json<UserLog>()));
}

Totals json_max_by_file(const Setup& setup) {
  Environment& env = *setup.program;
  return latest_views(env, setup, env.read_json_lines<UserLog>(setup.data + "/large.jsonl"));
}

Totals kafka_max_by(const Setup& setup) {
  Environment env;
  const millrace::kafka::Source topic({.servers = setup.kafka, .topics = {"views"}, .stop_at_end = true});
  return latest_views(env, setup, env.read(topic, millrace::Json<UserLog>()));
}

const Registration kRollingJobs[] = {
    {"reduce_small/millrace", rolling_reduce<kFewKeys>},
    {"reduce_small/push", pushed_reduce},
    {"kafka/millrace", kafka_max_by},
    {"reduce_large/millrace", rolling_reduce<kManyKeys>},
    {"word_count/millrace", word_count<std::string>, "text.txt"},
    {"word_count/compact", word_count<millrace::CompactString>, "text.txt"},
    {"word_count/file", word_count_file},
    {"json_max_by/millrace", json_max_by, "logs.jsonl"},
    {"json_max_by/file", json_max_by_file},
};

}  // namespace
}  // namespace bench
