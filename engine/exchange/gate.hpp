#pragma once

#include <millrace/engine/batch/watermark_merger.hpp>
#include <millrace/engine/exchange/channel.hpp>

#include <optional>
#include <vector>

namespace millrace::detail {

/// The channels of one edge that lead to one subtask.
class InputEdge {
 public:
  /// The turns that this subtask is sent: `first`, `first + stride`, and so on.
  struct Turns {
    Turn first = 0;
    Turn stride = 1;
  };

  /// With `turns`, parcels are read in turn order. Without, in each channel's order.
  ///
  /// If it `pauses_at_barriers`, a channel that has delivered one is not read again until pass_barrier(). A checkpoint
  /// that stores state needs that. One that does not must not let an input which is blocked stop the others.
  InputEdge(std::vector<Inflow*> channels, std::optional<Turns> turns, bool pauses_at_barriers, std::uint8_t input)
      : input(input),
        channels_(std::move(channels)),
        at_barrier_(channels_.size()),
        pauses_at_barriers_(pauses_at_barriers),
        turns_(turns) {}

  Parcel* peek();
  void give_back(Parcel& parcel);
  End end() const;

  /// Whether some channel has delivered a barrier.
  bool has_barrier() const { return barriers_ > 0; }

  /// Whether every channel has done that, or has ended.
  bool is_aligned() const;
  void pass_barrier();

  std::size_t channels() const { return channels_.size(); }
  double fill() const;

  /// The orders in which records arrive here: that of the turns, or else each channel's.
  std::size_t tracks() const { return turns_ ? 1 : channels_.size(); }
  std::size_t track_of_peeked() const { return turns_ ? 0 : current_; }
  End end_of(std::size_t track) const { return turns_ ? end() : end_of_channel(track); }

  const std::uint8_t input;  ///< See Edge::input.

 private:
  Parcel* peek_channel();
  bool is_paused(std::size_t channel) const { return pauses_at_barriers_ && at_barrier_[channel]; }
  End end_of_channel(std::size_t channel) const { return is_paused(channel) ? End::open : channels_[channel]->end(); }
  void advance() { current_ = current_ + 1 == channels_.size() ? 0 : current_ + 1; }

  std::vector<Inflow*> channels_;
  std::vector<bool> at_barrier_;
  bool pauses_at_barriers_;
  std::size_t barriers_ = 0;
  std::optional<Turns> turns_;
  std::size_t current_ = 0;
  bool mid_turn_ = false;
};

/// A subtask's input. It never waits for one edge while another has data, which is why no graph can deadlock.
class Gate {
 public:
  /// An edge that is not `timed` does not hold time back.
  void add(InputEdge edge, bool timed);

  /// The next parcel that may be read, if it has arrived.
  Parcel* peek();

  /// Makes the ticks of the parcel that peek() gave those of the whole input.
  void merge_watermarks(Parcel& parcel);

  /// Adds the ticks that follow from inputs having ended while others go on.
  void note_ended_inputs(std::vector<Tick>& ticks);

  WatermarkMerger& watermarks() { return watermarks_; }

  /// Returns the parcel that peek() gave.
  void give_back(Parcel& parcel);

  /// Returns whether a barrier has come on every channel that is open, and if so lets them go on.
  bool pass_barrier();

  /// Open until every channel is closed and empty.
  End end() const;

  std::size_t channels() const { return channels_; }

  /// That of the fullest channel. Any thread may call it.
  double fill() const;

 private:
  std::vector<InputEdge> edges_;
  std::vector<std::optional<std::size_t>> first_tracks_;  // For each edge that is timed.
  WatermarkMerger watermarks_;
  std::size_t current_ = 0;
  std::size_t channels_ = 0;
};

}  // namespace millrace::detail
