#pragma once

#include <millrace/operators/basic/two_inputs.hpp>
#include <millrace/operators/keyed/aggregators/gatherer.hpp>
#include <millrace/operators/windows/results.hpp>

#include <span>

namespace millrace::detail {

/// An aggregator that keeps each side's records.
template <class Left, class Right>
struct CoGatherer {
  using State = std::pair<Gathered<Left>, Gathered<Right>>;
  using Result = std::pair<std::span<const Left>, std::span<const Right>>;

  State start(Either<Left, Right>& first) {
    State sides;
    add(sides, first);
    return sides;
  }

  void add(State& sides, Either<Left, Right>& record) {
    if (Left* const left = std::get_if<0>(&record)) return sides.first.add(*left, spare_lefts);
    sides.second.add(*std::get_if<1>(&record), spare_rights);
  }

  void merge(State& sides, State& later) {
    sides.first.splice(later.first);
    sides.second.splice(later.second);
  }

  void emit(const auto& /*key*/, const State& sides, auto& out) {
    out.template emit<Result>(sides.first.records(), sides.second.records());
  }

  void emit(const auto& key, State&& sides, auto& out) {
    emit(key, sides, out);
    sides.first.recycle(spare_lefts);
    sides.second.recycle(spare_rights);
  }

  SpareVectors<Left> spare_lefts{};
  SpareVectors<Right> spare_rights{};
};

/// A window function over both sides. With `kPairs` it emits `function(left, right)` for each pair, and otherwise calls
/// `function(key, lefts, rights, context)`.
template <bool kPairs, class F>
struct OnBothSides {
  void open(RuntimeContext& context) { open_function(function, context); }
  void close() { close_function(function); }

  void operator()(const auto& key, const auto& sides, auto& context) {
    const auto& [lefts, rights] = sides;
    if (!context.is_update() && (lefts.empty() || rights.empty()))
      context.counters().unmatched.add(lefts.size() + rights.size());
    if constexpr (kPairs) {
      for (const auto& left : lefts) {
        for (const auto& right : rights) context.emit(function(left, right));
      }
    } else {
      function(key, lefts, rights, context);
    }
  }

  F function;
};

}  // namespace millrace::detail
