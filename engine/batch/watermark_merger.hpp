#pragma once

#include <millrace/engine/batch/batch.hpp>

#include <vector>

namespace millrace::detail {

/// Turns the watermarks of several tracks into one. A track is anything that arrives in an order of its own.
///
/// The result is the least watermark of the tracks that are neither idle nor ended. If there are none, it is the
/// greatest of the idle ones. It never goes back, and the end of time is left to the end of the input.
class WatermarkMerger {
 public:
  std::size_t add_track();
  std::size_t tracks() const { return tracks_.size(); }
  Millis watermark_of(std::size_t track) const { return tracks_[track].watermark; }
  bool is_idle(std::size_t track) const { return tracks_[track].state == State::idle; }
  bool has_ended(std::size_t track) const { return tracks_[track].state == State::ended; }

  /// Each adds the ticks that follow from the news, if any, to `out`, before row `before`.
  void raise(std::size_t track, Millis watermark, Row before, std::vector<Tick>& out);
  void make_idle(std::size_t track, Row before, std::vector<Tick>& out);
  void end(std::size_t track, Row before, std::vector<Tick>& out);

  /// Adds the ticks that say how things stand, for those who have not heard.
  void repeat(Row before, std::vector<Tick>& out) const;

  /// Replaces the ticks of a batch that arrived on `track` with merged ones, and notes each record's own watermark.
  void merge(Batch& batch, std::size_t track);

 private:
  enum class State : std::uint8_t { active, idle, ended };

  struct Track {
    Millis watermark = kStartOfTime;
    State state = State::active;
  };

  void update(Row before, std::vector<Tick>& out);

  std::vector<Track> tracks_;
  Millis merged_ = kStartOfTime;
  bool idle_ = false;
  std::vector<Tick> scratch_;
};

}  // namespace millrace::detail
