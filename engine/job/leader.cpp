#include <millrace/engine/job/leader.hpp>

#include <millrace/engine/base/overloaded.hpp>

namespace millrace::detail {

Leader::Leader(JobDriver& job, Network& network, const CountedPlan& counted)
    : job_(job), network_(network), counted_(counted), remote_(counted.read()) {
  job.set_relay(this);
  subscriber_.emplace(network, Network::kControl, [this](Mail& mail) { receive(mail); });
}

void Leader::launch(const std::optional<Resumption>& resumption) {
  command(Launch{network_.deployment(), resumption, job_.directives().takes_checkpoints});
  // The launch makes them forget a failure that this rank's subtasks have had already.
  if (const std::exception_ptr error = job_.error()) command(Failure::of(error));
}

void Leader::forget_deployment() {
  network_.set_deployment(network_.deployment() + 1);
  const std::scoped_lock lock(mutex_);
  pending_ = nullptr;
}

void Leader::conclude(const CheckpointMetrics& checkpoints) {
  Ending ending = Ending::of(job_, read());
  ending.checkpoints = checkpoints;
  command(ending);
  network_.close();
}

Readings Leader::read() const {
  Readings readings = counted_.read();
  const std::scoped_lock lock(mutex_);
  for (std::size_t step = 0; step < readings.size(); ++step) {
    for (std::size_t subtask = 0; subtask < readings[step].size(); ++subtask) {
      if (!network_.placement().is_here(subtask)) readings[step][subtask] = remote_[step][subtask];
    }
  }
  return readings;
}

void Leader::hear(Event event) {
  switch (event) {
    case Event::requested:
      return command(job_.requested());
    case Event::cancelled:
      return command(Cancel{});
    case Event::failed:
      return command(Failure::of(job_.error()));
    case Event::phase_changed:
      return command(job_.directives().phase.load());
    case Event::barrier_completed:
      return command(CompleteBarrier{job_.directives().safe});
    case Event::barrier_raised:
      break;
  }
  const std::scoped_lock lock(mutex_);
  pending_ = job_.directives().pending;
  stored_.clear();
  command(pending_->purpose());
}

void Leader::receive(Mail& mail) {
  Decoder in = mail.body();
  auto notice = decode<Notice>(in);
  const bool is_about_job =
      std::holds_alternative<JobControl::Request>(notice) || std::holds_alternative<Cancel>(notice);
  if (!is_about_job && !network_.is_current(mail)) return;
  std::visit(
      Overloaded{[&](JobControl::Request request) { job_.request(request); }, [&](Cancel) { job_.cancel(); },
                 [&](const Failure& failure) { job_.fail(failure.as_error()); },
                 [&](Opened) { job_.count(&Tally::opened); }, [&](StoreBlock) { store_block(mail.from, in.rest()); },
                 [&](Saved& saved) { add_saved(mail.from, std::move(saved)); },
                 [&](Readings& readings) { note_readings(mail.from, std::move(readings)); },
                 [&](const Outcome& outcome) {
                   job_.report({outcome.end});
                   job_.count(&Tally::finished);
                 },
                 [&](Ending& ending) {
                   note_readings(mail.from, std::move(ending.readings));
                   if (ending.failure) job_.fail(ending.failure->as_error());
                   job_.report(ending.outcome);
                   job_.count(&Tally::left);
                 }},
      notice);
}

void Leader::store_block(int rank, std::string_view bytes) try {
  network_.send(rank, Network::kControl, Command(BlockStored{}));
  const std::scoped_lock lock(mutex_);
  Encoder block;
  block.write(bytes);
  pending_->store().put(block, stored_[rank].emplace_back());
} catch (const Error& error) {
  std::throw_with_nested(Error("cannot take a checkpoint: {}", error.what()));
}

void Leader::add_saved(int rank, Saved saved) {
  if (job_.halted()) return;  // Some of its blocks may not have been stored.
  std::unique_lock lock(mutex_);
  for (std::size_t node = 0; node < saved.operators.size(); ++node) {
    SavedOperator& each = saved.operators[node];
    pending_->note_safety(node, saved.safety[node]);
    for (Section& section : each.sections) {
      for (Block& block : section.blocks) {
        const Block& place = stored_[rank].at(block.offset);
        block = {place.offset, place.size, place.checksum, block.values, block.first, block.end};
      }
      pending_->add(node, std::move(section));
    }
    for (std::uint32_t subtask = 0; subtask < each.subtasks; ++subtask)
      pending_->count_subtask(node, subtask < each.ended_subtasks);
  }
  lock.unlock();
  job_.count(&Tally::saved);
}

void Leader::note_readings(int rank, Readings readings) {
  const std::scoped_lock lock(mutex_);
  const auto ranks = static_cast<std::size_t>(network_.placement().ranks);
  for (std::size_t step = 0; step < readings.size(); ++step) {
    for (std::size_t own = 0; own < readings[step].size(); ++own)
      remote_[step].at(own * ranks + static_cast<std::size_t>(rank)) = std::move(readings[step][own]);
  }
}

}  // namespace millrace::detail
