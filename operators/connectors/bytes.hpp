#pragma once

// Connectors move bytes and know nothing of records, so each works with every format.

#include <millrace/engine/base/input_progress.hpp>
#include <millrace/engine/runtime/runtime_context.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace millrace {
namespace detail {

class TransactionalWriter;

/// Some bytes of a file that is open.
struct FileRange {
  int descriptor;
  std::uint64_t offset;
  std::size_t size;
};

}  // namespace detail

/// One ordered input, made of parts such as files or connections. No record spans two parts.
///
/// Threads: one call at a time, apart from progress(). A call that must wait calls `context.before_blocking()` first,
/// and gives up when `context.stop_token()` is signalled.
class ByteInput {
 public:
  virtual ~ByteInput() = default;

  /// Runs before any thread starts, and again before each restart. Throw to refuse the job.
  virtual void prepare() {}

  /// Whether the input goes on until the job is stopped.
  virtual bool endless() const = 0;

  /// Whether an endless input may carry a finite file, as a pipe may. If it is stopped, no older file is replaced.
  virtual bool is_pipe() const { return false; }

  /// Opens the next part, and returns its name for messages. Returns nothing at the end of the input.
  virtual std::optional<std::string> next_part(RuntimeContext& context) = 0;

  /// Reads what is there, waiting for one byte at least. Returns 0 at the end of the part, or on a stop.
  virtual std::size_t read(std::span<char> buffer, RuntimeContext& context) = 0;

  /// Whether the part that has just ended broke off, so that a last line with no newline is only half a record.
  virtual bool broke_off() const { return false; }

  /// The open part has been read to its end. A read() of 0 does not say so, as it may have met a stop.
  virtual void end_part() {}

  /// Whether the part that is open is known to be the last.
  virtual bool at_last_part() const { return false; }

  /// Whether the open part's name is the path of a file that holds exactly its bytes, and does not change. Under MPI,
  /// the other ranks then read their blocks from there, and need not be sent them.
  virtual bool is_plain_file() const { return false; }

  /// For Millrace's own files. Instead of read(): passes over the next `size` bytes, and says where they are, so that
  /// several threads can each read some. The file stays open until next_part().
  virtual std::optional<detail::FileRange> pass_over(std::size_t /*size*/) { return std::nullopt; }

  /// For Millrace's own files. Called just before end_part(), with the hash of all the part's bytes, or with 0 if the
  /// job takes no checkpoints.
  virtual void note_hash(std::uint64_t /*hash*/) {}

  /// Whether a file at this absolute path is, or would become, part of the input.
  virtual bool includes(const std::string& /*path*/) const { return false; }

  /// How much has been read, of how much, for the progress line and the metrics.
  virtual InputProgress progress() const { return {}; }

  /// For checkpoints: which parts have been read, and which is open. Nothing if they cannot be read again.
  virtual std::optional<std::string> position() const { return std::nullopt; }

  /// After prepare(): has next_part() go on from that position, starting with the part that was open. That is read
  /// again from its start, and must be as it was. Throw Error, naming the difference, if the input has changed.
  virtual void resume(std::string_view /*position*/) {}

  /// What has changed since the input ended at that position, such as `b.csv is new`, if anything has. The job is then
  /// refused, as it would not read that. It may come without prepare().
  virtual std::optional<std::string> change_since(std::string_view /*position*/) const { return std::nullopt; }

  /// What the input reads, such as a path, to tell it from the job's other inputs.
  virtual std::string subject() const { return {}; }

  /// Whether a call that gave up because of the stop token may be made again. If so, a checkpoint or a rescale
  /// signals that token, and need not wait for input to arrive.
  virtual bool is_interruptible() const { return false; }
};

/// Where a sink's bytes go.
///
/// Threads: one call at a time. A call that must wait calls `context.before_blocking()` first, and gives up when
/// `context.cancel_token()` is signalled.
class ByteOutput {
 public:
  virtual ~ByteOutput() = default;

  /// Runs before any thread starts, and again before each restart. Throw to refuse the job.
  virtual void prepare() {}

  /// `header` is what the format puts before its records, and is often empty.
  virtual void open(std::string_view header, RuntimeContext& context) {
    if (!header.empty()) write(header, context);
  }

  /// `records` is one or more whole records, each with its newline.
  virtual void write(std::string_view records, RuntimeContext& context) = 0;

  /// Returns whether all that was written would now outlive a crash of the job. Until then, Kafka offsets wait. In a
  /// job that stores checkpoints, returning false fails the job.
  virtual bool flush(RuntimeContext& /*context*/) { return true; }

  /// There is no more to write. Not called after a failure or a cancel.
  virtual void finish(RuntimeContext& /*context*/) {}

  /// The whole job has succeeded. An output that is destroyed without this call should leave nothing half made.
  virtual void publish() {}

  /// The absolute path of the file that it writes, if it is one.
  virtual std::string destination() const { return {}; }
};

/// An output that shows each record exactly once, by a two-phase commit. See docs/checkpoints.md.
class TransactionalOutput : public ByteOutput {
 public:
  /// By default the header is written once, before the job's first record, and not again when the job resumes.
  void open(std::string_view header, RuntimeContext& /*context*/) override { header_ = header; }

  /// After open(), and before the first write(): aborts what was prepared for any checkpoint above `checkpoint`, which
  /// is the one that the job resumes from, or 0.
  virtual void recover(std::uint64_t /*checkpoint*/, RuntimeContext& /*context*/) {}

  /// Gives the number of the checkpoint that the next prepare_commit() is for.
  virtual void on_checkpoint(std::uint64_t /*checkpoint*/) {}

  /// Makes what was written since the last call safe, but not yet visible. Returns what commit() needs to find it.
  virtual std::string prepare_commit(RuntimeContext& context) = 0;

  /// Makes a prepared transaction visible. After a restore it may be called again for the same transaction.
  virtual void commit(const std::string& transaction, RuntimeContext& context) = 0;

 private:
  friend detail::TransactionalWriter;

  std::string header_;
};

}  // namespace millrace
