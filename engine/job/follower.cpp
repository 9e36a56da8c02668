#include <millrace/engine/job/follower.hpp>

#include <millrace/engine/base/overloaded.hpp>
#include <millrace/engine/checkpoint/pending_checkpoint.hpp>

namespace millrace::detail {
namespace {

constexpr std::chrono::milliseconds kReadingsInterval{250};
constexpr std::chrono::milliseconds kLookForHalt{10};

/// A checkpoint's blocks are about 64 KB each.
constexpr int kMostBlocksOut = 64;

}  // namespace

class Follower::SentBlocks final : public BlockStore {
 public:
  explicit SentBlocks(Follower& follower) : follower_(follower) {}

  void put(Encoder& bytes, Block& block) override {
    follower_.await_room_for_block();
    Encoder message = follower_.network_.compose(Network::kControl);
    encode(message, Notice(StoreBlock{}));
    message.write(bytes.bytes());
    bytes.clear();
    const std::scoped_lock lock(mutex_);
    block.offset = sent_++;
    follower_.network_.send(0, std::move(message));
  }

  std::string_view get(const Block& /*block*/, std::string& /*buffer*/) const override {
    throw Error("a block that was sent to rank 0 cannot be read here.");
  }

 private:
  Follower& follower_;
  std::mutex mutex_;
  std::uint64_t sent_ = 0;
};

Follower::Follower(JobDriver& job, Network& network, const CountedPlan& counted, const Graph& graph)
    : job_(job),
      network_(network),
      counted_(counted),
      nodes_(graph.nodes.size()),
      subscriber_(network, Network::kControl, [this](Mail& mail) { receive(mail); }) {
  job.set_relay(this);
  if (job.settings().checkpoints.enabled()) job.directives().catalog = &catalog_.emplace(graph);
}

Ending Follower::follow(const Hooks& hooks) {
  std::optional<Ending> ending;
  while (!ending) {
    std::visit(
        Overloaded{[&](JobControl::Request request) { job_.request(request); }, [&](Cancel) { job_.cancel(); },
                   [&](const Failure& failure) { job_.fail(failure.as_error()); },
                   [&](const Launch& order) { launch(order, hooks); }, [&](Directives::Phase phase) { enter(phase); },
                   [&](const RaiseBarrier& barrier) { raise_barrier(barrier); }, [&](BlockStored) {},
                   [&](CompleteBarrier&& done) { job_.complete_barrier(std::move(done.safe)); },
                   [&](Ending&& last) { ending = std::move(last); }},
        next_command());
  }
  hooks.tear_down();
  network_.close();
  if (ending->failure) job_.replace_error(ending->failure->as_error());
  job_.report(ending->outcome);
  return *std::move(ending);
}

/// Commands wait for the following thread, so that none overtakes a launch.
void Follower::receive(Mail& mail) {
  Decoder in = mail.body();
  auto command = decode<Command>(in);
  const std::scoped_lock lock(mutex_);
  if (std::holds_alternative<BlockStored>(command)) {
    --blocks_out_;
  } else {
    commands_.push_back(std::move(command));
  }
  changed_.notify_all();
}

Command Follower::next_command() {
  while (true) {
    if (Clock::now() >= next_readings_) {
      notify(own_readings());
      next_readings_ = Clock::now() + kReadingsInterval;
    }
    std::unique_lock lock(mutex_);
    if (!changed_.wait_until(lock, next_readings_, [this] { return !commands_.empty(); })) continue;
    Command command = std::move(commands_.front());
    commands_.pop_front();
    return command;
  }
}

void Follower::launch(const Launch& launch, const Hooks& hooks) {
  hooks.tear_down();
  network_.set_deployment(launch.deployment);
  job_.forget_failure();
  job_.directives().takes_checkpoints = launch.takes_checkpoints;
  enter(Directives::Phase::opening);
  try {
    if (launch.resumption) recover(*launch.resumption);
    hooks.deploy();
  } catch (const std::exception& error) {
    job_.fail(std::make_exception_ptr(Error(network_.placement().error_prefix() + error.what())));
    job_.set_workers({}, 0);
  }
  job_.count(&Tally::opened);
  job_.count(&Tally::finished);
  job_.count(&Tally::left);
}

void Follower::recover(const Resumption& resumption) {
  FileSystem& files = *job_.settings().files;
  if (files.exists(resumption.path)) source_ = CheckpointFile::open_lazily(files, resumption.path);
  if (!source_ || source_->manifest().identity != resumption.identity)
    throw Error("{} is not the file that rank 0 has. Put the checkpoints in a folder that every rank shares.",
                resumption.path);
  job_.directives().recovery = &recovery_.emplace(*catalog_, source_->manifest(), *source_, resumption.choices);
}

/// Each phase begins when nobody is restoring.
void Follower::enter(Directives::Phase phase) {
  if (job_.directives().recovery != nullptr) job_.directives().recovery = nullptr;
  recovery_.reset();
  source_.reset();
  job_.set_phase(phase);
}

void Follower::raise_barrier(const RaiseBarrier& barrier) {
  const auto store = catalog_ ? std::make_shared<SentBlocks>(*this) : nullptr;
  job_.raise_barrier(barrier.checkpoint.number, std::make_shared<PendingCheckpoint>(store, nodes_, barrier));
  job_.count(&Tally::saved);
}

void Follower::await_room_for_block() {
  std::unique_lock lock(mutex_);
  while (blocks_out_ >= kMostBlocksOut && !job_.halted()) changed_.wait_for(lock, kLookForHalt);
  ++blocks_out_;
}

void Follower::hear(Event event) {
  if (event == Event::requested) notify(job_.requested());
  if (event == Event::cancelled) notify(Cancel{});
  if (event == Event::failed) notify(Failure::of(job_.error()));
}

void Follower::reached(Tally::Stage stage) try {
  if (stage == &Tally::opened) notify(Opened{});
  if (stage == &Tally::saved)
    notify(Saved{job_.directives().pending->finish(), job_.directives().pending->safety_by_node()});
  if (stage == &Tally::finished) notify(job_.outcome());
  if (stage == &Tally::left) notify(Ending::of(job_, own_readings()));
} catch (...) {
  job_.fail(std::current_exception());
}

Readings Follower::own_readings() const {
  Readings readings;
  for (const std::vector<Counters>& step : counted_.counters) {
    std::vector<Reading>& own = readings.emplace_back();
    for (std::size_t subtask = 0; subtask < step.size(); ++subtask) {
      if (network_.placement().is_here(subtask)) own.push_back(step[subtask].read());
    }
  }
  return readings;
}

}  // namespace millrace::detail
