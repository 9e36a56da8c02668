#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/time.hpp>

#include <memory>
#include <optional>
#include <set>

namespace millrace::detail {

/// The times of one key's timers. Most keys have one, which takes no allocation.
class TimerSet {
 public:
  const std::optional<Millis>& first() const { return first_; }
  bool starts_before(std::optional<Millis> time) const { return first_ && (!time || *first_ < *time); }
  bool contains(Millis time) const { return first_ == time || (later_ && later_->contains(time)); }

  void insert(Millis time) {
    if (!first_) {
      first_ = time;
    } else if (time != *first_) {
      insert_another(time);
    }
  }

  void erase(Millis time) {
    if (later_) return erase_among_several(time);
    if (first_ == time) first_.reset();
  }

  void merge(TimerSet& other);

  friend std::size_t owned_bytes(const TimerSet& timers) {
    return timers.later_ ? (timers.later_->size() + 1) * 48 : 0;
  }

 private:
  void insert_another(Millis time);
  void erase_among_several(Millis time);

  std::optional<Millis> first_;
  std::unique_ptr<std::set<Millis>> later_;  // Never empty.

  MILLRACE_SAVED_FIELDS(TimerSet, first_, later_)
};

}  // namespace millrace::detail
