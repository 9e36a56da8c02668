#pragma once

#include <millrace/api/data_stream.hpp>
#include <millrace/api/rank.hpp>
#include <millrace/operators/keyed/aggregators/accumulator.hpp>
#include <millrace/operators/keyed/aggregators/built_in.hpp>
#include <millrace/operators/keyed/aggregators/reducer.hpp>
#include <millrace/operators/keyed/aggregators/wide_sum.hpp>

namespace millrace::detail {

/// The aggregations of a keyed stream or its windows. `Scope` decides which records make a result, and when it appears.
///
/// A field is chosen by position (`sum<1>()`), by member (`sum(&Sale::price)`) or by name (`sum("price")`), and is the
/// record itself if none is given. Each aggregation keeps one record or value for each key or window.
template <class Scope, class K, class T, class KeyOf>
class Aggregations {
 public:
  /// Folds the records with `function(so_far, next)`, in arrival order. The first record makes no call.
  template <class Given>
  auto reduce(Given function) const {
    using F = FunctionOf<Given>;
    static_assert(Reduces<F, T>,
                  "reduce(function) needs a function that takes two of the stream's records and returns one.");
    if constexpr (Reduces<F, T> && check_function<Given>()) {
      return apply<Reducer<T, F>>("reduce", std::move(function));
    } else {
      return Mistake{};
    }
  }

  /// Folds the records into an accumulator of another type. `function` has `create_accumulator()`,
  /// `add(record, accumulator&)` and `get_result(accumulator)`.
  template <class Given>
  auto aggregate(Given function) const {
    using F = FunctionOf<Given>;
    static_assert(Accumulates<F, T>,
                  "aggregate(function) needs an object with create_accumulator(), add(record, accumulator&) and "
                  "get_result(accumulator).");
    if constexpr (Accumulates<F, T> && check_function<Given>()) {
      return apply<Accumulator<T, F>>("aggregate", std::move(function));
    } else {
      return Mistake{};
    }
  }

  /// Emits `std::tuple<Key, std::int64_t>`: the key and its number of records. Where there is no key, or the result
  /// has it already, as after with_bounds(), it is the number alone.
  auto count() const {
    using Count = Counter<K, T, Scope::kCountsWithKey>;
    return apply<Count>("count", Count{});
  }

  /// Adds up one field. The others keep the first record's values. An integer result that overflows fails the job.
  template <std::size_t kField>
  auto sum() const {
    return on_position<OneField<Sum>, kField>({});
  }
  template <class Field = WholeRecord>
  auto sum(Field field = {}) const {
    return on_field(OneField<Sum>{}, field);
  }

  /// The least value of one field. The others keep the first record's values: `(a,5,x)`, `(a,1,y)` gives `(a,1,x)`,
  /// where min_by gives `(a,1,y)`.
  template <std::size_t kField>
  auto min() const {
    return on_position<OneField<Min>, kField>({});
  }
  template <class Field = WholeRecord>
  auto min(Field field = {}) const {
    return on_field(OneField<Min>{}, field);
  }

  /// The greatest value of one field. The others keep the first record's values: `(a,1,x)`, `(a,5,y)` gives `(a,5,x)`,
  /// where max_by gives `(a,5,y)`.
  template <std::size_t kField>
  auto max() const {
    return on_position<OneField<Max>, kField>({});
  }
  template <class Field = WholeRecord>
  auto max(Field field = {}) const {
    return on_field(OneField<Max>{}, field);
  }

  /// The whole record with the least field, the earliest on a tie: `(a,5,x)`, `(a,1,y)` gives `(a,1,y)`, where min
  /// gives `(a,1,x)`.
  template <std::size_t kField>
  auto min_by(OnTie on_tie = OnTie::keep_first) const {
    return on_position<Best<Min>, kField>({on_tie});
  }
  template <class Field>
  auto min_by(Field field, OnTie on_tie = OnTie::keep_first) const {
    return on_field(Best<Min>{on_tie}, field);
  }

  /// The whole record with the greatest field, the earliest on a tie: `(a,1,x)`, `(a,5,y)` gives `(a,5,y)`, where max
  /// gives `(a,5,x)`.
  template <std::size_t kField>
  auto max_by(OnTie on_tie = OnTie::keep_first) const {
    return on_position<Best<Max>, kField>({on_tie});
  }
  template <class Field>
  auto max_by(Field field, OnTie on_tie = OnTie::keep_first) const {
    return on_field(Best<Max>{on_tie}, field);
  }

 protected:
  /// For windows and until_end(): emits each one's `count` records with the largest field, one by one, largest first.
  /// Ties go as in DataStream::top_n. It keeps that many records for each.
  template <std::size_t kField>
  auto top_n(std::size_t count) const {
    return top_n(count, FieldAt<kField>{});
  }

  /// `rank` is a member pointer, a field's name or a function of the record.
  template <class Rank>
  auto top_n(std::size_t count, Rank rank) const {
    static_assert(Copyable<T>, "top_n on windows or keys needs records that can be copied.");
    check_top_n(count);
    return with_rank<typename Scope::template StreamOf<T>, T>(std::move(rank), [&](auto rank_of) {
      using Aggregator = BestRecords<T, decltype(rank_of)>;
      return apply<Aggregator>("top_n", Aggregator{std::move(rank_of), count});
    });
  }

  template <class Aggregator, class Given>
  auto apply(const char* kind, Given given) const {
    static_assert(
        !HoldsView<typename Aggregator::State>,
        "A record that is kept in state cannot hold a string_view or a span; use std::string or std::vector.");
    return static_cast<const Scope&>(*this).template run<Aggregator>(kind, std::move(given));
  }

 private:
  template <class RuleType>
  struct OneField {
    using Rule = RuleType;
    static constexpr const char* kName = Rule::kName;

    template <class Field>
    auto aggregator(Field field) const {
      if constexpr (KeyAndValue<T, KeyOf, Field>) {
        return ValueAggregator<T, Field, Rule>{field};
      } else {
        return FieldAggregator<T, Field, Rule>{field};
      }
    }
  };

  template <class RuleType>
  struct Best {
    using Rule = RuleType;
    static constexpr const char* kName = Rule::kNameBy;

    template <class Field>
    auto aggregator(Field field) const {
      return BestRecord<T, Field, Rule>{field, on_tie};
    }

    OnTie on_tie;
  };

  template <class BuiltIn, std::size_t kField>
  auto on_position(BuiltIn built_in) const {
    if constexpr (check_position<T, kField>()) {
      return on_selected(built_in, FieldAt<kField>{});
    } else {
      return Mistake{};
    }
  }

  template <class BuiltIn, class Field>
  auto on_field(BuiltIn built_in, Field field) const {
    if constexpr (Text<Field>) {
      return on_name(built_in, field);
    } else if constexpr (std::same_as<Field, WholeRecord>) {
      return on_selected(built_in, field);
    } else if constexpr (std::is_member_object_pointer_v<Field> && std::invocable<Field, T&>) {
      return on_selected(built_in, MemberField<Field>{field});
    } else {
      static_assert(false,
                    "Choose a field of the stream's record by position, as in sum<1>(), by member, as in "
                    "sum(&Sale::price), or by name, as in sum(\"price\").");
      return Mistake{};
    }
  }

  template <class BuiltIn>
  auto on_name(BuiltIn built_in, std::string_view name) const {
    if constexpr (check_named_fields<T>()) {
      using Result = Scope::template StreamOf<T>;
      return with_field<Result, T>(name, [&](auto field) -> Result {
        if constexpr (BuiltIn::Rule::template kAccepts<Selected<decltype(field), T>>)
          return on_selected(built_in, field);
        throw Error("{0}(\"{1}\"): field \"{1}\" is not of a type that {0} works on. Choose another.", BuiltIn::kName,
                    name);
      });
    } else {
      return Mistake{};
    }
  }

  template <class BuiltIn, class Field>
  auto on_selected(BuiltIn built_in, Field field) const {
    constexpr bool kFits = BuiltIn::Rule::template kAccepts<Selected<Field, T>>;
    static_assert(kFits,
                  "sum needs a field that is a number or a duration, and min, max, min_by and max_by one whose values "
                  "compare with <.");
    if constexpr (std::same_as<BuiltIn, OneField<Sum>> && Wraps<Selected<Field, T>> &&
                  Scope::kExtent != Extent::records_so_far) {
      using Aggregator = WideSum<decltype(built_in.aggregator(field))>;
      return apply<Aggregator>(BuiltIn::kName, Aggregator{built_in.aggregator(field), Scope::kExtent});
    } else if constexpr (kFits) {
      return apply<decltype(built_in.aggregator(field))>(BuiltIn::kName, built_in.aggregator(field));
    } else {
      return Mistake{};
    }
  }
};

}  // namespace millrace::detail
