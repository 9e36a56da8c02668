#pragma once

#include <millrace/operators/joins/sides.hpp>

namespace millrace::detail {

/// Pairs each left record with its key's latest right record that is no later. It waits until the watermark shows that
/// no other can come. Of the right records that the watermark has passed, it keeps the last few of each key.
///
/// While an input is in time order, its records wait in one queue for all keys. Merging the two queues then needs no
/// timer, and keeps one record for each key. Disorder, a full queue or a checkpoint files them under their keys.
template <class K, class Left, class Right, class KeyOf, Outer kOuter, class F>
class AsOfJoin final : public TimeJoinOperator<AsOfJoin<K, Left, Right, KeyOf, kOuter, F>, F, K, Left, Right, KeyOf> {
  using Base = TimeJoinOperator<AsOfJoin, F, K, Left, Right, KeyOf>;
  using Base::lateness_;
  using Base::store_;
  using typename Base::Ref;

 public:
  using Base::Base;

  static StateSpec state_spec(const auto&... /*arguments*/) { return {{Base::saved_entries()}}; }

  std::size_t state_bytes(std::size_t samples) const override {
    return Base::state_bytes(samples) + heap_bytes(queues_.first) + heap_bytes(queues_.second);
  }

  [[gnu::always_inline]] void on_record(Ref entry, auto& record, auto info) {
    if (lateness_.deadline(info.time) <= info.watermark) [[unlikely]]
      return lateness_.reject(record, info.input, info.time, info.watermark);
    auto& queue = std::get<info.input>(queues_);
    if (!queue.empty() && (info.time < queue.back().time || queue.size() == kLongestQueue)) [[unlikely]]
      file<info.input>(kEndOfTime);
    queue.emplace_back(info.time, entry.id, emplaced(record));
    ++entry->value.queued;
  }

  void on_watermark() {
    const Millis limit = lateness_.expired_by(this->watermark());
    if (store_.timers[TimeDomain::event].next_time().value_or(kEndOfTime) <= this->watermark()) {
      // Filed records are due too. The timers put all in order.
      file<0>(limit);
      return file<1>(limit);
    }
    const auto apply_rights = [this](Millis until) {
      take<1>(until, [](Ref entry, Queued<Right>& right) { supersede(entry->value.right, right); });
    };
    while (!queues_.first.empty() && queues_.first[0].time <= limit) {
      const Millis time = queues_.first[0].time;
      apply_rights(time);
      take<0>(time, [this](Ref entry, Queued<Left>& left) { emit_match(entry, left.time, left.record); });
    }
    apply_rights(limit);
  }

  void on_timer(Ref entry, Millis now, TimeDomain /*domain*/) {
    const Millis limit = lateness_.expired_by(now);
    const auto lefts = entry->value.left.head_past([limit](const auto& left) { return left.time <= limit; });
    std::size_t done = 0;
    for (; done < lefts.size() && lefts[done].time <= limit; ++done)
      emit_match(entry, lefts[done].time, lefts[done].record);
    if (done < lefts.size()) this->set_timer(entry, lateness_.deadline(lefts[done].time));
    entry->value.left.drop_front(done);
    version_at(entry->value.right, limit);
    schedule_clearing(entry);
  }

  void save_entries(Snapshot& snapshot) {
    file<0>(kEndOfTime);
    file<1>(kEndOfTime);
    Base::save_entries(snapshot);
  }

 private:
  static constexpr std::size_t kLongestQueue = 1 << 16;

  template <class T>
  struct Queued {
    friend std::size_t owned_bytes(const Queued& queued) { return heap_bytes(queued.record); }

    Millis time;
    KeyId key;
    T record;
  };

  /// Takes an input's records up to that time off its queue, and calls `visit(entry, queued)` for each.
  template <std::size_t kInput>
  [[gnu::always_inline]] void take(Millis until, auto visit) {
    auto& queue = std::get<kInput>(queues_);
    std::size_t count = 0;
    for (const std::span all = queue.items(); count < all.size() && all[count].time <= until; ++count) {
      auto& queued = all[count];
      const Ref entry = store_.change(queued.key);
      --entry->value.queued;
      visit(entry, queued);
    }
    queue.drop_front(count);
  }

  template <std::size_t kInput>
  [[gnu::noinline]] void file(Millis until) {
    take<kInput>(until, [this](Ref entry, auto& queued) {
      if constexpr (kInput == 0) {
        entry->value.left.add(queued.time, queued.record);
        this->set_timer(entry, lateness_.deadline(queued.time));
      } else {
        entry->value.right.add(queued.time, queued.record);
        schedule_clearing(entry);
      }
    });
  }

  /// Adds a right record, when no earlier left one can still come.
  static void supersede(Timeline<Right>& versions, Queued<Right>& right) {
    if (versions.size() != 1 || versions.head(1)[0].time > right.time) [[unlikely]] {
      versions.add(right.time, right.record);
      version_at(versions, right.time);
      return;
    }
    versions[0].time = right.time;
    versions[0].record = std::move(right.record);
  }

  /// The latest right record that is no later than `time`, or null. Those before it are dropped.
  [[gnu::always_inline]] static const Right* version_at(Timeline<Right>& versions, Millis time) {
    std::span<TimedRecord<Right>> head = versions.head(2);
    for (; head.size() > 1 && head[1].time <= time; head = versions.head(2)) versions.drop_front(1);
    return !head.empty() && head[0].time <= time ? &head[0].record : nullptr;
  }

  [[gnu::always_inline]] void emit_match(Ref entry, Millis time, const Left& left) {
    const Right* const right = version_at(entry->value.right, time);
    if (right == nullptr) [[unlikely]] {
      this->context_.counters().unmatched.add(1);
      store_.release(entry.id);
      if (kOuter == Outer::none) return;
    }
    this->emit_as(entry, time);
    emit_pair<kOuter, F, Left, Right>(this->function_, &left, right, this->out_);
  }

  /// A filed right record emits nothing, and only lets older ones go. So those can wait until several go together.
  void schedule_clearing(Ref entry) {
    constexpr std::size_t kTogether = 8;
    const auto rights = entry->value.right.head(kTogether + 1);
    if (rights.size() > kTogether) this->set_timer(entry, lateness_.deadline(rights[kTogether].time) | 15);
  }

  std::pair<Fifo<Queued<Left>, kLongestQueue>, Fifo<Queued<Right>, kLongestQueue>> queues_;
};

}  // namespace millrace::detail
