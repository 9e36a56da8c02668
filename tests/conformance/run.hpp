#pragma once

#include <millrace/millrace.hpp>

#include "case.hpp"

#include <functional>
#include <sstream>

namespace conformance {

template <class Value>
struct RecordOf {
  std::string key;
  std::int64_t ts = 0;
  Value value{};
};
MILLRACE_RECORD(RecordOf<std::string>, key, ts, value)
MILLRACE_RECORD(RecordOf<double>, key, ts, value)

/// The record that nearly every job reads.
struct Rec {
  std::string key;
  std::int64_t ts = 0;
  std::int64_t value = 0;
};
MILLRACE_RECORD(Rec, key, ts, value)

inline Rec add(const Rec& a, const Rec& b) { return {a.key, b.ts, a.value + b.value}; }
inline std::int64_t mix(std::int64_t a, std::int64_t b) { return (a * 31 + b) % 1'000'003; }

struct CountAndSum {
  using Totals = std::pair<std::int64_t, std::int64_t>;
  static Totals create_accumulator() { return {}; }
  static void add(const Rec& r, Totals& totals) { totals = {totals.first + 1, totals.second + r.value}; }
  static Totals merge(const Totals& a, const Totals& b) { return {a.first + b.first, a.second + b.second}; }
  static std::string get_result(const Totals& totals) { return fmt::format("{} {}", totals.first, totals.second); }
};

inline millrace::Timestamp at(std::int64_t millis) { return millrace::Timestamp(millrace::Duration(millis)); }
inline std::int64_t millis_of(millrace::Timestamp time) { return time.time_since_epoch().count(); }

template <class Value>
std::string word(const Value& value) {
  return millrace::to_text(value);
}

template <class Value>
std::string word(const std::optional<Value>& value) {
  return value ? word(*value) : "-";
}

template <class... Words>
std::string line(const Words&... words) {
  std::string text;
  ((text += word(words) + ' '), ...);
  text.pop_back();
  return text;
}

/// Joins `show(item)` with commas.
template <class Items, class Show>
std::string list(const Items& items, Show show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ",") + millrace::to_text(std::invoke(show, item));
  return text.empty() ? "-" : text;
}

/// Emits an input line as a record with its time, or as a watermark.
void emit_with_time(const std::string& text, millrace::SourceContext<std::string>& out);

/// What a case has produced, over all the jobs that it took.
struct Results {
  Lines output;
  Lines output2;
  std::uint64_t calls = 0;  ///< As rich functions have counted them.
};

class Gate;

/// One run of one case: what a job reads its parameters and inputs from, and writes its outputs to.
class Run {
 public:
  /// With a gate, the inputs wait for it.
  Run(millrace::Environment& environment, const Case& recorded, Results& into, Gate* gate = nullptr)
      : env(environment), results(into), case_(recorded), gate_(gate) {}

  const std::string& text(const std::string& name) const { return case_.parameters.at(name); }
  std::int64_t number(const std::string& name) const { return std::stoll(text(name)); }
  bool flag(const std::string& name) const { return text(name) == "true"; }
  millrace::Duration millis(const std::string& name) const { return millrace::Duration(number(name)); }

  template <class Record = Rec>
  millrace::DataStream<Record> input() {
    return play<Record>(1, case_.event_time);
  }
  millrace::DataStream<Rec> input2() { return play<Rec>(2, case_.event_time); }
  millrace::DataStream<Rec> untimed_input() { return play<Rec>(1, false); }
  auto keyed2() { return input2().key_by(&Rec::key); }
  auto keyed() { return input().key_by(&Rec::key); }

  void out(const millrace::DataStream<std::string>& lines) { record(lines, "output", results.output); }
  void out2(const millrace::DataStream<std::string>& lines) { record(lines, "output2", results.output2); }
  void out(const millrace::DataStream<Rec>& records) { out(as_lines(records)); }
  void out2(const millrace::DataStream<Rec>& records) { out2(as_lines(records)); }

  /// Takes note of a job that has ended. Returns whether it has finished.
  bool conclude(const millrace::JobResult& result) const;

  millrace::Environment& env;
  Results& results;
  std::function<void()> after_job;

 private:
  template <class Record>
  millrace::DataStream<Record> play(int input, bool timed) {
    return play_lines(input, timed).map([](const std::string& text) {
      Record record;
      std::istringstream(text) >> record.key >> record.ts >> record.value;
      return record;
    });
  }

  static millrace::DataStream<std::string> as_lines(const millrace::DataStream<Rec>& records) {
    return records.map([](const Rec& r) { return line(r.key, r.ts, r.value); });
  }

  millrace::DataStream<std::string> play_lines(int input, bool timed);
  void record(const millrace::DataStream<std::string>& lines, const std::string& uid, Lines& into) const;

  const Case& case_;
  Gate* gate_;
};

/// Calls `program` through millrace::run, so that its jobs span the ranks if there are several.
void run_on_ranks(const std::function<void(millrace::Environment&)>& program);

using Describe = void (*)(Run&);
using Jobs = std::map<std::string, Describe>;

Jobs core_jobs();
Jobs time_jobs();
Jobs state_jobs();

/// Applies the built-in aggregation that the case's `op` names.
template <class Stream, class Field>
auto built_in(const Run& run, const Stream& stream, Field field) {
  const std::string& op = run.text("op");
  if (op == "min") return stream.min(field);
  if (op == "max") return stream.max(field);
  if constexpr (!std::same_as<Field, std::string RecordOf<std::string>::*>) {
    if (op == "sum") return stream.sum(field);
  }
  const millrace::OnTie on_tie = run.flag("first") ? millrace::OnTie::keep_first : millrace::OnTie::keep_last;
  if (op == "min_by") return stream.min_by(field, on_tie);
  if (op == "max_by") return stream.max_by(field, on_tie);
  throw std::runtime_error("unknown op " + op);
}

}  // namespace conformance
