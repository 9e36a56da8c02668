#pragma once

#include <millrace/operators/state/per_key.hpp>

#include <functional>
#include <span>
#include <vector>

namespace millrace::detail {

/// Saves a store as it stood at one moment, while it goes on changing, so that records need not wait for a large one.
///
/// It walks the entries a slice at a time. One that is about to change is saved first, out of turn. That takes a bit
/// for each entry, and no copy of any.
class KeyScan {
 public:
  using Save = std::function<void(std::span<const KeyId>)>;

  /// Each key from 1 to `highest` that is not `vacant` will be given to `save` once.
  void begin(KeyId highest, std::span<const KeyId> vacant, Save save);
  bool active() const { return !unsaved_.empty(); }

  /// Saves these keys now, unless that has been done.
  void save_early(std::span<const KeyId> keys);

  /// Goes on for a few milliseconds. Returns whether any entries are left.
  bool advance();

 private:
  std::vector<std::uint64_t> unsaved_;  // A bit for each key.
  std::size_t next_word_ = 0;
  std::vector<KeyId> chosen_;
  Save save_;
};

}  // namespace millrace::detail
