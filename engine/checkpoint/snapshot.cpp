#include <millrace/engine/checkpoint/snapshot.hpp>

#include <millrace/engine/checkpoint/pending_checkpoint.hpp>

namespace millrace::detail {

KeyedWriter::KeyedWriter(PendingCheckpoint& pending, Section section, std::uint32_t ranges)
    : pending_(pending), section_(std::move(section)), range_count_(ranges), ranges_(ranges) {}

void KeyedWriter::store(Range& range) {
  const auto index = static_cast<std::uint32_t>(&range - ranges_.data());
  Block block{.values = std::exchange(range.values, 0),
              .first = first_group_of(index, range_count_),
              .end = first_group_of(index + 1, range_count_)};
  pending_.store().put(range.bytes, block);
  section_.blocks.push_back(block);
}

Section KeyedWriter::finish() {
  for (Range& range : ranges_) {
    if (range.values > 0) store(range);
  }
  return std::move(section_);
}

Snapshot::Snapshot(std::shared_ptr<PendingCheckpoint> pending, std::size_t node, int subtask)
    : pending_(std::move(pending)), node_(node), subtask_(subtask) {}

bool Snapshot::is_handover() const { return pending_->is_handover(); }
Checkpoint Snapshot::checkpoint() const { return pending_->purpose().checkpoint; }
bool Snapshot::needs_keys() const { return pending_->purpose().needs_keys; }

void Snapshot::put(Section section, const void* value, const std::function<void(Encoder&)>& encode_value) {
  Encoder bytes;
  section.lent = is_handover();
  if (section.lent) {
    bytes.write_plain(value);
  } else {
    encode_value(bytes);
  }
  add(std::move(section), bytes);
}

void Snapshot::put_encoded(Section section, std::string_view value) {
  Encoder bytes;
  bytes.write(value);
  add(std::move(section), bytes);
}

void Snapshot::add(Section section, Encoder& value) {
  pending_->store().put(value,
                        section.blocks.emplace_back(Block{.values = 1, .first = static_cast<std::uint32_t>(subtask_)}));
  pending_->add(node_, std::move(section));
}

KeyedWriter& Snapshot::keyed(Section section, bool is_encoded) {
  constexpr std::uint32_t kStoredRanges = 64;
  section.keyed = true;
  section.lent = is_handover() && !is_encoded;
  const auto ranges = is_handover() ? static_cast<std::uint32_t>(pending_->purpose().heirs[node_]) : kStoredRanges;
  return *writers_.emplace_back(std::make_unique<KeyedWriter>(*pending_, std::move(section), ranges));
}

void Snapshot::before_completing(std::function<void()> action) { pending_->before_completing(std::move(action)); }

void Snapshot::keep_alive(std::shared_ptr<void> value) {
  if (is_handover()) pending_->keep_alive(std::move(value));
}

bool Snapshot::advance() {
  if (more_ && more_()) return true;
  more_ = nullptr;
  for (const auto& writer : std::exchange(writers_, {})) pending_->add(node_, writer->finish());
  return false;
}

}  // namespace millrace::detail
