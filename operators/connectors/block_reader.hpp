#pragma once

#include <millrace/engine/graph/operator_factory.hpp>
#include <millrace/operators/connectors/text_block.hpp>

namespace millrace::detail {

/// Where a source of text gets its blocks. A call with no comment means the same as in ByteInput.
///
/// Threads: the source's subtasks share it, one at a time, except that load() runs in parallel. So the reader only
/// finds where records end, and leaves parsing to the subtasks.
class BlockReader {
 public:
  explicit BlockReader(TextRules rules) : rules_(std::move(rules)) {}
  virtual ~BlockReader() = default;

  const TextRules& rules() const { return rules_; }

  virtual bool endless() const = 0;
  virtual bool is_pipe() const { return false; }
  virtual bool is_interruptible() const = 0;
  virtual bool includes(const std::string& path) const = 0;
  virtual InputProgress progress() const { return {}; }
  virtual StateSpec state_spec() const = 0;

  /// Resets the reader to the start of its input. It is called before any of the calls below, and again at each
  /// restart.
  virtual void prepare(bool has_saved_state) = 0;

  /// Reads about `bytes` bytes, or only reserves them for load(). Returns false at the end of the input, or when the
  /// stop token is signalled.
  virtual bool next(TextBlock& block, std::size_t bytes, RuntimeContext& context) = 0;
  virtual bool has_ended() const { return false; }

  /// Reads the bytes that next() reserved for the block, if any. Call it right after next(), as later blocks wait for
  /// it.
  virtual void load(TextBlock& /*block*/, RuntimeContext& /*context*/) {}

  /// The job is stopping. Returns whether lines were waiting for a header, which next() will now give or refuse.
  virtual bool wind_down(RuntimeContext& context) = 0;

  /// Whether the input can be read again. If so, save() may be called from now on.
  virtual bool keep_position() = 0;
  virtual void save(Snapshot& snapshot, RuntimeContext& context) = 0;

  /// Throws Error, naming the difference, if the input has changed.
  virtual void restore(const Restored& restored, RuntimeContext& context) = 0;

  /// What has changed in an input since it ended, if anything has. It needs no prepare().
  virtual std::optional<std::string> change_since(const Restored& restored) const = 0;

 private:
  TextRules rules_;
};

/// Reads the parts of `input` one after another.
std::unique_ptr<BlockReader> make_input_reader(std::unique_ptr<ByteInput> input, TextRules rules);

}  // namespace millrace::detail
