#pragma once

#include <millrace/engine/serialization/encoding.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace millrace::detail {

/// Carries one job's messages between its processes, in order for each pair. No call waits. Threads: any.
class Transport {
 public:
  struct Message {
    int from = 0;
    Encoder bytes;
  };

  virtual ~Transport() = default;

  virtual void send(int rank, Encoder bytes) = 0;

  /// Messages move, in either direction, only while someone calls this.
  virtual std::optional<Message> receive() = 0;

  /// Whether a message is on its way in or out.
  virtual bool is_busy() = 0;

  /// An empty encoder that has room already, and a used one to be given out again.
  virtual Encoder take_buffer() = 0;
  virtual void recycle(Encoder buffer) = 0;
};

/// The processes that a launcher has started with this one. Each makes the same calls, in the same order.
class Cluster {
 public:
  virtual ~Cluster() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;

  /// The fewest cores that any rank has to itself.
  virtual int cores_for_each() const = 0;

  /// Waits, at little cost, for every rank's text.
  virtual std::vector<std::string> gather(std::string_view own) = 0;

  virtual std::unique_ptr<Transport> connect() = 0;

  /// A process that exits in the middle of a program must not wait for the others, which would wait for it.
  virtual void note_mid_program(bool is_mid_program) = 0;
};

/// Defined by millrace::mpi, and otherwise null. Returns null if the process was started alone. Throws Error.
extern "C" [[gnu::weak]] Cluster* millrace_launched_cluster();

}  // namespace millrace::detail
