#pragma once

#include <millrace/operators/keyed/aggregators/gatherer.hpp>
#include <millrace/operators/windows/results.hpp>

#include <span>

namespace millrace::detail {

/// An aggregator of two inputs, which keeps each one's records.
template <class Left, class Right>
struct CoGatherer {
  using State = std::pair<Gathered<Left>, Gathered<Right>>;
  using Result = std::pair<std::span<const Left>, std::span<const Right>>;

  template <std::size_t kInput>
  [[gnu::always_inline]] void add(State& sides, auto& record) {
    std::get<kInput>(sides).add(record, std::get<kInput>(spares));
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
    sides.first.recycle(spares.first);
    sides.second.recycle(spares.second);
  }

  std::pair<SpareVectors<Left>, SpareVectors<Right>> spares{};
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
