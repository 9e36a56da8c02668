#include <millrace/operators/state/keyed_store.hpp>

#include <millrace/operators/time/saved_time.hpp>

namespace millrace::detail {

void TimerService::restore_watermark(const Restored& restored) {
  watermark_ = detail::restore_watermark(restored);
  for (const Millis saved : saved_watermarks(restored)) is_behind_ = is_behind_ || saved < watermark_;
}

Schema with_timers(Schema key_and_value) {
  for (const char* name : {"booking", "clock_booking"})
    key_and_value.parts[1].parts.emplace_back(schema_of<SavedTimer>()).name = name;
  return key_and_value;
}

KeyId* KeyedStoreBase::guess_rows(const Batch& batch, Row begin, Row end) {
  if (guesses_.size() < batch.size() + kLead) guesses_.resize(batch.size() + kLead);
  KeyId* const guesses = guesses_.data();
  const KeyHash* const hashes = batch.columns.hashes.data();
  const HashIndex::View index = index_.view();
  if (highest_ == 0) return guesses;  // They are all still kNoKey.
  for (std::size_t row = begin; row < end; ++row) guesses[row] = index.guess(hashes[row]);
  return guesses;
}

void KeyedStoreBase::save_early(std::span<const KeyHash> hashes) {
  std::vector<KeyId> keys;
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    index_.view().prefetch(hashes[std::min(row + 2 * kLead, hashes.size() - 1)]);
    index_.view().find(hashes[row], [&keys](KeyId key) {
      keys.push_back(key);
      return false;
    });
  }
  scan_.save_early(keys);
}

void KeyedStoreBase::scan(Snapshot& snapshot, KeyScan::Save save) {
  if (!snapshot.needs_keys()) return;
  scan_.begin(highest_, free_, std::move(save));
  snapshot.continue_with([this] { return scan_.advance(); });
}

void KeyedStoreBase::finish_scan() {
  while (scan_.advance()) {
  }
}

}  // namespace millrace::detail
