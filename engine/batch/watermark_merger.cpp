#include <millrace/engine/batch/watermark_merger.hpp>

#include <algorithm>

namespace millrace::detail {

std::size_t WatermarkMerger::add_track() {
  tracks_.emplace_back();
  return tracks_.size() - 1;
}

void WatermarkMerger::raise(std::size_t track, Millis watermark, Row before, std::vector<Tick>& out) {
  Track& own = tracks_[track];
  // A turn's watermarks know nothing of earlier turns, so many of them are old news.
  const bool matters = own.state == State::idle || idle_ || (watermark > own.watermark && own.watermark <= merged_);
  own.watermark = std::max(own.watermark, watermark);
  own.state = State::active;
  if (matters) update(before, out);
}

void WatermarkMerger::make_idle(std::size_t track, Millis grace, Row before, std::vector<Tick>& out) {
  tracks_[track].grace = grace;
  tracks_[track].state = State::idle;
  // It may have fallen idle just after another woke. follow_clock() will tell.
  if (grace > 0 && has_woken_) is_in_grace_ = tracks_[track].is_in_grace = true;
  // Said again each time: a subtask that sees only some of the turns may have missed the input's waking.
  idle_ = false;
  update(before, out);
}

void WatermarkMerger::wake(std::size_t track, Row before, std::vector<Tick>& out) {
  // With one track, this may be a subtask that sees only some of the turns, and has missed the input's going idle.
  if (idle_ || tracks_.size() == 1) out.push_back({before, Tick::Kind::woke});
  if (tracks_.size() > 1 && !is_in_grace_) {
    for (Track& other : tracks_)
      other.is_in_grace = &other != &tracks_[track] && other.state == State::idle && other.grace > 0;
    has_woken_ = is_in_grace_ = true;
    grace_start_.reset();
  }
  raise(track, kStartOfTime, before, out);
}

std::optional<Millis> WatermarkMerger::follow_clock(Millis now, Row before, std::vector<Tick>& out) {
  const Millis start = grace_start_.value_or(now);
  grace_start_ = start;
  std::optional<Millis> next;
  for (Track& track : tracks_) {
    const Millis end = shifted(start, track.grace);
    track.is_in_grace = track.is_in_grace && now < end;
    if (track.is_in_grace) next = std::min(next.value_or(end), end);
  }
  is_in_grace_ = next.has_value();
  update(before, out);
  return next;
}

void WatermarkMerger::end(std::size_t track, Row before, std::vector<Tick>& out) {
  tracks_[track].state = State::ended;
  update(before, out);
}

void WatermarkMerger::repeat(Row before, std::vector<Tick>& out) const {
  if (merged_ != kStartOfTime) out.push_back({before, Tick::Kind::watermark, merged_});
  if (idle_) out.push_back(idle_tick(before));
}

Tick WatermarkMerger::idle_tick(Row before) const {
  return {before, Tick::Kind::idle, std::ranges::max(tracks_, {}, &Track::grace).grace};
}

void WatermarkMerger::update(Row before, std::vector<Tick>& out) {
  Millis least_active = kEndOfTime;
  Millis greatest_idle = kStartOfTime;
  bool any_active = false;
  for (const Track& track : tracks_) {
    if (track.counts()) least_active = std::min(least_active, track.watermark);
    if (track.state == State::idle) greatest_idle = std::max(greatest_idle, track.watermark);
    any_active = any_active || track.counts();
  }
  // What operators emit at the end of their input is still to come, so downstream must not go ahead without them.
  if (std::ranges::all_of(tracks_, [](const Track& track) { return track.state == State::ended; })) return;
  const Millis watermark = std::max(merged_, any_active ? least_active : greatest_idle);
  const bool announced = watermark > merged_ || (idle_ && any_active);
  if (announced) out.push_back({before, Tick::Kind::watermark, watermark});
  if (!any_active && (announced || !idle_)) out.push_back(idle_tick(before));
  merged_ = watermark;
  idle_ = !any_active;
}

void WatermarkMerger::merge(Batch& batch, std::size_t track) {
  scratch_.clear();
  const auto on_rows = [&](Row begin, Row end) {
    if (is_idle(track)) raise(track, kStartOfTime, begin, scratch_);
    if (batch.columns.own_watermarks.empty()) return;
    for (Millis& own : std::span(batch.columns.own_watermarks).subspan(begin, end - begin))
      own = std::max(own, watermark_of(track));
  };
  for_each_stretch(batch, on_rows, [&](const Tick& tick) {
    if (tick.kind == Tick::Kind::watermark) {
      raise(track, tick.value, tick.before, scratch_);
    } else if (tick.kind == Tick::Kind::idle) {
      make_idle(track, tick.value, tick.before, scratch_);
    } else if (tick.kind == Tick::Kind::woke) {
      wake(track, tick.before, scratch_);
    } else {
      scratch_.push_back(tick);
    }
  });
  batch.ticks.swap(scratch_);
}

}  // namespace millrace::detail
