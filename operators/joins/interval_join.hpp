#pragma once

#include <millrace/operators/joins/sides.hpp>

namespace millrace::detail {

/// A right record pairs with a left one if it is from `lower` to `upper` later, both included.
struct Interval {
  Millis lower = 0;
  Millis upper = 0;
};

/// Emits each pair as soon as its second record arrives. A record is kept until no partner can come.
template <class K, class Left, class Right, class KeyOf, Outer kOuter, class F>
class IntervalJoin final
    : public TimeJoinOperator<IntervalJoin<K, Left, Right, KeyOf, kOuter, F>, F, K, Left, Right, KeyOf> {
  using Base = TimeJoinOperator<IntervalJoin, F, K, Left, Right, KeyOf>;
  using Base::function_;
  using Base::out_;
  using typename Base::Ref;

 public:
  IntervalJoin(OperatorContext& context, const auto& make, KeyOf key_of, LatePolicy late, Interval interval)
      : Base(context, make, std::move(key_of), std::move(late)), interval_(interval) {
    this->output_lag_ += 1;
  }

  static StateSpec state_spec(const auto& /*given*/, const KeyOf& /*key_of*/, const auto& /*late*/, Interval interval) {
    return {{Base::saved_entries()}, {{"reach", fmt::format("from {} ms to {} ms", interval.lower, interval.upper)}}};
  }

  void on_record(Ref entry, auto& record, auto info) {
    const Millis time = info.time;
    // As in Flink, a record that has the watermark's own time is not yet late here.
    if (this->lateness_.deadline(time) < info.watermark) [[unlikely]]
      return this->lateness_.reject(record, info.input, time, info.watermark);
    auto& left = entry->value.left;
    auto& right = entry->value.right;
    bool matched = false;
    const auto pair_up = [&](const Left& one, const Right& other, auto& partner) {
      matched = partner.matched = true;
      this->emit_as(entry, std::max(time, partner.time));
      emit_pair<kOuter>(function_, &one, &other, out_);
    };
    if constexpr (info.input == 0) {
      right.for_each_between(shifted(time, interval_.lower), shifted(time, interval_.upper),
                             [&](auto& partner) { pair_up(record, partner.record, partner); });
      left.add(time, record, matched);
      schedule_expiry(entry, left_expiry(time));
    } else {
      left.for_each_between(shifted(time, -interval_.upper), shifted(time, -interval_.lower),
                            [&](auto& partner) { pair_up(partner.record, record, partner); });
      right.add(time, record, matched);
      schedule_expiry(entry, right_expiry(time));
    }
  }

  void on_timer(Ref entry, Millis time, TimeDomain /*domain*/) {
    expire<kOuter != Outer::none>(entry, entry->value.left, time, &IntervalJoin::left_expiry, [this](const Left& lone) {
      emit_pair<kOuter, F, Left, Right>(function_, &lone, nullptr, out_);
    });
    expire<kOuter == Outer::full>(
        entry, entry->value.right, time, &IntervalJoin::right_expiry,
        [this](const Right& lone) { emit_pair<kOuter, F, Left, Right>(function_, nullptr, &lone, out_); });
  }

 private:
  Millis left_expiry(Millis time) const { return shifted(time, interval_.upper + this->output_lag_); }
  Millis right_expiry(Millis time) const { return shifted(time, -interval_.lower + this->output_lag_); }

  /// An inner join emits nothing when a record expires, so a busy key's records can wait a little, and go together.
  void schedule_expiry(Ref entry, Millis expiry) {
    constexpr Millis kGrainMask = kOuter == Outer::none ? 15 : 0;
    this->set_timer(entry, expiry | kGrainMask);
  }

  /// A record with no partner has the time at which that became certain.
  template <bool kEmitsLone>
  void expire(Ref entry, auto& side, Millis time, Millis (IntervalJoin::*expiry_of)(Millis) const, auto emit_lone) {
    std::size_t count = 0;
    for (const auto& item : side.head_past([&](const auto& each) { return (this->*expiry_of)(each.time) <= time; })) {
      const Millis expiry = (this->*expiry_of)(item.time);
      if (expiry > time) {
        schedule_expiry(entry, expiry);
        break;
      }
      ++count;
      if (item.matched) continue;
      this->context_.counters().unmatched.add(1);
      if constexpr (kEmitsLone) {
        this->emit_as(entry, std::max(item.time, expiry - this->output_lag_));
        emit_lone(item.record);
      }
    }
    side.drop_front(count);
  }

  Interval interval_;
};

}  // namespace millrace::detail
