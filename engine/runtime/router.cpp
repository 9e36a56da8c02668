#include <millrace/engine/runtime/router.hpp>

#include <millrace/engine/runtime/key_hasher.hpp>

#include <boost/scope_exit.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// Sends each record to the owner of its key.
class KeyRouter final : public Router {
 public:
  KeyRouter(std::unique_ptr<Outbox> outbox, bool marks_turns, std::unique_ptr<KeyHasher> hasher, const FaultSite& site)
      : Router(std::move(outbox), marks_turns),
        hasher_(std::move(hasher)),
        site_(site),
        targets_(outbox_->consumers()) {}

 private:
  void route(Batch& batch) override {
    for (std::size_t consumer = 0; consumer < targets_.size(); ++consumer) aim(consumer);
    BOOST_SCOPE_EXIT_ALL(this) {
      for (std::size_t consumer = 0; consumer < targets_.size(); ++consumer) settle(consumer);
    };
    Row row = 0;
    site_.guard(row, [&] {
      while (const Target* full = hasher_->scatter(batch, row, targets_)) {
        const auto consumer = static_cast<std::size_t>(full - targets_.data());
        settle(consumer);
        send(consumer);
        aim(consumer);
      }
    });
  }

  void aim(std::size_t consumer) {
    Batch& batch = outbox_->pending(consumer);
    targets_[consumer] = {batch.storage<void>(), batch.columns.hashes.data(), batch.size(),
                          batch.capacity(),      batch.heap_bytes(),          batch.heap_limit()};
  }

  /// Tells the consumer's batch what was added to it through its target.
  void settle(std::size_t consumer) {
    const Target target = std::exchange(targets_[consumer], {});
    if (target.records == nullptr) return;
    Batch& batch = outbox_->pending(consumer);
    batch.grow(target.size - batch.size(), target.heap_bytes - batch.heap_bytes());
  }

  std::unique_ptr<KeyHasher> hasher_;
  FaultSite site_;
  std::vector<Target> targets_;
};

/// Spreads records that were keyed further upstream, by the hashes that they still carry.
class HashRouter final : public Router {
 public:
  using Router::Router;

 private:
  void route(Batch& batch) override {
    const auto consumers = static_cast<std::uint32_t>(outbox_->consumers());
    for (Row row = 0; row < batch.size(); ++row) {
      append(batch, row, row + 1, owner_of(batch.columns.hashes[row], consumers), batch.type().move);
    }
  }
};

/// Sends each of the subtask's turns, whole, to one consumer. With a single consumer, that is everything.
class TurnRouter final : public Router {
 public:
  using Router::Router;

 private:
  void route(Batch& batch) override { append(batch, 0, batch.size(), consumer(), batch.type().move); }
  std::size_t consumers_per_turn() const override { return 1; }
  void mark_end_of_turn() override { send(consumer(), true); }
  std::size_t consumer() const { return turn_ % outbox_->consumers(); }
};

/// Cuts the stream into pieces and deals them out. They start small, so that a short stream reaches every consumer.
class DealingRouter final : public Router {
 public:
  /// With `numbers_pieces`, each piece is a new turn: that is how a stage of one subtask hands its order on.
  DealingRouter(std::unique_ptr<Outbox> outbox, bool marks_turns, bool numbers_pieces, std::size_t first_consumer)
      : Router(std::move(outbox), marks_turns), numbers_pieces_(numbers_pieces), first_consumer_(first_consumer) {}

 private:
  void route(Batch& batch) override {
    for (Row begin = 0; begin < batch.size();) {
      const std::size_t consumer = (first_consumer_ + pieces_) % outbox_->consumers();
      const Row end = std::min(batch.size(), begin + piece_records_);
      if (numbers_pieces_) turn_ = pieces_;
      append(batch, begin, end, consumer, batch.type().move);
      if (numbers_pieces_) send(consumer, true);
      if (++pieces_ % outbox_->consumers() == 0) {
        piece_records_ = std::min(piece_records_ + 1 + piece_records_ / 4, outbox_->batch_records());
      }
      begin = end;
    }
  }

  bool numbers_pieces_;
  std::size_t first_consumer_;
  Turn pieces_ = 0;
  Row piece_records_ = 1;
};

class BroadcastRouter final : public Router {
 public:
  using Router::Router;

 private:
  void route(Batch& batch) override {
    for (std::size_t consumer = 1; consumer < outbox_->consumers(); ++consumer) {
      append(batch, 0, batch.size(), consumer, batch.type().copy);
    }
    append(batch, 0, batch.size(), 0, batch.type().move);
  }

  std::size_t consumers_per_turn() const override { return 1; }
};

}  // namespace

void Router::accept(Batch& batch) {
  const Batch& model = outbox_->pending(0);
  load_ += std::max(static_cast<double>(batch.size()) / model.capacity(),
                    static_cast<double>(batch.heap_bytes()) / static_cast<double>(model.heap_limit()));
  route(batch);
}

void Router::begin_turn(Turn turn) {
  if (marks_turns_) turn_ = turn;
  load_ = 0;
}

void Router::end_turn() {
  if (marks_turns_) mark_end_of_turn();
}

void Router::mark_end_of_turn() {
  for (std::size_t consumer = 0; consumer < outbox_->consumers(); ++consumer) send(consumer, true);
}

void Router::flush() {
  for (std::size_t consumer = 0; consumer < outbox_->consumers(); ++consumer) {
    if (outbox_->has_pending(consumer)) send(consumer);
  }
}

void Router::close(End end) {
  flush();
  outbox_->close(end);
}

void Router::append(Batch& batch, Row begin, Row end, std::size_t consumer, RecordType::Append transfer) {
  while (begin < end) {
    Batch& pending = outbox_->pending(consumer);
    const Row place = pending.size();
    const Row next = transfer(batch, begin, end, pending);
    if (outbox_->columns().hashes)
      std::copy_n(&batch.columns.hashes[begin], next - begin, &pending.columns.hashes[place]);
    if (pending.full()) send(consumer);
    begin = next;
  }
}

std::unique_ptr<Router> make_router(const Link& link, int producers, std::unique_ptr<Outbox> outbox,
                                    const FaultSite& key_site) {
  const bool marks_turns = link.in_turns && producers > 1;
  if (link.route == Route::by_key && link.edge.make_hasher) {
    return std::make_unique<KeyRouter>(std::move(outbox), marks_turns, link.edge.make_hasher(), key_site);
  }
  if (link.route == Route::by_key) return std::make_unique<HashRouter>(std::move(outbox), marks_turns);
  if (link.route == Route::broadcast) return std::make_unique<BroadcastRouter>(std::move(outbox), marks_turns);
  if (link.route == Route::round_robin) {
    return std::make_unique<DealingRouter>(std::move(outbox), marks_turns, false, key_site.subtask.index);
  }
  if (link.route == Route::by_turn && producers == 1)
    return std::make_unique<DealingRouter>(std::move(outbox), false, true, 0);
  return std::make_unique<TurnRouter>(std::move(outbox), marks_turns);
}

}  // namespace millrace::detail
