#include <millrace/engine/runtime/gate.hpp>

#include <algorithm>
#include <functional>
#include <utility>

namespace millrace::detail {
namespace {

template <class Parts, class EndOf>
End joint_end(const Parts& parts, EndOf end_of) {
  End joint = End::complete;
  for (const auto& part : parts) {
    const End end = std::invoke(end_of, part);
    if (end == End::open) return End::open;
    joint = std::max(joint, end);
  }
  return joint;
}

}  // namespace

Parcel* Lane::peek() {
  if (mid_turn_) return channels_[current_]->peek();
  // Whichever producer was free took the next turn, and it is at the head of that one's channel.
  for (std::size_t tries = 0; tries < channels_.size(); ++tries, advance()) {
    Parcel* parcel = channels_[current_]->peek();
    if (parcel != nullptr && (!turns_ || parcel->receipt || parcel->turn == turns_->first)) return parcel;
  }
  return nullptr;
}

void Lane::give_back(Parcel& parcel) {
  if (std::exchange(parcel.receipt, nullptr)) return channels_[current_]->give_back(parcel);
  mid_turn_ = turns_ && !parcel.ends_turn;
  channels_[current_]->give_back(parcel);
  if (mid_turn_) return;
  if (turns_) turns_->first += turns_->stride;
  advance();
}

End Lane::end() const { return joint_end(channels_, &Channel::end); }

void Gate::add(Lane lane) {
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

void Gate::give_back(Parcel& parcel) { lanes_[current_].give_back(parcel); }

End Gate::end() const { return joint_end(lanes_, &Lane::end); }

}  // namespace millrace::detail
