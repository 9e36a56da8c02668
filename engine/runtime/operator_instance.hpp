#pragma once

#include <millrace/engine/graph/plan.hpp>
#include <millrace/engine/metrics/counted_plan.hpp>
#include <millrace/engine/runtime/fault_site.hpp>
#include <millrace/engine/runtime/key_hasher.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/engine/runtime/state_keeper.hpp>
#include <millrace/engine/runtime/state_meter.hpp>
#include <millrace/engine/runtime/worker.hpp>

#include <deque>
#include <memory>

namespace millrace::detail {

/// An operator and all that the engine keeps around it: its outlets, its counts and the context of its errors.
///
/// Apart from close(), a call that fails has failed the job, and throws Halted.
class OperatorInstance final : public Receiver, private OperatorContext {
 public:
  /// One that `is_spent` has no work left, and its function is not even made.
  OperatorInstance(const Step& step, JobControl& job, bool is_spent);
  ~OperatorInstance() override;

  /// Gives it its place in a deployment. One that outlives a rescale is attached again.
  void attach(const Plan& plan, NodeId id, SubtaskPlace& place, JobCounters& counters);

  Outlet& port(std::size_t index) { return outlets_[index]; }
  const FaultSite& site() const { return *site_; }

  /// Has `upstream` call this operator with what leaves the given port.
  void chain_to(OperatorInstance& upstream, std::size_t port);

  /// open() makes and restores the operator, and start() lets it act. Each does nothing the second time.
  void open();
  void start();

  void accept(Batch& batch) override;
  void wake();
  void end_turn();

  /// Prepares a commit, and begins to save the state. That is done when keep_saving() returns false, and records may
  /// come in between.
  void save(const std::shared_ptr<PendingCheckpoint>& pending);
  bool keep_saving();
  void commit();

  /// For a source.
  Source::Taken take(Row records);
  void import_turn(Decoder& in);
  void emit();
  void resume();
  void save_position(const std::shared_ptr<PendingCheckpoint>& pending);
  bool had_ended() const { return had_ended_; }
  const EventTimeContext& event_time() const override { return *event_time_; }
  Counters& counters() override { return *counters_; }
  Source& source() { return static_cast<Source&>(*operator_); }

  Millis processing_time() const override;
  void wake_at_processing_time(Millis time) override;

  /// Ends the operator's input, which is `stage_end` at the head of the chain. Call it upstream first.
  End finish(End stage_end);

  /// How the operator's output ended.
  End end() const { return end_; }

  /// Closes the operator, unless it is closed, and adds what it may publish to `publications`.
  void close(Publications& publications) noexcept;
  bool is_closed() const { return is_closed_; }

 private:
  int subtask_index() const override { return place_->index; }
  int parallelism() const override { return step_->parallelism; }
  const std::string& operator_name() const override { return name_; }
  const std::string& job_name() const override { return job_.settings().name; }
  const Configuration& parameters() const override { return job_.settings().parameters; }
  const Logger& logger() const override { return logger_; }
  std::stop_token stop_token() const override { return stop_.token(); }
  std::stop_token cancel_token() const override { return job_.cancel_token(); }
  Cursor& cursor() override { return cursor_; }
  Outlet& outlet() override { return outlets_.front(); }
  Outlet& side_outlet(const std::string& tag, const RecordType& type) override;
  void before_blocking() override;
  CounterMetric counter(const std::string& name) override { return counters_->user.counter(name); }
  GaugeMetric gauge(const std::string& name) override { return counters_->user.gauge(name); }
  HistogramMetric histogram(const std::string& name, std::vector<double> bounds) override {
    return counters_->user.histogram(name, std::move(bounds));
  }
  TroubleReporter trouble() override { return trouble_; }
  void on_success(std::function<void()> publish) override { publications_.emplace(step_->id, std::move(publish)); }
  std::function<void()> waker() override;
  void emit_tick(Tick::Kind kind, Millis value) override;
  KeyedState* keyed_state() const override { return keyed_state_; }
  void set_keyed_state(KeyedState& state) override { keyed_state_ = &state; }
  bool input_has_event_time() const override { return step_->has_timed_input(); }
  void wake_at(Clock::time_point time) override { place_->wake_time = std::min(place_->wake_time, time); }
  const JobSettings& settings() const override { return job_.settings(); }
  bool keep_state(KeptState state) override;
  bool has_successor() const override;
  SourceStop& source_stop() override { return stop_; }
  AsyncContext async() override { return {*site_, cursor_}; }

  /// Calls `work`, whose rows have `columns`, and sends on all that it emitted.
  template <class Work>
  void call(const Columns* columns, Work&& work);

  /// Calls `work` again after each row that throws, having skipped or diverted the row's `bytes_of(row)`.
  template <class Work, class BytesOf>
  void tolerate(Work&& work, BytesOf&& bytes_of);

  void process_tolerantly(Batch& batch);
  bool tolerant() const { return step_->node.on_malformed >= OnMalformed::skip; }
  void flush_outlets();
  void require_replay();
  void commit_at_end();

  class Alarm;

  JobControl& job_;
  std::string name_;
  const Step* step_;
  SubtaskPlace* place_ = nullptr;
  Counters* counters_ = nullptr;
  std::shared_ptr<Alarm> alarm_;
  std::optional<EventTimeContext> event_time_;
  SourceStop stop_{job_};
  KeyedState* keyed_state_ = nullptr;
  bool follows_clock_ = false;
  bool shows_input_time_ = false;
  bool is_spent_;
  bool had_ended_ = false;  // Before this deployment.
  bool is_started_ = false;
  bool is_closed_ = false;
  StateMeter meter_{job_.state_budget(), name_};
  Logger logger_;
  TroubleReporter trouble_;
  std::optional<FaultSite> site_;
  Cursor cursor_;
  std::deque<Outlet> outlets_;
  const OperatorInstance* upstream_ = nullptr;
  std::unique_ptr<KeyHasher> hasher_;  // Only where a keyed edge is chained, and no router finds the keys.
  std::unique_ptr<Operator> operator_;
  StateKeeper state_;
  Publications publications_;
  End end_ = End::open;
};

}  // namespace millrace::detail
