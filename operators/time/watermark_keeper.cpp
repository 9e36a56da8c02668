#include <millrace/operators/time/watermark_keeper.hpp>

#include <millrace/engine/base/text.hpp>
#include <millrace/engine/runtime/watermark_leaps.hpp>
#include <millrace/engine/vectors/kernels.hpp>
#include <millrace/operators/time/saved_time.hpp>

namespace millrace::detail {

Node event_time_node(const WatermarkRules& rules, bool has_own_generator) {
  return {.kind = "with_event_time",
          .width = Width::input,
          .on_malformed = OnMalformed::fail,
          .time = {.reads = true,
                   .handles_ticks = true,
                   .assigns = true,
                   .assigner = AssignerRole{.needs_whole_input = has_own_generator || rules.idle_timeout.has_value(),
                                            .wants_files = rules.per_file,
                                            .wants_source_watermarks = rules.from_source,
                                            .times_silences = rules.idle_timeout.has_value(),
                                            .aligns = rules.max_drift.has_value()}}};
}

WatermarkKeeper::WatermarkKeeper(OperatorContext& context, const WatermarkRules& rules)
    : context_(context), rules_(rules), by_partition_(context.event_time().tracks_splits() && !rules.per_file) {
  if (by_partition_) return;
  track_for(0);
  report_alignment(false);
  if (rules_.idle_timeout) look_again(silences_.front().since);
}

void WatermarkKeeper::stamp(Batch& batch, const Millis* proposals, Millis lag) {
  if (context_.event_time().tracks_splits()) batch.columns.own_watermarks.resize(batch.capacity());
  ticks_.clear();
  if (std::exchange(must_repeat_, false)) merger_.repeat(0, ticks_);
  for_each_stretch(
      batch, [&](Row begin, Row end) { raise_over(batch, begin, end, proposals, lag); },
      [this](const Tick& tick) { on_tick(tick); });
  // Only partitions have a grace period here, and their source reports on them often.
  if (merger_.is_in_grace()) merger_.follow_clock(context_.processing_time(), batch.size(), ticks_);
  batch.ticks.swap(ticks_);
  if (by_partition_) show_slowest_partition();
  report_alignment(false);
}

void WatermarkKeeper::show_slowest_partition() {
  const auto slowest = std::ranges::min_element(tracks_, {}, [this](const auto& entry) {
    const std::size_t track = entry.second;
    return std::pair(!merger_.holds_time_back(track), merger_.watermark_of(track));
  });
  if (slowest != tracks_.end()) context_.counters().slowest_partition.set(slowest->first);
}

void WatermarkKeeper::raise_over(Batch& batch, Row begin, Row end, const Millis* proposals, Millis lag) {
  note_activity(track_, begin);
  if (rules_.from_source) return;
  Millis watermark = rules_.per_file ? place_.file_watermark : merger_.watermark_of(track_);
  Millis* const own = context_.event_time().tracks_splits() ? batch.columns.own_watermarks.data() : nullptr;
  const auto first_above = kernels().first_above;
  // A leap is described only if a record is behind it, or the next batch's might be.
  Row leap = end;
  for (Row row = begin; row < end;) {
    const Row first = row;
    if (const Millis limit = shifted(watermark, lag); proposals[row] <= limit) {
      if (leap != end && batch.columns.timestamps[row] <= watermark) {
        note_leap(batch, leap, proposals[leap] - lag);
        leap = end;
      }
      row += static_cast<Row>(first_above({proposals + row, proposals + end}, limit));
    }
    if (own != nullptr) std::fill(own + first, own + std::min(row + 1, end), watermark);
    if (row == end) break;
    if (proposals[row] - lag > watermark + WatermarkLeaps::kLongestStep) leap = row;
    watermark = proposals[row++] - lag;
    if (!place_.more_files) merger_.raise(track_, watermark, row, ticks_);
  }
  if (leap != end) note_leap(batch, leap, proposals[leap] - lag);
  place_.file_watermark = watermark;
}

void WatermarkKeeper::note_leap(Batch& batch, Row row, Millis watermark) {
  context_.event_time().watermark_leaps().add(
      watermark, fmt::format("record {}, whose time is {}", excerpt(batch.type().describe(batch, row)),
                             to_text(to_timestamp(batch.columns.timestamps[row]))));
}

void WatermarkKeeper::on_tick(const Tick& tick) {
  using enum Tick::Kind;
  if (tick.kind == watermark && rules_.from_source && !by_partition_) {
    note_activity(0, tick.before);
    merger_.raise(0, tick.value, tick.before, ticks_);
  } else if (tick.kind == idle) {
    if (by_partition_) {
      ticks_.push_back(tick);
    } else {
      merger_.make_idle(0, tick.value, tick.before, ticks_);
    }
  } else if (tick.kind == partition) {
    track_ = track_for(place_.partition = tick.value);
    if (!unheard_of_.empty()) unheard_of_.erase(track_);
  } else if (tick.kind == resumed) {
    on_resumed(tick.before);
  } else if (tick.kind == partition_quiet) {
    note_quiet(track_for(tick.value), quiet_as_of_, tick.before);
  } else if (tick.kind == partition_busy) {
    note_activity(track_for(tick.value), tick.before);
  } else if (tick.kind == quiet_as_of) {
    quiet_as_of_ = tick.value;
  } else if (tick.kind == partition_ended) {
    merger_.end(track_for(tick.value), tick.before, ticks_);
  } else if ((tick.kind == file || tick.kind == last_file) && rules_.per_file) {
    if (std::exchange(place_.file, tick.value) != tick.value) place_.file_watermark = kStartOfTime;
    place_.more_files = tick.kind == file;
  }
}

/// By now the source has named all of this subtask's partitions.
void WatermarkKeeper::on_resumed(Row before) {
  for (const std::size_t track : std::exchange(unheard_of_, {})) merger_.end(track, before, ticks_);
  merger_.repeat(before, ticks_);
}

std::size_t WatermarkKeeper::track_for(Millis partition) {
  const auto [entry, is_new] = tracks_.try_emplace(partition, merger_.tracks());
  if (is_new) {
    merger_.add_track();
    silences_.push_back({context_.processing_time()});
  }
  return entry->second;
}

void WatermarkKeeper::save(Snapshot& snapshot) const {
  snapshot.put("place", place_, Section::Role::time);
  if (!by_partition_) return save_watermark(snapshot, merger_.watermark_of(0));
  std::map<Millis, Millis> watermarks;
  for (const auto& [partition, track] : tracks_) watermarks.emplace(partition, merger_.watermark_of(track));
  snapshot.put_made("partitions", std::move(watermarks), Section::Role::time);
}

void WatermarkKeeper::restore(const Restored& restored) {
  if (restored.resets_watermark()) return;
  must_repeat_ = true;
  const std::vector<Place> places = restored.all<Place>("place", Section::Role::time);
  if (places.size() == 1) place_ = places.front();
  if (!by_partition_) return merger_.raise(0, restore_input_watermark(restored, context_), 0, ticks_);
  // Any partition may now be this subtask's, so all hold time back until the source has named its own.
  const auto pieces = restored.all<std::map<Millis, Millis>>("partitions", Section::Role::time);
  for (const auto& watermarks : pieces) {
    for (const auto& [partition, watermark] : watermarks) unheard_of_.insert(track_for(partition));
  }
  for (const auto& watermarks : pieces) {
    for (const auto& [partition, watermark] : watermarks) merger_.raise(track_for(partition), watermark, 0, ticks_);
  }
  if (tracks_.contains(place_.partition)) track_ = track_for(place_.partition);
}

/// The track has input, or is not known to have none.
void WatermarkKeeper::note_activity(std::size_t track, Row before) {
  if (rules_.idle_timeout) silences_[track] = {context_.processing_time()};
  if (merger_.is_idle(track)) merger_.wake(track, before, ticks_);
}

void WatermarkKeeper::note_quiet(std::size_t track, Millis as_of, Row before) {
  if (!rules_.idle_timeout) return;
  Silence& silence = silences_[track];
  const Millis length = as_of - silence.since;
  if (length < *rules_.idle_timeout) return;
  if (!silence.watermark_then) silence.watermark_then = merger_.watermark_of(track);
  if (rules_.advances_when_idle && *silence.watermark_then != kStartOfTime)
    merger_.raise(track, shifted(*silence.watermark_then, length), before, ticks_);
  if (!merger_.is_idle(track)) merger_.make_idle(track, *rules_.idle_timeout, before, ticks_);
}

void WatermarkKeeper::on_wake() {
  if (!rules_.idle_timeout || by_partition_) return;
  const Millis now = context_.processing_time();
  ticks_.clear();
  // After the whole process has been paused, the source has yet to look at its input. A manual clock may leap at will.
  constexpr Millis kLongestDelay = 1000;
  const bool was_paused = !context_.settings().clock && now > shifted(next_look_, kLongestDelay);
  if (context_.event_time().input_is_quiet() && !was_paused) {
    note_quiet(0, now, 0);
  } else {
    note_activity(0, 0);
  }
  for (const Tick& tick : ticks_) context_.emit_tick(tick.kind, tick.value);
  report_alignment(false);
  look_again(now);
}

/// Looking several times within the timeout notices a source that is held up or in trouble, and so is not idle.
void WatermarkKeeper::look_again(Millis now) {
  constexpr Millis kShortestIdleInterval = 250;
  const Millis shortest = merger_.is_idle(0) && !rules_.advances_when_idle ? kShortestIdleInterval : 1;
  next_look_ = shifted(now, std::max(rules_.idle_timeout.value_or(0) / 4, shortest));
  context_.wake_at_processing_time(next_look_);
}

void WatermarkKeeper::close() { report_alignment(true); }

void WatermarkKeeper::report_alignment(bool closing) {
  if (!rules_.max_drift) return;
  for (const auto& [partition, track] : tracks_) {
    const bool counts = !closing && !merger_.is_idle(track) && !merger_.has_ended(track);
    context_.event_time().report_alignment(by_partition_ ? partition : kWholeInput,
                                           counts ? std::optional(merger_.watermark_of(track)) : std::nullopt,
                                           *rules_.max_drift);
  }
}

}  // namespace millrace::detail
