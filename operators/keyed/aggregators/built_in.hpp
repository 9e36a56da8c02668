#pragma once

// sum, min, max, min_by and max_by.

#include <millrace/engine/runtime/outlet.hpp>
#include <millrace/operators/basic/field.hpp>

#include <cmath>
#include <concepts>

namespace millrace {

/// Which record min_by and max_by keep when two have the same value.
enum class OnTie : std::uint8_t { keep_first, keep_last };

namespace detail {

template <class V>
concept Summable = (std::is_arithmetic_v<V> && !std::same_as<V, bool>) || TimeSpan<V>;

template <class V>
concept HasLess = requires(const V& value) {
  { value < value } -> std::convertible_to<bool>;
};

/// std::variant claims to have `<` whatever its alternatives are.
template <class V>
using IsVariant = std::bool_constant<Variant<V>>;

template <class V>
concept Ordered = !std::is_pointer_v<V> && !std::is_array_v<V> && HasLess<V> && !(any_part<IsVariant, V>());

/// `<`, but with Java's total order of floating-point numbers: -0.0 is below 0.0, and NaN above everything.
template <class V>
bool ranks_below(const V& left, const V& right) {
  if constexpr (std::floating_point<V>) {
    if (left < right) return true;
    if (left == right) return std::signbit(left) && !std::signbit(right);
    return std::isnan(right) && !std::isnan(left);
  } else if constexpr (Optional<V>) {
    return right && (!left || ranks_below(*left, *right));
  } else {
    return left < right;
  }
}

/// Each rule's `apply(total, next)` updates the total, and returns false if that overflowed.
struct Sum {
  static constexpr const char* kName = "sum";

  template <class V>
  static constexpr bool kAccepts = Summable<V>;

  template <class V>
  static bool apply(V& total, const V& next) {
    if constexpr (TimeSpan<V>) {
      auto count = total.count();
      const bool fits = apply(count, next.count());
      total = V(count);
      return fits;
    } else if constexpr (std::integral<V>) {
      return !__builtin_add_overflow(total, next, &total);
    } else {
      total += next;
      return true;
    }
  }
};

template <bool kLargest>
struct Extreme {
  static constexpr const char* kName = kLargest ? "max" : "min";
  static constexpr const char* kNameBy = kLargest ? "max_by" : "min_by";

  template <class V>
  static constexpr bool kAccepts = Ordered<V>;

  /// A missing value loses to any other, for min as for max.
  template <class V>
  static bool beats(const V& challenger, const V& holder) {
    if constexpr (Optional<V>) {
      return challenger && (!holder || beats(*challenger, *holder));
    } else {
      return kLargest ? ranks_below(holder, challenger) : ranks_below(challenger, holder);
    }
  }

  template <class V>
  static bool apply(V& best, const V& next) {
    if (beats(next, best)) best = next;
    return true;
  }
};

using Min = Extreme<false>;
using Max = Extreme<true>;

[[noreturn]] void throw_sum_overflow(const std::string& record);

template <class Rule, class V, class T>
[[gnu::always_inline]] inline void apply_rule(V& total, const V& next, const T& record) {
  if constexpr (std::same_as<Rule, Sum>) {
    if (!Rule::apply(total, next)) [[unlikely]]
      throw_sum_overflow(to_text(record));
  } else {
    Rule::apply(total, next);
  }
}

/// The order of a floating-point sum changes its result.
template <class Rule, class V>
concept IgnoresOrder = !std::same_as<Rule, Sum> || std::integral<V>;

/// Applies `Rule` to one field. The others keep the values of the first record.
template <class T, class Field, class Rule>
struct FieldAggregator {
  using State = T;
  using Result = T;
  static constexpr bool kIgnoresGrouping = IgnoresOrder<Rule, Selected<Field, T>>;

  State start(T& first) { return std::move(first); }
  void add(State& state, T& record) { apply_rule<Rule>(field(state), field(record), record); }
  void merge(State& state, State& later) { add(state, later); }
  auto& total_of(State& state) { return field(state); }

  void roll(State& state, T& record) {
    // Both copies are made from a local. Reading all of `state` right after writing one field would stall.
    T result = state;
    apply_rule<Rule>(field(result), field(record), record);
    record = result;
    state = result;
  }

  template <class K, class S>
  void emit(const K& /*key*/, S&& state, auto& out) {
    out.template emit<T>(std::forward<S>(state));
  }

  Field field;
};

/// A record such as `(word, count)`: a string that is the key, and the one field to aggregate. A
/// MILLRACE_RECORD is kept whole, so that it can gain fields between checkpoints.
template <class T, class KeyOf, class Field>
concept KeyAndValue =
    kSelectsOneField<KeyOf> && kSelectsOneField<Field> && (Tuple<T> || (PlainStruct<T> && !Record<T>)) &&
    field_count<T>() == 2 &&
    (std::same_as<Selected<KeyOf, T>, std::string> || std::same_as<Selected<KeyOf, T>, CompactString>) &&
    !Text<Selected<Field, T>>;

/// FieldAggregator for a KeyAndValue record. The table has the key already, so no string is stored twice or copied.
template <class T, class Field, class Rule>
struct ValueAggregator {
  using State = Selected<Field, T>;
  using Result = T;
  static constexpr bool kIgnoresGrouping = IgnoresOrder<Rule, State>;

  State start(T& first) { return field(first); }
  void add(State& total, T& record) { apply_rule<Rule>(total, field(record), record); }
  void merge(State& total, State& later) { apply_rule<Rule>(total, later, later); }
  static State& total_of(State& total) { return total; }

  void roll(State& total, T& record) {
    add(total, record);
    field(record) = total;
  }

  void emit(const auto& key, const State& total, auto& out) {
    if constexpr (Text<FieldType<T, 0>>) {
      out.template emit<T>(key, total);
    } else {
      out.template emit<T>(total, key);
    }
  }

  Field field;
};

/// Keeps the whole record whose field is the best by `Rule`.
template <class T, class Field, class Rule>
struct BestRecord {
  using State = T;
  using Result = T;
  static constexpr bool kIgnoresGrouping = true;

  State start(T& first) { return std::move(first); }

  void add(State& best, T& record) {
    if (!wins(record, best)) return;
    if constexpr (Copyable<T>) {
      // A small copy reuses the state's memory. A move would have this thread free what another allocated.
      if (heap_bytes(record) < 1024) return copy_over(best, std::as_const(record));
    }
    best = std::move(record);
  }

  void merge(State& best, State& later) { add(best, later); }

  void roll(State& best, T& record) {
    if (wins(record, best)) {
      best = record;
    } else {
      record = best;
    }
  }

  template <class K, class S>
  void emit(const K& /*key*/, S&& best, auto& out) {
    out.template emit<T>(std::forward<S>(best));
  }

  bool wins(const T& record, const T& best) {
    return on_tie == OnTie::keep_first ? Rule::beats(field(record), field(best))
                                       : !Rule::beats(field(best), field(record));
  }

  Field field;
  OnTie on_tie;
};

}  // namespace detail
}  // namespace millrace
