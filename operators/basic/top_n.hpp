#pragma once

#include <millrace/operators/basic/field.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/keyed/aggregators/built_in.hpp>

#include <algorithm>
#include <vector>

namespace millrace::detail {

/// Orders records by their contents, as far as those can be compared.
template <class T>
bool precedes(const T& left, const T& right) {
  if constexpr (HasFields<T>) {
    bool decided = false;
    bool less = false;
    for_each_field<T>([&](auto index) {
      if (decided) return;
      less = precedes(read_field<index>(left), read_field<index>(right));
      decided = less || precedes(read_field<index>(right), read_field<index>(left));
    });
    return less;
  } else if constexpr (Optional<T> || SmartPointer<T>) {
    return right && (!left || precedes(*left, *right));
  } else if constexpr (Variant<T>) {
    if (left.index() != right.index()) return left.index() < right.index();
    return boost::mp11::mp_with_index<std::variant_size_v<T>>(
        left.index(), [&](auto index) { return precedes(std::get<index>(left), std::get<index>(right)); });
  } else if constexpr (Container<T>) {
    return std::lexicographical_compare(left.begin(), left.end(), right.begin(), right.end(),
                                        precedes<typename T::value_type>);
  } else if constexpr (Ordered<T>) {
    return ranks_below(left, right);
  } else {
    return false;
  }
}

/// An aggregator that keeps the `limit` records with the largest rank, and emits them best first. Ties go by the
/// records' contents, so that arrival order does not matter.
template <class T, class RankOf>
struct BestRecords {
  using State = std::vector<T>;  // A heap, with the worst at the front.
  using Result = T;

  State start(T& first) {
    State heap;
    heap.push_back(std::move(first));
    return heap;
  }

  void add(State& heap, T& record) {
    if (heap.size() == limit) {
      if (!better()(record, heap.front())) return;
      std::pop_heap(heap.begin(), heap.end(), better());
      heap.pop_back();
    }
    heap.push_back(std::move(record));
    std::push_heap(heap.begin(), heap.end(), better());
  }

  void merge(State& heap, State& later) {
    for (T& record : later) add(heap, record);
  }

  void emit(const auto& /*key*/, State heap, auto& out) {
    std::sort_heap(heap.begin(), heap.end(), better());
    for (T& record : heap) out.template emit<T>(std::move(record));
  }

  auto better() {
    return [this](const T& left, const T& right) {
      if (Max::beats(rank_of(right), rank_of(left))) return false;
      return Max::beats(rank_of(left), rank_of(right)) || precedes(left, right);
    };
  }

  RankOf rank_of;
  std::size_t limit;
};

inline void check_top_n(std::size_t count) {
  if (count == 0) throw Error("top_n(0) would emit nothing. Ask for one record or more.");
}

/// Emits the best records, best first, when the input ends.
template <class T, class RankOf>
class TopN final : public Operator {
 public:
  using Function = RankOf;

  template <class Make>
  TopN(OperatorContext& context, const Make& make, std::size_t limit) : context_(context), best_{make(), limit} {}

  void process(Batch& batch) override {
    T* const records = batch.storage<T>();
    context_.cursor().for_each(batch.size(), [&](std::size_t row) { best_.add(heap_, records[row]); });
  }

  void finish() override { best_.emit(0, std::exchange(heap_, {}), context_.outlet()); }

  static StateSpec state_spec(const RankOf& rank_of, std::size_t limit) {
    return {{{"best", schema_of<std::vector<T>>}},
            {{"count", std::to_string(limit)}, {"field", fields_chosen_by<T>(rank_of)}}};
  }
  void save(Snapshot& snapshot) override { snapshot.put("best", heap_); }
  void restore(const Restored& restored) override {
    restored.inherit<std::vector<T>>("best", [this](std::vector<T>&& best) { best_.merge(heap_, best); });
  }

 private:
  OperatorContext& context_;
  BestRecords<T, RankOf> best_;
  std::vector<T> heap_;
};

}  // namespace millrace::detail
