#include <millrace/operators/time/watermark_keeper.hpp>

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
                   .follows_one_input = true,
                   .needs_whole_input = has_own_generator || rules.idle_timeout.has_value(),
                   .wants_files = rules.per_file,
                   .wants_source_watermarks = rules.from_source,
                   .times_silences = rules.idle_timeout.has_value(),
                   .aligns = rules.max_drift.has_value()}};
}

WatermarkKeeper::WatermarkKeeper(OperatorContext& context, const WatermarkRules& rules)
    : context_(context), rules_(rules), by_partition_(context.tracks_parts() && !rules.per_file) {
  if (by_partition_) return;
  track_for(0);
  report_alignment(false);
  if (rules_.idle_timeout) context_.wake_at_processing_time(silences_.front().since + *rules_.idle_timeout);
}

void WatermarkKeeper::stamp(Batch& batch, const Millis* proposals, Millis lag) {
  if (context_.tracks_parts()) batch.columns.own_watermarks.resize(batch.capacity());
  ticks_.clear();
  if (std::exchange(must_repeat_, false)) merger_.repeat(0, ticks_);
  for_each_stretch(
      batch, [&](Row begin, Row end) { raise_over(batch, begin, end, proposals, lag); },
      [this](const Tick& tick) { on_tick(tick); });
  batch.ticks.swap(ticks_);
  if (by_partition_) show_slowest_partition();
  report_alignment(false);
}

void WatermarkKeeper::show_slowest_partition() {
  const auto slowest = std::ranges::min_element(tracks_, {}, [this](const auto& entry) {
    const std::size_t track = entry.second;
    return std::pair(merger_.is_idle(track) || merger_.has_ended(track), merger_.watermark_of(track));
  });
  if (slowest != tracks_.end()) context_.counters().slowest_partition.set(slowest->first);
}

void WatermarkKeeper::raise_over(Batch& batch, Row begin, Row end, const Millis* proposals, Millis lag) {
  if (rules_.idle_timeout) silences_[track_] = {context_.processing_time()};
  if (merger_.is_idle(track_)) {
    merger_.raise(track_, kStartOfTime, begin, ticks_);
    if (rules_.idle_timeout && !by_partition_)
      context_.wake_at_processing_time(silences_.front().since + *rules_.idle_timeout);
  }
  if (rules_.from_source) return;
  Millis watermark = rules_.per_file ? place_.file_watermark : merger_.watermark_of(track_);
  Millis* const own = context_.tracks_parts() ? batch.columns.own_watermarks.data() : nullptr;
  const auto first_above = kernels().first_above;
  for (Row row = begin; row < end;) {
    const Row first = row;
    if (const Millis limit = shifted(watermark, lag); proposals[row] <= limit)
      row += static_cast<Row>(first_above({proposals + row, proposals + end}, limit));
    if (own != nullptr) std::fill(own + first, own + std::min(row + 1, end), watermark);
    if (row == end) break;
    watermark = proposals[row++] - lag;
    if (!place_.more_files) merger_.raise(track_, watermark, row, ticks_);
  }
  place_.file_watermark = watermark;
}

void WatermarkKeeper::on_tick(const Tick& tick) {
  using enum Tick::Kind;
  if (tick.kind == watermark && rules_.from_source && !by_partition_) {
    if (rules_.idle_timeout) silences_.front() = {context_.processing_time()};
    merger_.raise(0, tick.value, tick.before, ticks_);
  } else if (tick.kind == idle) {
    by_partition_ ? ticks_.push_back(tick) : merger_.make_idle(0, tick.before, ticks_);
  } else if (tick.kind == partition) {
    track_ = track_for(place_.partition = tick.value);
    if (!unheard_of_.empty()) unheard_of_.erase(track_);
  } else if (tick.kind == resumed) {
    on_resumed(tick.before);
  } else if (tick.kind == partition_quiet) {
    note_quiet(track_for(tick.value), tick.before);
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

void WatermarkKeeper::note_quiet(std::size_t track, Row before) {
  if (!rules_.idle_timeout) return;
  Silence& silence = silences_[track];
  const Millis length = context_.processing_time() - silence.since;
  if (length < *rules_.idle_timeout) return;
  if (!silence.watermark_then) silence.watermark_then = merger_.watermark_of(track);
  if (rules_.advances_when_idle && *silence.watermark_then != kStartOfTime)
    merger_.raise(track, shifted(*silence.watermark_then, length), before, ticks_);
  if (!merger_.is_idle(track)) merger_.make_idle(track, before, ticks_);
}

void WatermarkKeeper::on_wake() {
  if (!rules_.idle_timeout || by_partition_) return;
  const Millis now = context_.processing_time();
  ticks_.clear();
  if (context_.input_is_quiet()) {
    note_quiet(0, 0);
  } else if (!merger_.is_idle(0)) {
    silences_.front() = {now};
  }
  for (const Tick& tick : ticks_) context_.emit_tick(tick.kind, tick.value);
  report_alignment(false);
  // Looking several times within the timeout notices a source that is held up, and so is not idle.
  if (!merger_.is_idle(0) || rules_.advances_when_idle)
    context_.wake_at_processing_time(now + std::max<Millis>(*rules_.idle_timeout / 4, 1));
}

void WatermarkKeeper::close() { report_alignment(true); }

void WatermarkKeeper::report_alignment(bool closing) {
  if (!rules_.max_drift) return;
  for (const auto& [partition, track] : tracks_) {
    const bool counts = !closing && !merger_.is_idle(track) && !merger_.has_ended(track);
    context_.report_alignment(by_partition_ ? partition : kWholeInput,
                              counts ? std::optional(merger_.watermark_of(track)) : std::nullopt, *rules_.max_drift);
  }
}

}  // namespace millrace::detail
