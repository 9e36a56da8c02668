#include "gate.hpp"
#include "run.hpp"

namespace conformance {
namespace {

/// Adds each record's time and, where the case compares them, the watermarks.
struct Annotate {
  void operator()(const std::string& text, millrace::ProcessContext<std::string>& context) const {
    context.emit(text + " @" + word(millis_of(context.timestamp())));
  }
  static void on_watermark(millrace::Timestamp watermark, millrace::ProcessContext<std::string>& context) {
    context.emit(line("#watermark", millis_of(watermark)));
  }
};

/// The end of one input may be handled just after a checkpoint, and then again after the restore. So, like a file sink,
/// this cuts its output back to what the checkpoint covers.
struct Recorder {
  void open(millrace::RuntimeContext& context) {
    if (context.keep("recorded", recorded)) into->resize(recorded);
  }
  void operator()(std::string text) {
    into->push_back(std::move(text));
    ++recorded;
  }

  Lines* into;
  std::size_t recorded = 0;
};

}  // namespace

void emit_with_time(const std::string& text, millrace::SourceContext<std::string>& out) {
  const millrace::Timestamp time = at(std::stoll(text.substr(text.find(' '))));
  text.starts_with("#watermark ") ? out.emit_watermark(time) : out.emit_at(time, text);
}

millrace::DataStream<std::string> Run::play_lines(int input, bool timed) {
  const Lines& lines = input == 1 ? case_.input : case_.input2;
  if (gate_ != nullptr) return gate_->play(env, input, lines, timed);
  if (!timed) return env.from_collection(lines);

  struct Player {
    millrace::InputStatus operator()(millrace::SourceContext<std::string>& out) {
      if (next == lines.size()) return millrace::InputStatus::end_of_input;
      emit_with_time(lines[next++], out);
      return millrace::InputStatus::more_available;
    }
    static bool bounded() { return true; }

    Lines lines;
    std::size_t next = 0;
  };
  return env.from_timed_source<std::string>(Player{lines}, millrace::Duration::max());
}

void Run::record(const millrace::DataStream<std::string>& lines, const std::string& uid, Lines& into) const {
  (case_.event_time ? lines.process<std::string>(Annotate{}) : lines).for_each(Recorder{&into}).uid(uid);
}

bool Run::conclude(const millrace::JobResult& result) const {
  for (const millrace::OperatorMetrics& each : result.operators) results.calls += each.counter("calls");
  if (after_job) after_job();
  return result.status == millrace::JobStatus::finished;
}

void run_on_ranks(const std::function<void(millrace::Environment&)>& program) {
  if (millrace::run(0, nullptr, program) != 0) throw millrace::Error("the program failed, as shown above");
}

}  // namespace conformance
