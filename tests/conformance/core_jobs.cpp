#include "run.hpp"

#include <atomic>
#include <cmath>

namespace conformance {
namespace {

using millrace::DataStream;

void map_filter(Run& run) {
  run.out(run.input()
              .map([factor = run.number("factor")](const Rec& r) { return Rec{r.key, r.ts, r.value * factor + 1}; })
              .filter([modulus = run.number("modulus")](const Rec& r) { return r.value % modulus != 0; }));
}

void flat_map(Run& run) {
  run.out(run.input().flat_map<Rec>([](const Rec& r, auto& out) {
    for (std::int64_t i = 0; i < r.value; ++i) out.emit(r.key, r.ts, i);
  }));
}

void word_count(Run& run) {
  using Count = std::pair<std::string, std::int64_t>;
  run.out(run.input()
              .flat_map<Count>([](const Rec& r, auto& out) {
                std::istringstream words(r.key);
                for (std::string word; std::getline(words, word, ',');) {
                  if (!word.empty()) out.emit(word, 1);
                }
              })
              .key_by<0>()
              .reduce([](const Count& a, const Count& b) { return Count(a.first, a.second + b.second); })
              .map([](const Count& count) { return line(count.first, count.second); }));
}

void map_then_reduce(Run& run) {
  run.out(run.input()
              .map([](const Rec& r) { return Rec{r.key, r.ts, r.value + 1}; })
              .key_by(&Rec::key)
              .reduce([](const Rec& a, const Rec& b) { return Rec{a.key, b.ts, mix(a.value, b.value)}; }));
}

void rich_reduce(Run& run) {
  struct CountingReduce {
    void open(millrace::RuntimeContext& context) {
      ++opens;
      total = context.counter("calls");
    }
    void close() const { total.add(calls); }
    Rec operator()(const Rec& a, const Rec& b) {
      ++calls;
      return {a.key, opens, a.value + b.value};
    }

    millrace::CounterMetric total;
    int opens = 0;
    std::uint64_t calls = 0;
  };
  run.out(run.keyed().reduce(CountingReduce{}));
  run.after_job = [&results = run.results] { results.output2 = {line("calls", results.calls)}; };
}

void aggregate_string(Run& run) {
  using Record = RecordOf<std::string>;
  run.out(built_in(run, run.input<Record>().key_by(&Record::key), &Record::value).map([](const Record& r) {
    return line(r.key, r.ts, r.value);
  }));
}

void aggregate_double(Run& run) {
  using Record = RecordOf<double>;
  const auto input = run.input<RecordOf<std::string>>().map(
      [](const auto& r) { return Record{r.key, r.ts, std::strtod(r.value.c_str(), nullptr)}; });
  run.out(built_in(run, input.key_by(&Record::key), &Record::value).map([](const Record& r) {
    return line(r.key, r.ts, std::isnan(r.value) ? "nan" : fmt::format("{:.2f}", r.value));
  }));
}

void composite_key(Run& run) {
  const auto bucket = [buckets = run.number("buckets")](const Rec& r) { return r.ts % buckets; };
  run.out(run.input().key_by(&Rec::key, bucket).sum(&Rec::value).map([bucket](const Rec& r) {
    return Rec{r.key + "/" + line(bucket(r)), r.ts, r.value};
  }));
}

DataStream<std::string> count_and_sum(const DataStream<Rec>& records) {
  struct KeyedTotals {
    static Rec create_accumulator() { return {}; }
    static void add(const Rec& r, Rec& total) { total = {r.key, total.ts + 1, total.value + r.value}; }
    static std::string get_result(const Rec& total) { return line(total.key, total.ts, total.value); }
  };
  return records.key_by(&Rec::key).aggregate(KeyedTotals{});
}

void rekey(Run& run) {
  run.out(count_and_sum(run.keyed().sum<2>().map(
      [buckets = run.number("buckets")](const Rec& r) { return Rec{line(r.value % buckets), r.ts, r.value}; })));
}

void union_job(Run& run) {
  const auto first = run.input();
  const auto both = first.union_with(run.input2());
  run.out(count_and_sum(run.flag("first_twice") ? both.union_with(first) : both));
}

void two_branches(Run& run) {
  const auto doubled = run.input().map([](const Rec& r) { return Rec{r.key, r.ts, r.value * 2}; });
  run.out(doubled.key_by(&Rec::key).sum(&Rec::value));
  run.out2(doubled.filter([](const Rec& r) { return r.value > 0; }).key_by(&Rec::key).max_by(&Rec::value));
}

void side_output(Run& run) {
  const millrace::OutputTag<std::string> alerts("alerts");
  const auto kept = run.input().process<Rec>(
      [alerts, low = run.number("low"), high = run.number("high")](const Rec& r, auto& context) {
        if (r.value >= low) context.emit(r);
        if (r.value <= high) context.output(alerts, line(r.key, "alert", r.value));
      });
  run.out(kept);
  run.out2(kept.side_output(alerts));
}

void count_sliding(Run& run) {
  run.out(run.keyed()
              .count_window(run.number("size"), run.number("slide"))
              .process<std::string>([](const std::string& key, std::span<const Rec> records, auto& out) {
                out.emit(line(key, list(records, &Rec::value)));
              }));
}

void connect_co_map(Run& run) {
  run.out(run.input()
              .connect(run.input2().map(&Rec::value))
              .map([](const Rec& r) { return line("first", r.key, r.value); },
                   [](std::int64_t value) { return line("second", -value); }));
}

void by_field_name(Run& run) { run.out(built_in(run, run.keyed(), "value")); }

}  // namespace

Jobs core_jobs() {
  return {{"map_filter", map_filter},
          {"flat_map", flat_map},
          {"word_count", word_count},
          {"reduce", [](Run& run) { run.out(run.keyed().reduce(add)); }},
          {"map_then_reduce", map_then_reduce},
          {"rich_reduce", rich_reduce},
          {"sum_min_max", by_field_name},
          {"min_by_max_by", by_field_name},
          {"aggregate_string", aggregate_string},
          {"aggregate_double", aggregate_double},
          {"composite_key", composite_key},
          {"rekey", rekey},
          {"union", union_job},
          {"two_branches", two_branches},
          {"side_output", side_output},
          {"count_tumbling", [](Run& run) { run.out(run.keyed().count_window(run.number("size")).reduce(add)); }},
          {"count_sliding", count_sliding},
          {"connect_co_map", connect_co_map}};
}

}  // namespace conformance
