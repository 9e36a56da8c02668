#include <millrace/engine/exchange/gate.hpp>

#include <algorithm>
#include <functional>
#include <utility>

namespace millrace::detail {
namespace {

template <class EndOf>
End joint_end(std::size_t parts, EndOf end_of) {
  End joint = End::complete;
  for (std::size_t part = 0; part < parts; ++part) {
    const End end = end_of(part);
    if (end == End::open) return End::open;
    joint = std::max(joint, end);
  }
  return joint;
}

}  // namespace

Parcel* Lane::peek() {
  if (mid_turn_) return peek_channel();
  // Whichever producer was free took the next turn, and it is at the head of that one's channel.
  for (std::size_t tries = 0; tries < channels_.size(); ++tries, advance()) {
    Parcel* const parcel = peek_channel();
    if (parcel != nullptr && (!turns_ || parcel->turn == turns_->first)) return parcel;
  }
  return nullptr;
}

/// The current channel's next batch, having taken note of any barrier before it.
Parcel* Lane::peek_channel() {
  while (!is_paused(current_)) {
    Parcel* const parcel = channels_[current_]->peek();
    if (parcel == nullptr || !parcel->is_barrier) return parcel;
    // It goes back at once, as its producer may need the room to send the barriers that others wait for.
    channels_[current_]->give_back(*parcel);
    at_barrier_[current_] = true;
    ++barriers_;
  }
  return nullptr;
}

void Lane::give_back(Parcel& parcel) {
  mid_turn_ = turns_ && !parcel.ends_turn;
  channels_[current_]->give_back(parcel);
  if (mid_turn_) return;
  if (turns_) turns_->first += turns_->stride;
  advance();
}

End Lane::end() const {
  return joint_end(channels_.size(), [this](std::size_t channel) { return end_of_channel(channel); });
}

bool Lane::is_aligned() const {
  for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
    if (!at_barrier_[channel] && channels_[channel]->end() == End::open) return false;
  }
  return true;
}

void Lane::pass_barrier() {
  at_barrier_.assign(channels_.size(), false);
  barriers_ = 0;
}

double Lane::fill() const {
  double most = 0;
  for (const Inflow* channel : channels_) most = std::max(most, channel->fill());
  return most;
}

void Gate::add(Lane lane, bool timed) {
  first_tracks_.push_back(timed ? std::optional(watermarks_.tracks()) : std::nullopt);
  for (std::size_t track = 0; timed && track < lane.tracks(); ++track) watermarks_.add_track();
  channels_ += lane.channels();
  lanes_.push_back(std::move(lane));
}

Parcel* Gate::peek() {
  for (std::size_t tries = 0; tries < lanes_.size(); ++tries) {
    if (++current_ == lanes_.size()) current_ = 0;
    if (Parcel* parcel = lanes_[current_].peek()) return parcel;
  }
  return nullptr;
}

void Gate::merge_watermarks(Parcel& parcel) {
  if (const std::optional<std::size_t> first = first_tracks_[current_]) {
    watermarks_.merge(parcel.batch, *first + lanes_[current_].track_of_peeked());
  } else if (lanes_.size() > 1) {
    parcel.batch.ticks.clear();
  }
}

void Gate::note_ended_inputs(std::vector<Tick>& ticks) {
  if (watermarks_.tracks() < 2) return;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    for (std::size_t track = 0; first_tracks_[lane] && track < lanes_[lane].tracks(); ++track) {
      const std::size_t merged = *first_tracks_[lane] + track;
      if (!watermarks_.has_ended(merged) && lanes_[lane].end_of(track) == End::complete)
        watermarks_.end(merged, 0, ticks);
    }
  }
}

void Gate::give_back(Parcel& parcel) { lanes_[current_].give_back(parcel); }

bool Gate::pass_barrier() {
  if (std::ranges::none_of(lanes_, &Lane::has_barrier) || !std::ranges::all_of(lanes_, &Lane::is_aligned)) return false;
  std::ranges::for_each(lanes_, &Lane::pass_barrier);
  return true;
}

End Gate::end() const {
  return joint_end(lanes_.size(), [this](std::size_t lane) { return lanes_[lane].end(); });
}

double Gate::fill() const {
  double most = 0;
  for (const Lane& lane : lanes_) most = std::max(most, lane.fill());
  return most;
}

}  // namespace millrace::detail
