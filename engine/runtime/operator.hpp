#pragma once

// All that an operator sees of the engine.

#include <millrace/engine/runtime/context_extensions.hpp>
#include <millrace/engine/runtime/outlet.hpp>
#include <millrace/engine/runtime/runtime_context.hpp>
#include <millrace/engine/runtime/settings.hpp>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace millrace::detail {

/// An operator instance's place in the running job. It outlives the operator.
class OperatorContext : public RuntimeContext {
 public:
  virtual Cursor& cursor() = 0;
  virtual Outlet& outlet() = 0;

  /// Throws Error if nothing reads that side output.
  virtual Outlet& side_outlet(const std::string& tag, const RecordType& type) = 0;

  /// Adds a tick to every outlet.
  virtual void emit_tick(Tick::Kind kind, Millis value) = 0;

  virtual void set_keyed_state(KeyedState& state) = 0;
  virtual Counters& counters() = 0;
  virtual bool input_has_event_time() const = 0;
  virtual const JobSettings& settings() const = 0;
  bool stores_checkpoints() const { return settings().checkpoints.enabled(); }

  /// A function that any thread may call, until close(), to have Operator::on_wake() or Source::take() called soon.
  virtual std::function<void()> waker() = 0;

  /// Has Operator::on_wake() called at `time` or before.
  virtual void wake_at(std::chrono::steady_clock::time_point time) = 0;

  /// The job's clock, and a call to Operator::on_wake() once that shows `time`.
  virtual Millis processing_time() const = 0;
  virtual void wake_at_processing_time(Millis time) = 0;

  /// Runs `publish` after every subtask has ended well and the operators downstream have published, unless a stop left
  /// this operator's input incomplete.
  virtual void on_success(std::function<void()> publish) = 0;

  /// In close(): whether the job may go on with another instance, after a rescale or a restart.
  virtual bool has_successor() const = 0;

  /// The extensions for particular kinds of operator. Ask for one at each use, since a rescale may replace it.
  virtual const EventTimeContext& event_time() const = 0;
  virtual SourceStop& source_stop() = 0;
  virtual AsyncContext async() = 0;

 protected:
  ~OperatorContext() = default;
};

/// A function that tells whether the thread that calls it is one of this job's. It may outlive the job.
std::function<bool()> own_thread_test(const JobSettings& job);

/// A table of keys, without what its entries own.
struct TableSize {
  std::size_t keys = 0;
  std::size_t bytes = 0;
};

/// One parallel instance of a node. It is made, opened, fed and closed by its subtask, on one thread at a time.
///
/// The engine flushes the outlets after each call, counts the records, and adds the place to whatever is thrown.
class Operator {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  virtual void open() {}

  /// After open(), if there is state to take over. It changes nothing outside the job, which may yet be refused.
  virtual void restore(const Restored& /*restored*/) {}

  /// Before the first record. With checkpoints, every operator of the job has been restored by then.
  virtual void start() {}

  /// May change the records or move from them.
  virtual void process(Batch& batch) = 0;

  /// See OperatorContext::waker(). It may also be called unasked.
  virtual void on_wake() {}

  /// For a node that gathers: the turn is over, or the subtask has nothing more to do for now.
  virtual void end_turn() {}

  /// About how much memory the operator's state takes. It looks at no more than about `samples` of its keys.
  virtual std::size_t state_bytes(std::size_t /*samples*/) const { return 0; }

  /// The part of state_bytes() that is known without sampling.
  virtual TableSize table_size() const { return {}; }

  /// The input has ended or been stopped, or a rescale begins: emits or writes whatever is under way.
  virtual void flush() {}

  /// At each checkpoint, whether it stores state or not. A sink makes what it has written as safe as it can.
  /// By default, it calls flush().
  ///
  /// Returns the latest checkpoint whose records would outlive a crash even if no state were stored: this one, unless
  /// the operator still holds earlier records. What on_success() publishes is safe at the last checkpoint.
  virtual CheckpointNumber prepare_commit(Checkpoint checkpoint) {
    flush();
    return checkpoint.number;
  }

  /// After prepare_commit() if the checkpoint stores state, and without it when a rescale replaces the instance. It may
  /// come after finish(), and in a rescale even after close().
  virtual void save(Snapshot& /*snapshot*/) {}

  /// The checkpoint that prepare_commit() was last called for is complete. For a source that has a CommitPolicy, `safe`
  /// is the latest checkpoint whose records are stored in state, or else safe everywhere downstream.
  virtual void commit(CheckpointNumber /*safe*/) {}

  /// The input has ended for good, and its time with it. Not called after a stop, a cancel or a failure. After a
  /// restore or a rescale it may be called again, and must not emit anything twice.
  virtual void finish() {}

  /// Instead of finish(), if the job was stopped as it read a pipe. Returns whether the output may be published.
  virtual bool accept_broken_input() { return true; }

  /// Called once if open() was, however the job ends.
  virtual void close() {}
};

/// An operator with no input. It works in two steps, so that one ordered input can be parsed on every core.
class Source : public Operator {
 public:
  enum class Taken : std::uint8_t { some, nothing, end };

  /// Takes the input's next turn, of about `records` records. Subtasks that share an input do this one at a time.
  virtual Taken take(Row records) = 0;

  /// Emits the turn just taken. After a malformed record it is called again, to go on from Cursor::first.
  virtual void emit() = 0;

  /// For a source that exports turns. Instead of emit(): describes the turn just taken to an instance in another
  /// process, which calls import_turn() and then emit(). The description's bytes last until that is done.
  virtual void export_turn(Encoder& /*out*/, std::size_t /*receiver*/) {}
  virtual void import_turn(Decoder& /*in*/) {}

  /// Whether the input would never end by itself, so that stopping it leaves nothing out.
  virtual bool endless() { return false; }

  /// Whether it is endless only as far as anyone can tell. See ByteInput.
  virtual bool is_pipe() { return false; }

  /// The job wants no more input. Returns whether records were already accepted that must still be taken.
  virtual bool wind_down() { return false; }

  /// After open(): nothing if the input can be read again from a saved position, and otherwise how to make it so. A
  /// source whose function has called keep() is not asked, since that function keeps the position.
  virtual std::optional<std::string_view> why_no_replay() { return std::nullopt; }

  /// For an input that the subtasks share. One of them is called for each checkpoint, between two turns.
  virtual void save_position(Snapshot& /*snapshot*/) {}

  /// Emits the ticks that those downstream must hear again after a restore or a rescale.
  virtual void repeat_ticks() {}

  /// The bytes that a row was parsed from.
  virtual std::string_view bytes(Row /*row*/) const { return {}; }

  /// Where the row under the cursor came from, as in `logs.jsonl line 7`.
  virtual std::optional<std::string> locate(Row /*row*/) const { return std::nullopt; }

 private:
  void process(Batch& /*batch*/) final {}
};

}  // namespace millrace::detail
