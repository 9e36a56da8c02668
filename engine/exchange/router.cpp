#include <millrace/engine/exchange/router.hpp>

#include <millrace/engine/runtime/key_hasher.hpp>
#include <millrace/engine/vectors/kernels.hpp>

#include <algorithm>

namespace millrace::detail {
namespace {

/// Sends each record to the owner of its key. Without a hasher, the records still carry hashes from further upstream.
///
/// It sorts row numbers first, and then moves each consumer's records in one run. Short loops with no store whose
/// address waits for a hash are much faster than one loop that does it all.
class KeyRouter final : public Router {
 public:
  KeyRouter(std::unique_ptr<Outbox> outbox, bool marks_turns, std::unique_ptr<KeyHasher> hasher, const FaultSite& site)
      : Router(std::move(outbox), marks_turns),
        hasher_(std::move(hasher)),
        site_(site),
        groups_(outbox_->consumers()) {}

 private:
  /// Where one consumer's row numbers are in `rows_`.
  struct Group {
    Row begin = 0;
    Row end = 0;
  };

  void route(Batch& batch) override {
    if (hasher_) site_.hash_keys(*hasher_, batch);
    if (groups_.size() == 1) return append(batch, batch.all(), 0);
    const std::span<const KeyHash> hashes(batch.columns.hashes.data(), batch.size());
    if (rows_.size() < 2 * hashes.size()) rows_.resize(2 * hashes.size());
    if (groups_.size() <= std::max<std::size_t>(kernels_.hashes_at_once, 2)) return sift(batch, hashes);
    split(hashes);
    for (std::size_t consumer = 0; consumer < groups_.size(); ++consumer) {
      append(batch, {{rows_.data() + groups_[consumer].begin, rows_.data() + groups_[consumer].end}, batch.ticks},
             consumer);
    }
  }

  /// A pass for each consumer. With few of them that beats a sort, whose counters make each record wait for the last.
  void sift(Batch& batch, std::span<const KeyHash> hashes) {
    const auto consumers = static_cast<std::uint32_t>(groups_.size());
    const auto least_of = [consumers](std::uint32_t consumer) {
      return first_group_of(consumer, consumers) << (32 - kKeyGroupBits);
    };
    hashes_.resize(std::max(hashes_.size(), hashes.size()));
    for (std::uint32_t consumer = 0; consumer < consumers; ++consumer) {
      const std::size_t count =
          kernels_.select_hashes(hashes, least_of(consumer), least_of(consumer + 1) - 1, rows_.data(), hashes_.data());
      append(batch, {{rows_.data(), count}, batch.ticks, hashes_.data()}, consumer);
    }
  }

  /// A counting sort.
  void split(std::span<const KeyHash> hashes) {
    const auto consumers = static_cast<std::uint32_t>(groups_.size());
    Row* const places = rows_.data() + hashes.size();
    std::ranges::fill(groups_, Group{});
    for (Row row = 0; row < hashes.size(); ++row) places[row] = groups_[owner_of(hashes[row], consumers)].end++;
    Row total = 0;
    for (Group& group : groups_) {
      group = {total, total + group.end};
      total = group.end;
    }
    for (Row row = 0; row < hashes.size(); ++row)
      rows_[groups_[owner_of(hashes[row], consumers)].begin + places[row]] = row;
  }

  const Kernels& kernels_ = kernels();
  std::unique_ptr<KeyHasher> hasher_;
  FaultSite site_;
  std::vector<Group> groups_;
  std::vector<Row> rows_;
  std::vector<KeyHash> hashes_;
};

/// Sends each of the subtask's turns, whole, to one consumer. With a single consumer, that is everything.
class TurnRouter final : public Router {
 public:
  using Router::Router;

 private:
  void route(Batch& batch) override { append(batch, batch.all(), consumer()); }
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
    for (Selection rest = batch.all(); !rest.empty();) {
      const std::size_t consumer = (first_consumer_ + pieces_) % outbox_->consumers();
      const Selection piece = take_front(rest, piece_records_);
      if (numbers_pieces_) turn_ = pieces_;
      append(batch, piece, consumer);
      if (numbers_pieces_) send(consumer, true);
      // Pieces that are turns are put back together downstream. Otherwise every consumer needs every tick.
      for (std::size_t other = 0; !numbers_pieces_ && !piece.ticks.empty() && other < outbox_->consumers(); ++other) {
        if (other != consumer) append(batch, {{}, piece.ticks}, other);
      }
      if (++pieces_ % outbox_->consumers() == 0) {
        piece_records_ = std::min(piece_records_ + 1 + piece_records_ / 4, outbox_->batch_records());
      }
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
      append(batch, batch.all(), consumer, Transfer::copy);
    }
    append(batch, batch.all(), 0);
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
  outbox_->reset_load();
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

void Router::send_barrier() {
  flush();
  outbox_->send_barrier();
}

void Router::close(End end) {
  flush();
  outbox_->close(end);
}

void Router::append(Batch& batch, Selection selection, std::size_t consumer, Transfer transfer) {
  while (!selection.empty()) {
    Batch& pending = outbox_->pending(consumer);
    pending.append(batch, selection, transfer, coalesces_);
    if (pending.full()) send(consumer);
  }
}

std::unique_ptr<Router> make_router(const Link& link, int producers, std::unique_ptr<Outbox> outbox,
                                    const FaultSite& key_site) {
  const bool marks_turns = link.in_turns && producers > 1;
  if (link.route == Route::by_key) {
    return std::make_unique<KeyRouter>(std::move(outbox), marks_turns,
                                       link.edge.make_hasher ? link.edge.make_hasher() : nullptr, key_site);
  }
  if (link.route == Route::broadcast) return std::make_unique<BroadcastRouter>(std::move(outbox), marks_turns);
  if (link.route == Route::round_robin) {
    return std::make_unique<DealingRouter>(std::move(outbox), marks_turns, false, key_site.subtask.index);
  }
  if (link.route == Route::by_turn && producers == 1)
    return std::make_unique<DealingRouter>(std::move(outbox), false, true, 0);
  return std::make_unique<TurnRouter>(std::move(outbox), marks_turns);
}

}  // namespace millrace::detail
