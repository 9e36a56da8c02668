#pragma once

#include <millrace/operators/aggregators/built_in.hpp>
#include <millrace/operators/function.hpp>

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
      less = precedes(field<index>(left), field<index>(right));
      decided = less || precedes(field<index>(right), field<index>(left));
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

/// The `limit` records with the largest rank. Ties go by the records' contents, so that arrival order does not matter.
template <class T, class RankOf>
class Ranking {
 public:
  Ranking(RankOf rank_of, std::size_t limit) : rank_of_(std::move(rank_of)), limit_(limit) {}

  void add(T& record) {
    if (heap_.size() == limit_) {
      if (!better()(record, heap_.front())) return;
      std::pop_heap(heap_.begin(), heap_.end(), better());
      heap_.pop_back();
    }
    heap_.push_back(std::move(record));
    std::push_heap(heap_.begin(), heap_.end(), better());
  }

  /// Best first.
  std::vector<T> take() {
    std::sort_heap(heap_.begin(), heap_.end(), better());
    return std::exchange(heap_, {});
  }

 private:
  auto better() {
    return [this](const T& left, const T& right) {
      if (Max::beats(rank_of_(right), rank_of_(left))) return false;
      return Max::beats(rank_of_(left), rank_of_(right)) || precedes(left, right);
    };
  }

  RankOf rank_of_;
  std::size_t limit_;
  std::vector<T> heap_;  // The worst is at the front.
};

/// Emits the best records, best first, when the input ends.
template <class T, class RankOf>
class TopN final : public Operator {
 public:
  using Function = RankOf;

  template <class Make>
  TopN(OperatorContext& context, const Make& make, std::size_t limit) : context_(context), ranking_(make(), limit) {}

  void process(Batch& batch) override {
    T* const records = batch.storage<T>();
    context_.cursor().for_each(batch.size(), [&](std::size_t row) { ranking_.add(records[row]); });
  }

  void finish() override {
    for (T& record : ranking_.take()) context_.outlet().emit<T>(std::move(record));
  }

 private:
  OperatorContext& context_;
  Ranking<T, RankOf> ranking_;
};

}  // namespace millrace::detail
