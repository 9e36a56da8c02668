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

}  // namespace

millrace::DataStream<std::string> Run::play_with_time(const Lines& lines) {
  struct Player {
    millrace::InputStatus operator()(millrace::SourceContext<std::string>& out) {
      if (next == lines.size()) return millrace::InputStatus::end_of_input;
      const std::string& text = lines[next++];
      const millrace::Timestamp time = at(std::stoll(text.substr(text.find(' '))));
      text.starts_with("#watermark ") ? out.emit_watermark(time) : out.emit_at(time, text);
      return millrace::InputStatus::more_available;
    }
    static bool bounded() { return true; }

    Lines lines;
    std::size_t next = 0;
  };
  return env.from_timed_source<std::string>(Player{lines}, millrace::Duration::max());
}

void Run::record(const millrace::DataStream<std::string>& lines, Lines& into) const {
  (case_.event_time ? lines.process<std::string>(Annotate{}) : lines).for_each([&into](std::string text) {
    into.push_back(std::move(text));
  });
}

}  // namespace conformance
