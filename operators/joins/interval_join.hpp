#pragma once

#include <millrace/operators/basic/two_inputs.hpp>
#include <millrace/operators/joins/sides.hpp>
#include <millrace/operators/time/lateness.hpp>
#include <millrace/operators/time/timed_operator.hpp>

namespace millrace::detail {

/// A right record pairs with a left one if it is from `lower` to `upper` later, both included.
struct Interval {
  Millis lower = 0;
  Millis upper = 0;
};

/// Emits each pair as soon as its second record arrives. A record is kept until no partner can come.
template <class K, class Left, class Right, class KeyOf, Outer kOuter, class F>
class IntervalJoin final : public TimedOperator<IntervalJoin<K, Left, Right, KeyOf, kOuter, F>, K, Either<Left, Right>,
                                                KeyOf, Sides<Left, Right>> {
  using Base = TimedOperator<IntervalJoin, K, Either<Left, Right>, KeyOf, Sides<Left, Right>>;
  using Base::context_;
  using typename Base::Entry;
  friend Base;

 public:
  using Function = F;
  static constexpr const char* kSection = "sides";

  static StateSpec state_spec(const auto& /*given*/, const KeyOf& /*key_of*/, const auto& /*late*/, Interval interval) {
    return join_state<K, Left, Right>(fmt::format("from {} ms to {} ms", interval.lower, interval.upper));
  }

  template <class Make>
  IntervalJoin(OperatorContext& context, const Make& make, KeyOf key_of, LatePolicy<Either<Left, Right>> late,
               Interval interval)
      : Base(context, std::move(key_of), late.allowance),
        function_(make()),
        out_(context.outlet()),
        late_(std::move(late)),
        interval_(interval) {
    this->output_lag_ = late_.allowance + 1;
  }

  void open() override { open_function(function_, context_); }
  void close() override { close_function(function_); }

 private:
  void add(Entry& entry, Either<Left, Right>& record, Millis time, Millis watermark) {
    // As in Flink, a record that has the watermark's own time is not yet late here.
    if (this->allowance_.deadline(time) < watermark) [[unlikely]]
      return reject_late(late_, record, time, watermark, context_);
    auto& [left, right, booking] = entry.value;
    bool matched = false;
    const auto pair_up = [&](const Left& one, const Right& other, auto& partner) {
      matched = partner.matched = true;
      this->emit_as(entry, std::max(time, partner.time));
      emit_pair<kOuter>(function_, &one, &other, out_);
    };
    if (Left* const own = std::get_if<0>(&record)) {
      right.for_each_between(shifted(time, interval_.lower), shifted(time, interval_.upper),
                             [&](auto& partner) { pair_up(*own, partner.record, partner); });
      left.add(time, *own, matched);
      book_expiry(entry, left_expiry(time));
    } else {
      Right* const other = std::get_if<1>(&record);
      left.for_each_between(shifted(time, -interval_.upper), shifted(time, -interval_.lower),
                            [&](auto& partner) { pair_up(partner.record, *other, partner); });
      right.add(time, *other, matched);
      book_expiry(entry, right_expiry(time));
    }
  }

  Millis left_expiry(Millis time) const { return shifted(time, interval_.upper + late_.allowance + 1); }
  Millis right_expiry(Millis time) const { return shifted(time, -interval_.lower + late_.allowance + 1); }

  /// An inner join emits nothing when a record expires, so a busy key's records can wait a little, and go together.
  void book_expiry(Entry& entry, Millis expiry) {
    constexpr Millis kGrainMask = kOuter == Outer::none ? 15 : 0;
    this->book(entry, expiry | kGrainMask);
  }

  void on_due(Entry& entry, Millis time) {
    expire<kOuter != Outer::none>(entry, entry.value.left, time, &IntervalJoin::left_expiry, [this](const Left& lone) {
      emit_pair<kOuter, F, Left, Right>(function_, &lone, nullptr, out_);
    });
    expire<kOuter == Outer::full>(
        entry, entry.value.right, time, &IntervalJoin::right_expiry,
        [this](const Right& lone) { emit_pair<kOuter, F, Left, Right>(function_, nullptr, &lone, out_); });
  }

  /// A record with no partner has the time at which that became certain.
  template <bool kEmitsLone>
  void expire(Entry& entry, auto& side, Millis time, Millis (IntervalJoin::*expiry_of)(Millis) const, auto emit_lone) {
    std::size_t count = 0;
    for (const auto& item : side.head_past([&](const auto& each) { return (this->*expiry_of)(each.time) <= time; })) {
      const Millis expiry = (this->*expiry_of)(item.time);
      if (expiry > time) {
        book_expiry(entry, expiry);
        break;
      }
      ++count;
      if (item.matched) continue;
      context_.counters().unmatched.add(1);
      if constexpr (kEmitsLone) {
        this->emit_as(entry, std::max(item.time, expiry - this->output_lag_));
        emit_lone(item.record);
      }
    }
    side.drop_front(count);
  }

  F function_;
  Outlet& out_;
  LatePolicy<Either<Left, Right>> late_;
  Interval interval_;
};

}  // namespace millrace::detail
