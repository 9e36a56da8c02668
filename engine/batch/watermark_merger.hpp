#pragma once

#include <millrace/engine/batch/batch.hpp>

#include <optional>
#include <vector>

namespace millrace::detail {

/// Turns the watermarks of several tracks into one. A track is anything that arrives in an order of its own.
///
/// The result is the least watermark of the tracks that are neither idle nor ended. If there are none, it is the
/// greatest of the idle ones. It never goes back, and the end of time is left to the end of the input.
///
/// Inputs that fall quiet together tend to wake together, and the first to be read would make the others' records late.
/// So when a track wakes, the others count even if idle, each for its grace period. Further wakings do not prolong
/// that, or a few sporadic tracks could keep a dead one counting for ever.
class WatermarkMerger {
 public:
  std::size_t add_track();
  std::size_t tracks() const { return tracks_.size(); }
  Millis watermark_of(std::size_t track) const { return tracks_[track].watermark; }
  bool is_idle(std::size_t track) const { return tracks_[track].state == State::idle; }
  bool has_ended(std::size_t track) const { return tracks_[track].state == State::ended; }
  bool holds_time_back(std::size_t track) const { return tracks_[track].counts(); }

  /// Each adds the ticks that follow from the news, if any, to `out`, before row `before`.
  void raise(std::size_t track, Millis watermark, Row before, std::vector<Tick>& out);
  void make_idle(std::size_t track, Millis grace, Row before, std::vector<Tick>& out);
  void wake(std::size_t track, Row before, std::vector<Tick>& out);
  void end(std::size_t track, Row before, std::vector<Tick>& out);

  /// While this is true, the owner calls follow_clock() after any news, and again at the time that it returns.
  bool is_in_grace() const { return is_in_grace_; }

  /// Ends the grace periods that are over, and returns when the next one will be. They run from the first call.
  std::optional<Millis> follow_clock(Millis now, Row before, std::vector<Tick>& out);

  /// Adds the ticks that say how things stand, for those who have not heard.
  void repeat(Row before, std::vector<Tick>& out) const;

  /// Replaces the ticks of a batch that arrived on `track` with merged ones, and notes each record's own watermark.
  void merge(Batch& batch, std::size_t track);

 private:
  enum class State : std::uint8_t { active, idle, ended };

  struct Track {
    bool counts() const { return state == State::active || (state == State::idle && is_in_grace); }

    Millis watermark = kStartOfTime;
    Millis grace = 0;
    State state = State::active;
    bool is_in_grace = false;
  };

  Tick idle_tick(Row before) const;
  void update(Row before, std::vector<Tick>& out);

  std::vector<Track> tracks_;
  Millis merged_ = kStartOfTime;
  bool idle_ = false;
  bool has_woken_ = false;
  bool is_in_grace_ = false;
  std::optional<Millis> grace_start_;
  std::vector<Tick> scratch_;
};

}  // namespace millrace::detail
