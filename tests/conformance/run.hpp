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

/// The record that nearly every job reads.
struct Rec {
  std::string key;
  std::int64_t ts = 0;
  std::int64_t value = 0;
};
MILLRACE_RECORD(Rec, key, ts, value)

inline Rec add(const Rec& a, const Rec& b) { return {a.key, b.ts, a.value + b.value}; }
inline std::int64_t mix(std::int64_t a, std::int64_t b) { return (a * 31 + b) % 1'000'003; }

template <class... Words>
std::string line(const Words&... words) {
  std::string text;
  ((text += millrace::to_text(words) + ' '), ...);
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

/// One run of one case: what a job reads its parameters and inputs from, and writes its outputs to.
class Run {
 public:
  explicit Run(const Case& recorded) : case_(recorded) {}

  const std::string& text(const std::string& name) const { return case_.parameters.at(name); }
  std::int64_t number(const std::string& name) const { return std::stoll(text(name)); }
  bool flag(const std::string& name) const { return text(name) == "true"; }

  template <class Record = Rec>
  millrace::DataStream<Record> input() {
    return play<Record>(case_.input);
  }
  millrace::DataStream<Rec> input2() { return play<Rec>(case_.input2); }
  auto keyed() { return input().key_by(&Rec::key); }

  void out(const millrace::DataStream<std::string>& lines) { record(lines, output); }
  void out2(const millrace::DataStream<std::string>& lines) { record(lines, output2); }
  void out(const millrace::DataStream<Rec>& records) { out(as_lines(records)); }
  void out2(const millrace::DataStream<Rec>& records) { out2(as_lines(records)); }

  millrace::Environment env;
  Lines output;
  Lines output2;
  std::function<void()> after_job;

 private:
  template <class Record>
  millrace::DataStream<Record> play(const Lines& lines) {
    return env.from_collection(lines).map([](const std::string& text) {
      Record record;
      std::istringstream(text) >> record.key >> record.ts >> record.value;
      return record;
    });
  }

  static millrace::DataStream<std::string> as_lines(const millrace::DataStream<Rec>& records) {
    return records.map([](const Rec& r) { return line(r.key, r.ts, r.value); });
  }

  static void record(const millrace::DataStream<std::string>& lines, Lines& into) {
    lines.for_each([&into](std::string text) { into.push_back(std::move(text)); });
  }

  const Case& case_;
};

using Jobs = std::map<std::string, void (*)(Run&)>;

Jobs core_jobs();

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
