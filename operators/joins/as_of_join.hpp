#pragma once

#include <millrace/operators/basic/two_inputs.hpp>
#include <millrace/operators/joins/sides.hpp>
#include <millrace/operators/time/lateness.hpp>
#include <millrace/operators/time/timed_operator.hpp>

namespace millrace::detail {

/// Pairs each left record with its key's latest right record that is no later. It waits until the watermark shows that
/// no other can come. Of the right records that the watermark has passed, it keeps the last few of each key.
template <class K, class Left, class Right, class KeyOf, Outer kOuter, class F>
class AsOfJoin final : public TimedOperator<AsOfJoin<K, Left, Right, KeyOf, kOuter, F>, K, Either<Left, Right>, KeyOf,
                                            Sides<Left, Right>> {
  using Base = TimedOperator<AsOfJoin, K, Either<Left, Right>, KeyOf, Sides<Left, Right>>;
  using Base::context_;
  using typename Base::Entry;
  friend Base;

 public:
  using Function = F;
  static constexpr const char* kSection = "sides";

  static StateSpec state_spec(const auto&... /*arguments*/) { return join_state<K, Left, Right>(""); }

  template <class Make>
  AsOfJoin(OperatorContext& context, const Make& make, KeyOf key_of, LatePolicy<Either<Left, Right>> late)
      : Base(context, std::move(key_of), late.allowance),
        function_(make()),
        out_(context.outlet()),
        late_(std::move(late)) {
    this->output_lag_ = late_.allowance;
  }

  void open() override { open_function(function_, context_); }
  void close() override { close_function(function_); }

 private:
  Millis due_time(Millis time) const { return this->allowance_.deadline(time); }

  void add(Entry& entry, Either<Left, Right>& record, Millis time, Millis watermark) {
    if (due_time(time) <= watermark) [[unlikely]]
      return reject_late(late_, record, time, watermark, context_);
    if (Left* const left = std::get_if<0>(&record)) {
      entry.value.left.add(time, *left);
      this->book(entry, due_time(time));
    } else {
      entry.value.right.add(time, *std::get_if<1>(&record));
      book_clearing(entry);
    }
  }

  void on_due(Entry& entry, Millis now) {
    auto& [left, right, booking] = entry.value;
    const Millis time = this->allowance_.expired_by(now);
    const auto is_due = [time](const auto& item) { return item.time <= time; };
    const auto lefts = left.head_past(is_due);
    const auto rights = right.head_past(is_due);
    std::size_t done = 0;
    std::size_t versions = 0;  // The right records that are no later than the left one in hand.
    const auto pass_versions = [&](Millis until) {
      while (versions < rights.size() && rights[versions].time <= until) ++versions;
    };
    for (; done < lefts.size() && is_due(lefts[done]); ++done) {
      pass_versions(lefts[done].time);
      if (versions == 0) context_.counters().unmatched.add(1);
      if (versions == 0 && kOuter == Outer::none) continue;
      this->emit_as(entry, lefts[done].time);
      emit_pair<kOuter, F, Left, Right>(function_, &lefts[done].record,
                                        versions == 0 ? nullptr : &rights[versions - 1].record, out_);
    }
    pass_versions(time);
    if (done < lefts.size()) this->book(entry, due_time(lefts[done].time));
    left.drop_front(done);
    right.drop_front(std::max<std::size_t>(versions, 1) - 1);
    book_clearing(entry);
  }

  /// A right record emits nothing, and only lets older ones go. So those can wait until several go together.
  void book_clearing(Entry& entry) {
    constexpr std::size_t kTogether = 8;
    const auto rights = entry.value.right.head(kTogether + 1);
    if (rights.size() > kTogether) this->book(entry, due_time(rights[kTogether].time) | 15);
  }

  F function_;
  Outlet& out_;
  LatePolicy<Either<Left, Right>> late_;
};

}  // namespace millrace::detail
