#pragma once

// All that an operator sees of the engine.

#include <millrace/engine/runtime/outlet.hpp>
#include <millrace/engine/runtime/runtime_context.hpp>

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

  /// Runs `publish` after every subtask has ended well, unless a stop left this operator's input incomplete.
  virtual void on_success(std::function<void()> publish) = 0;

 protected:
  ~OperatorContext() = default;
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

  /// May change the records or move from them.
  virtual void process(Batch& batch) = 0;

  /// The input has ended for good. Not called after a stop, a cancel or a failure.
  virtual void finish() {}

  /// Called once if open() was, however the job ends.
  virtual void close() {}
};

/// An operator with no input. It works in two steps, so that one ordered input can be parsed on every core.
class Source : public Operator {
 public:
  enum class Taken : std::uint8_t { some, nothing, end };

  /// Takes the input's next turn, of about `records` records. Subtasks that share an input do this one at a time.
  virtual Taken take(Row records) = 0;

  /// Emits the turn just taken.
  virtual void emit() = 0;

  /// Whether the input would never end by itself, so that stopping it leaves nothing out.
  virtual bool endless() const { return false; }

  /// Where the row under the cursor came from, as in `logs.jsonl line 7`.
  virtual std::optional<std::string> locate(Row /*row*/) const { return std::nullopt; }

 private:
  void process(Batch& /*batch*/) final {}
};

}  // namespace millrace::detail
