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

Parcel* InputEdge::peek() {
  if (mid_turn_) return peek_channel();
  // Whichever producer was free took the next turn, and it is at the head of that one's channel.
  for (std::size_t tries = 0; tries < channels_.size(); ++tries, advance()) {
    Parcel* const parcel = peek_channel();
    if (parcel != nullptr && (!turns_ || parcel->turn == turns_->first)) return parcel;
  }
  return nullptr;
}

/// The current channel's next batch, having taken note of any barrier before it.
Parcel* InputEdge::peek_channel() {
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

void InputEdge::give_back(Parcel& parcel) {
  mid_turn_ = turns_ && !parcel.ends_turn;
  channels_[current_]->give_back(parcel);
  if (mid_turn_) return;
  if (turns_) turns_->first += turns_->stride;
  advance();
}

End InputEdge::end() const {
  return joint_end(channels_.size(), [this](std::size_t channel) { return end_of_channel(channel); });
}

bool InputEdge::is_aligned() const {
  for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
    if (!at_barrier_[channel] && channels_[channel]->end() == End::open) return false;
  }
  return true;
}

void InputEdge::pass_barrier() {
  at_barrier_.assign(channels_.size(), false);
  barriers_ = 0;
}

double InputEdge::fill() const {
  double most = 0;
  for (const Inflow* channel : channels_) most = std::max(most, channel->fill());
  return most;
}

void Gate::add(InputEdge edge, bool timed) {
  first_tracks_.push_back(timed ? std::optional(watermarks_.tracks()) : std::nullopt);
  for (std::size_t track = 0; timed && track < edge.tracks(); ++track) watermarks_.add_track();
  channels_ += edge.channels();
  edges_.push_back(std::move(edge));
}

Parcel* Gate::peek() {
  for (std::size_t tries = 0; tries < edges_.size(); ++tries) {
    if (++current_ == edges_.size()) current_ = 0;
    if (Parcel* parcel = edges_[current_].peek()) {
      parcel->batch.input = edges_[current_].input;
      return parcel;
    }
  }
  return nullptr;
}

void Gate::merge_watermarks(Parcel& parcel) {
  if (const std::optional<std::size_t> first = first_tracks_[current_]) {
    watermarks_.merge(parcel.batch, *first + edges_[current_].track_of_peeked());
  } else if (edges_.size() > 1) {
    parcel.batch.ticks.clear();
  }
}

void Gate::note_ended_inputs(std::vector<Tick>& ticks) {
  if (watermarks_.tracks() < 2) return;
  for (std::size_t edge = 0; edge < edges_.size(); ++edge) {
    for (std::size_t track = 0; first_tracks_[edge] && track < edges_[edge].tracks(); ++track) {
      const std::size_t merged = *first_tracks_[edge] + track;
      if (!watermarks_.has_ended(merged) && edges_[edge].end_of(track) == End::complete)
        watermarks_.end(merged, 0, ticks);
    }
  }
}

void Gate::give_back(Parcel& parcel) { edges_[current_].give_back(parcel); }

bool Gate::pass_barrier() {
  if (std::ranges::none_of(edges_, &InputEdge::has_barrier) || !std::ranges::all_of(edges_, &InputEdge::is_aligned))
    return false;
  std::ranges::for_each(edges_, &InputEdge::pass_barrier);
  return true;
}

End Gate::end() const {
  return joint_end(edges_.size(), [this](std::size_t edge) { return edges_[edge].end(); });
}

double Gate::fill() const {
  double most = 0;
  for (const InputEdge& edge : edges_) most = std::max(most, edge.fill());
  return most;
}

}  // namespace millrace::detail
