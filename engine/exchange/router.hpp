#pragma once

#include <millrace/engine/exchange/outbox.hpp>
#include <millrace/engine/graph/plan.hpp>
#include <millrace/engine/runtime/fault_site.hpp>

#include <memory>

namespace millrace::detail {

/// Sends one subtask's output along one edge. Each Route has a subclass that chooses the consumers.
class Router : public Receiver {
 public:
  /// `marks_turns` is set when the subtask works in numbered turns, and the consumers read them in order.
  Router(std::unique_ptr<Outbox> outbox, bool marks_turns) : outbox_(std::move(outbox)), marks_turns_(marks_turns) {}

  /// Lets watermarks with no record between them be merged.
  void allow_coalescing() { coalesces_ = true; }

  /// Lets a turn fill several batches for each consumer.
  void allow_long_turns() { batches_per_turn_ = 4; }

  void accept(Batch& batch) final;

  void begin_turn(Turn turn);
  void end_turn();

  /// Sends partly filled batches.
  void flush();

  /// It goes to every consumer, after all that they have been given.
  void send_barrier();

  bool has_room() { return outbox_->has_room(); }

  /// The current turn's output, as a share of what would fill each consumer's batch, or of what a slow one should get.
  double load() const {
    return std::max(load_ / static_cast<double>(consumers_per_turn() * batches_per_turn_), outbox_->load());
  }

  void close(End end);

 protected:
  virtual void route(Batch& batch) = 0;
  virtual std::size_t consumers_per_turn() const { return outbox_->consumers(); }
  virtual void mark_end_of_turn();

  /// Adds rows and ticks to the consumer's batch, and sends that whenever it fills.
  void append(Batch& batch, Selection selection, std::size_t consumer, Transfer transfer = Transfer::move);
  void send(std::size_t consumer, bool ends_turn = false) { outbox_->send(consumer, turn_, ends_turn); }

  std::unique_ptr<Outbox> outbox_;
  bool marks_turns_;
  Turn turn_ = 0;

 private:
  std::size_t batches_per_turn_ = 1;
  double load_ = 0;
  bool coalesces_ = false;
};

/// `key_site` takes the blame if the edge's key function throws.
std::unique_ptr<Router> make_router(const Link& link, int producers, std::unique_ptr<Outbox> outbox,
                                    const FaultSite& key_site);

}  // namespace millrace::detail
