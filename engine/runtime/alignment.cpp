#include <millrace/engine/runtime/alignment.hpp>

#include <algorithm>
#include <utility>

namespace millrace::detail {

void Alignment::report(const News& news) {
  const std::scoped_lock lock(mutex_);
  apply(news);
  if (!tell_others_) return;
  const auto& [input, position] = news;
  const auto told = told_.find(input);
  if (position ? told != told_.end() && told->second >= position->watermark : told == told_.end()) return;
  if (position) {
    told_[input] = position->watermark;
  } else {
    told_.erase(told);
  }
  tell_others_(news);
}

void Alignment::hear(const News& news) {
  const std::scoped_lock lock(mutex_);
  apply(news);
}

void Alignment::apply(const News& news) {
  const auto& [input, now] = news;
  if (!now) {
    if (positions_.erase(input) > 0) wake_held();
    return;
  }
  Position& position = positions_[input];
  const bool frees_others = !held_.empty() && now->watermark > position.watermark && position.watermark == slowest();
  position = {std::max(position.watermark, now->watermark), now->max_drift};
  if (frees_others) wake_held();
}

void Alignment::reset(std::function<void(const News&)> tell_others) {
  const std::scoped_lock lock(mutex_);
  positions_.clear();
  held_.clear();
  told_.clear();
  tell_others_ = std::move(tell_others);
}

bool Alignment::is_ahead(const Input& input, Signal& signal) {
  const std::scoped_lock lock(mutex_);
  const auto own = positions_.find(input);
  if (own == positions_.end() || own->second.watermark <= shifted(slowest(), own->second.max_drift)) return false;
  held_.insert(&signal);
  return true;
}

Millis Alignment::slowest() const {
  Millis least = kEndOfTime;
  for (const auto& [input, position] : positions_) least = std::min(least, position.watermark);
  return least;
}

void Alignment::wake_held() {
  for (Signal* signal : std::exchange(held_, {})) signal->notify();
}

}  // namespace millrace::detail
