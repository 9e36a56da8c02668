#pragma once

// What the interval join and the as-of join have in common: each side's records by time, and how pairs are emitted.

#include <millrace/operators/keyed/keyed_operator.hpp>
#include <millrace/operators/state/sorted_list.hpp>
#include <millrace/operators/time/lateness.hpp>

namespace millrace::detail {

/// Which records are emitted though they have no partner.
enum class Outer : std::uint8_t { none, left, full };

template <class T>
struct TimedRecord {
  friend std::size_t owned_bytes(const TimedRecord& item) { return heap_bytes(item.record); }

  Millis time;
  T record;
  bool matched;

  MILLRACE_SAVED_FIELDS(TimedRecord, time, record, matched)
};

template <class T>
using RecordsByTime = SortedList<TimedRecord<T>, &TimedRecord<T>::time>;

/// One key's records from one input.
template <class T>
struct Timeline : RecordsByTime<T> {
  /// Moves from the record.
  void add(Millis time, T& record, bool matched = false) { this->emplace(time, emplaced(record), matched); }
};

/// Checkpoints hold it as a record with one field.
template <class T>
struct Coding<Timeline<T>, Form::opaque> : Coding<RecordsByTime<T>> {
  static Schema schema(Enclosing& enclosing) {
    return schema_of_record(typeid(Timeline<T>), {{"items_", Coding<RecordsByTime<T>>::schema}}, nullptr, enclosing);
  }
  static Timeline<T> decode(Decoder& in) { return {detail::decode<RecordsByTime<T>>(in)}; }
};

template <class Left, class Right>
struct Sides {
  bool empty() const { return left.empty() && right.empty() && queued == 0; }
  friend std::size_t owned_bytes(const Sides& sides) { return heap_bytes(sides.left) + heap_bytes(sides.right); }

  Timeline<Left> left;
  Timeline<Right> right;
  std::size_t queued = 0;  ///< How many more records wait in the queues of an AsOfJoin.

  MILLRACE_SAVED_FIELDS(Sides, left, right)
};

/// The base of both joins. `Derived` keeps each key's Sides, and has on_record() and on_timer().
template <class Derived, class F, class K, class Left, class Right, class KeyOf>
class TimeJoinOperator : public KeyedOperator<Derived, F, K, Sides<Left, Right>, TwoInputs<Left, Right>, KeyOf> {
  using Base = KeyedOperator<Derived, F, K, Sides<Left, Right>, TwoInputs<Left, Right>, KeyOf>;

 public:
  static constexpr const char* kSection = "sides";

  TimeJoinOperator(OperatorContext& context, const auto& make, KeyOf key_of, LatePolicy late)
      : Base(context, make, std::move(key_of)), lateness_(context, std::move(late)) {
    this->output_lag_ = lateness_.policy.allowance;
  }

  void save_entries(Snapshot& snapshot) {
    lateness_.save(snapshot);
    Base::save_entries(snapshot);
  }

  /// If the allowance has changed, so have the deadlines. Each key is then called as soon as can be.
  void restore_entries(const Restored& restored) {
    Base::restore_entries(restored);
    if (!lateness_.restore(restored, this->watermark())) return;
    this->store_.for_each([this](Base::Ref entry) { this->set_timer(entry, shifted(this->watermark(), 1)); });
  }

 protected:
  Lateness lateness_;
};

/// A side that may be missing reaches the join function as a std::optional.
template <bool kMayBeMissing, class T>
using JoinArgument = std::conditional_t<kMayBeMissing, std::optional<T>, T>;

template <class F, Outer kOuter, class Left, class Right>
using JoinResult = std::invoke_result_t<F&, const JoinArgument<kOuter == Outer::full, Left>&,
                                        const JoinArgument<kOuter != Outer::none, Right>&>;

template <bool kMayBeMissing, class T>
decltype(auto) join_argument(const T* record) {
  if constexpr (kMayBeMissing) {
    return record != nullptr ? std::optional<T>(*record) : std::nullopt;
  } else {
    return *record;
  }
}

/// One of the two may be null, if the join is outer on the other's side.
template <Outer kOuter, class F, class Left, class Right>
void emit_pair(F& function, const Left* left, const Right* right, Outlet& out) {
  out.emit<Owned<JoinResult<F, kOuter, Left, Right>>>(
      function(join_argument<kOuter == Outer::full>(left), join_argument<kOuter != Outer::none>(right)));
}

}  // namespace millrace::detail
