#include <millrace/operators/time/watermark_keeper.hpp>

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
  for_each_stretch(
      batch, [&](Row begin, Row end) { raise_over(batch, begin, end, proposals, lag); },
      [this](const Tick& tick) { on_tick(tick); });
  batch.ticks.swap(ticks_);
  report_alignment(false);
}

void WatermarkKeeper::raise_over(Batch& batch, Row begin, Row end, const Millis* proposals, Millis lag) {
  if (rules_.idle_timeout) silences_[track_] = {context_.processing_time()};
  if (merger_.is_idle(track_)) {
    merger_.raise(track_, kStartOfTime, begin, ticks_);
    if (rules_.idle_timeout && !by_partition_)
      context_.wake_at_processing_time(silences_.front().since + *rules_.idle_timeout);
  }
  if (rules_.from_source) return;
  Millis watermark = rules_.per_file ? file_watermark_ : merger_.watermark_of(track_);
  Millis* const own = context_.tracks_parts() ? batch.columns.own_watermarks.data() : nullptr;
  for (Row row = begin; row < end;) {
    const Row first = row;
    const Millis highest = shifted(watermark, lag);
    while (row < end && proposals[row] <= highest) ++row;
    if (own != nullptr) std::fill(own + first, own + std::min(row + 1, end), watermark);
    if (row == end) break;
    watermark = proposals[row++] - lag;
    if (!more_files_) merger_.raise(track_, watermark, row, ticks_);
  }
  file_watermark_ = watermark;
}

void WatermarkKeeper::on_tick(const Tick& tick) {
  using enum Tick::Kind;
  if (tick.kind == watermark && rules_.from_source && !by_partition_) {
    if (rules_.idle_timeout) silences_.front() = {context_.processing_time()};
    merger_.raise(0, tick.value, tick.before, ticks_);
  } else if (tick.kind == idle) {
    by_partition_ ? ticks_.push_back(tick) : merger_.make_idle(0, tick.before, ticks_);
  } else if (tick.kind == partition) {
    track_ = track_for(tick.value);
  } else if (tick.kind == partition_quiet) {
    note_quiet(track_for(tick.value), tick.before);
  } else if (tick.kind == partition_ended) {
    merger_.end(track_for(tick.value), tick.before, ticks_);
  } else if ((tick.kind == file || tick.kind == last_file) && rules_.per_file) {
    if (std::exchange(file_, tick.value) != tick.value) file_watermark_ = kStartOfTime;
    more_files_ = tick.kind == file;
  }
}

std::size_t WatermarkKeeper::track_for(Millis partition) {
  const auto track = static_cast<std::size_t>(partition);
  while (merger_.tracks() <= track) {
    merger_.add_track();
    silences_.push_back({context_.processing_time()});
  }
  return track;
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
  for (std::size_t track = 0; rules_.max_drift && track < merger_.tracks(); ++track) {
    const bool counts = !closing && !merger_.is_idle(track) && !merger_.has_ended(track);
    context_.report_alignment(by_partition_ ? static_cast<Millis>(track) : kWholeInput,
                              counts ? std::optional(merger_.watermark_of(track)) : std::nullopt, *rules_.max_drift);
  }
}

}  // namespace millrace::detail
