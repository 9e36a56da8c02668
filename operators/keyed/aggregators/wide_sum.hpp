#pragma once

// An integer sum fails only if a result that it emits does not fit its type. What the total does between two results
// must not matter, since that depends on how the records were grouped on their way.

#include <millrace/engine/base/owned_bytes.hpp>
#include <millrace/engine/serialization/codec.hpp>
#include <millrace/operators/keyed/aggregators/built_in.hpp>

namespace millrace::detail {

/// What the results of an aggregation stand for.
enum class Extent : std::uint8_t { records_so_far, whole_input, window };

[[noreturn]] void throw_total_overflow(Extent extent, const std::string& key);

template <class V>
constexpr auto count_of(const V& value) {
  if constexpr (TimeSpan<V>) {
    return value.count();
  } else {
    return value;
  }
}

template <class V>
using CountOf = decltype(count_of(std::declval<V>()));

/// An integer, or a duration that is counted in one.
template <class V>
concept Wraps = Summable<V> && std::integral<CountOf<V>> && sizeof(V) < sizeof(__int128_t);

/// The state of a sum, whose total may have wrapped around.
template <class State>
struct Carried {
  friend std::size_t owned_bytes(const Carried& carried) { return heap_bytes(carried.wrapped); }

  State wrapped;

  /// The true total less the wrapped one. It is a multiple of a power of two, so a double holds it exactly, in half the
  /// room of a wide integer. Unlike a count of wraps, it stays right if an upgrade widens the field.
  double carry = 0;
};

/// It is saved as a variant, so that the usual state takes one byte more than the bare one.
template <class State>
struct Coding<Carried<State>, Form::opaque> {
  static Schema schema(Enclosing& enclosing) {
    return Coding<std::variant<State, std::pair<State, double>>>::schema(enclosing);
  }

  static void encode(Encoder& out, const Carried<State>& carried) {
    out.write_plain(carried.carry != 0);
    detail::encode(out, carried.wrapped);
    if (carried.carry != 0) out.write_plain(carried.carry);
  }

  static Carried<State> decode(Decoder& in) {
    const bool has_carry = in.read_count() > 0;
    return {detail::decode<State>(in), has_carry ? in.read_plain<double>() : 0};
  }
};

/// Lets the total of `Narrow`, a FieldAggregator or ValueAggregator that sums, leave its type's range and come back.
template <class Narrow>
struct WideSum : Narrow {
  using State = Carried<typename Narrow::State>;
  using Record = Narrow::Result;
  using Value = Selected<decltype(Narrow::field), Record>;
  using Count = CountOf<Value>;

  State start(Record& first) { return {Narrow::start(first)}; }

  void add(State& state, Record& record) {
    if (!Sum::apply(this->total_of(state.wrapped), this->field(record))) [[unlikely]]
      note_wrap(state);
  }

  void merge(State& state, State& later) { add_terms(state, exact_total(later)); }
  Count term(Record& record) { return count_of(this->field(record)); }
  void add_terms(State& state, __int128_t sum) { assign(state, exact_total(state) + sum); }

  template <class K, class S>
  void emit(const K& key, S&& state, auto& out) {
    if (state.carry == 0) [[likely]]
      return Narrow::emit(key, std::forward<S>(state).wrapped, out);
    State settled = std::forward<S>(state);
    assign(settled, exact_total(settled));
    if (settled.carry != 0) throw_total_overflow(extent, to_text(key));
    Narrow::emit(key, std::move(settled.wrapped), out);
  }

  void assign(State& state, __int128_t exact) {
    const auto wrapped = static_cast<Count>(exact);
    this->total_of(state.wrapped) = Value(wrapped);
    state.carry = exact == wrapped ? 0 : static_cast<double>(exact - wrapped);
  }

  Extent extent;

 private:
  __int128_t exact_total(State& state) {
    return (state.carry == 0 ? 0 : static_cast<__int128_t>(state.carry)) + count_of(this->total_of(state.wrapped));
  }

  /// A signed total that has passed its greatest value is negative.
  [[gnu::cold, gnu::noinline]] void note_wrap(State& state) {
    constexpr __int128_t kRange = __int128_t{1} << 8 * sizeof(Count);
    const bool went_up = std::is_unsigned_v<Count> || this->total_of(state.wrapped) < Value{};
    assign(state, exact_total(state) + (went_up ? kRange : -kRange));
  }
};

/// Whether an aggregator can emit a result and keep its state, which takes a copy if the state is the result.
template <class Aggregator, class State = Aggregator::State, class Result = Aggregator::Result>
concept EmitsAndKeeps = Copyable<State> || !(std::same_as<State, Result> || std::same_as<State, Carried<Result>>);

}  // namespace millrace::detail
