#include <millrace/operators/time/timer_set.hpp>

#include <algorithm>

namespace millrace::detail {

void TimerSet::insert_another(Millis time) {
  if (!later_) later_ = std::make_unique<std::set<Millis>>();
  later_->insert(later_->end(), std::max(time, *first_));
  first_ = std::min(time, *first_);
}

void TimerSet::erase_among_several(Millis time) {
  if (first_ == time) {
    first_ = later_->extract(later_->begin()).value();
  } else {
    later_->erase(time);
  }
  if (later_->empty()) later_.reset();
}

void TimerSet::merge(TimerSet& other) {
  while (const std::optional<Millis> time = other.first()) {
    insert(*time);
    other.erase(*time);
  }
}

}  // namespace millrace::detail
