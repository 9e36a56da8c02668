#pragma once

#include <millrace/api/environment.hpp>
#include <millrace/engine/runtime/manual_clock.hpp>
#include <millrace/operators/connectors/host/scripted_source.hpp>

namespace millrace {

/// Runs a pipeline at parallelism 1 on the caller's thread, with no sleeps. When a call returns, all that follows from
/// it has happened. A failure in the job is thrown from that call.
///
/// Make the inputs, describe the pipeline and make the outputs. The first push then starts the job.
class TestHarness {
 public:
  template <class T>
  class Input : public DataStream<T> {
   public:
    Input(detail::Stream stream, TestHarness& harness, std::shared_ptr<detail::Script> script)
        : DataStream<T>(std::move(stream)), harness_(harness), script_(std::move(script)) {}

    /// For an input that is made by timed_input(), give the record's event time.
    void push(T record, Timestamp time = Timestamp::min()) const {
      if (script_->timed && time == Timestamp::min())
        throw Error("a timed_input() needs a time for each record. Call push(record, time).");
      play([held = std::make_shared<T>(std::move(record)), time](detail::OperatorContext& context) {
        context.cursor().emit_as({.timestamp = detail::to_millis(time)});
        context.outlet().emit<T>(std::move(*held));
      });
    }

    void push_watermark(Timestamp watermark) const {
      play([watermark](detail::OperatorContext& context) {
        context.emit_tick(detail::Tick::Kind::watermark, detail::to_millis(watermark));
      });
    }

    /// Ends this input, while the others go on.
    void close() const {
      script_->closed = true;
      harness_.settle();
    }

   private:
    void play(std::function<void(detail::OperatorContext&)> action) const {
      if (script_->closed) throw Error("cannot push to an input that has been closed.");
      script_->actions.push_back(std::move(action));
      harness_.settle();
    }

    TestHarness& harness_;
    std::shared_ptr<detail::Script> script_;
  };

  template <class T>
  class Output {
   public:
    /// The records since the last call.
    std::vector<T> take() const { return std::exchange(seen_->records, {}); }

    /// The latest watermark to have come this far.
    Timestamp watermark() const { return seen_->watermark; }

   private:
    friend TestHarness;

    struct Seen {
      std::vector<T> records;
      Timestamp watermark = Timestamp::min();
    };

    struct Recorder {
      void operator()(T record, ProcessContext<bool>& /*context*/) const { seen->records.push_back(std::move(record)); }
      void on_watermark(Timestamp watermark, ProcessContext<bool>& /*context*/) const { seen->watermark = watermark; }

      std::shared_ptr<Seen> seen;
    };

    std::shared_ptr<Seen> seen_ = std::make_shared<Seen>();
  };

  /// The clock starts at `now`. As in any job, with_event_time() refuses times more than a day after that.
  explicit TestHarness(Timestamp now = std::chrono::sys_days(std::chrono::year(2100) / 1 / 1));
  TestHarness(const TestHarness&) = delete;
  TestHarness& operator=(const TestHarness&) = delete;
  ~TestHarness();

  /// For parameters, limits and finite sources.
  Environment& environment() { return environment_; }

  /// An input with no event time, for a pipeline that needs none or calls with_event_time() itself.
  template <class T>
  Input<T> input() {
    return add_input<T>(false);
  }

  /// An input whose timestamps and watermarks the test gives.
  template <class T>
  Input<T> timed_input() {
    return add_input<T>(true);
  }

  template <class T>
  Output<T> output(const DataStream<T>& stream) {
    Output<T> output;
    stream.template process<bool>(typename Output<T>::Recorder{output.seen_}).name("output").discard();
    return output;
  }

  Timestamp now() const { return clock_->now(); }
  void advance_clock(Duration span);

  /// Ends every input, which fires the windows and event-time timers that are left.
  JobResult finish();

 private:
  template <class T>
  Input<T> add_input(bool timed) {
    const auto& script = scripts_.emplace_back(std::make_shared<detail::Script>());
    script->timed = timed;
    return {environment_.add_source<T>(source_node(script)).untyped(), *this, script};
  }

  static detail::Node source_node(const std::shared_ptr<detail::Script>& script);
  void settle();

  std::shared_ptr<ManualClock> clock_;
  Environment environment_;
  std::vector<std::shared_ptr<detail::Script>> scripts_;
  std::unique_ptr<detail::Execution> execution_;
};

}  // namespace millrace
