#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>
#include <millrace/engine/io/file_system.hpp>
#include <millrace/operators/connectors/block_reader.hpp>
#include <millrace/operators/connectors/read_position.hpp>
#include <millrace/operators/connectors/sequencer.hpp>

namespace millrace::detail {
namespace {

/// In the middle of a plain file, next() only claims a range of bytes, and subtasks load() theirs in parallel. Then, in
/// the order of the claims, each takes the start of its first record from the block before.
class InputReader final : public BlockReader {
 public:
  InputReader(std::unique_ptr<ByteInput> input, TextRules rules)
      : BlockReader(std::move(rules)), input_(std::move(input)) {}

  bool endless() const override { return input_->endless(); }
  bool is_pipe() const override { return input_->is_pipe(); }
  bool is_interruptible() const override { return input_->is_interruptible(); }
  bool includes(const std::string& path) const override { return input_->includes(path); }
  InputProgress progress() const override { return input_->progress(); }
  StateSpec state_spec() const override { return {{{"position", schema_of<ReadPosition>}}, {}, input_->subject()}; }

  void prepare(bool /*has_saved_state*/) override {
    part_.reset();
    sequencer_.reset();
    parts_ = 0;
    ended_ = false;
    input_->prepare();
  }

  bool next(TextBlock& block, std::size_t bytes, RuntimeContext& context) override {
    if (claim(block, bytes)) return true;
    sequencer_.wait_for_all(context);
    while (part_ || begin_part(context)) {
      const bool has_block = part_->fill(block, bytes, bytes_of_input(context));
      if (!part_->has_ended()) return has_block;
      end_part(context);
      if (has_block) return true;
    }
    return false;
  }

  bool has_ended() const override { return ended_; }

  void load(TextBlock& block, RuntimeContext& context) override {
    if (!block.claim) return;
    const auto [range, step] = *std::exchange(block.claim, std::nullopt);
    constexpr std::size_t kRoomForCarried = 4 << 10;
    if (block.buffer.size() < kRoomForCarried + range.size) block.buffer.resize(kRoomForCarried + range.size);
    const std::span<char> bytes(&block.buffer[kRoomForCarried], range.size);
    if (read_at(range.descriptor, range.offset, bytes, block.part->name) < range.size)
      throw Error("{} has become shorter while it was read. For a file that changes, use follow().", block.part->name);
    const std::uint64_t newlines = count_newlines({bytes.data(), bytes.size()});
    sequencer_.wait_for(step, context);
    part_->cut_claimed(block, kRoomForCarried, range.size, newlines);
    sequencer_.finish_step();
  }

  bool wind_down(RuntimeContext& context) override {
    sequencer_.wait_for_all(context);
    return part_ && endless() && part_->stop_waiting();
  }

  bool keep_position() override { return keeps_position_ = input_->position().has_value(); }

  void save(Snapshot& snapshot, RuntimeContext& context) override {
    if (!keeps_position_) return;
    sequencer_.wait_for_all(context);
    PartPosition at = part_ ? part_->position() : PartPosition{};
    snapshot.put_made(
        "position", ReadPosition{part_ ? part_->part()->name : "", at.line, at.bytes, at.hash, at.sample_bytes,
                                 at.old_mac_line_ends, parts_, std::move(at.carried), input_->position().value_or("")});
  }

  void restore(const Restored& restored, RuntimeContext& context) override {
    restored.inherit<ReadPosition>("position", [&](const ReadPosition& position) {
      if (!keeps_position_) throw Error("its input can no longer be read again");
      if (const auto change = restored.had_ended() ? input_->change_since(position.input) : std::nullopt)
        throw Error("its input had ended, and since then {}", *change);
      input_->resume(position.input);
      parts_ = position.parts;
      if (!position.file.empty()) resume_part(position, context);
    });
  }

  std::optional<std::string> change_since(const Restored& restored) const override {
    const std::vector<ReadPosition> positions = restored.all<ReadPosition>("position");
    if (positions.empty()) return "its input, which cannot be read again to compare, may have changed";
    return input_->change_since(positions.front().input);
  }

 private:
  bool claim(TextBlock& block, std::size_t bytes) {
    block.claim.reset();
    const std::optional<FileRange> range = part_ && part_->may_claim(bytes) ? input_->pass_over(bytes) : std::nullopt;
    if (!range) return false;
    block.claim = {*range, sequencer_.add_step()};
    block.part = part_->part();
    return true;
  }

  bool is_interrupted(RuntimeContext& context) const { return endless() && context.stop_token().stop_requested(); }

  ReadBytes bytes_of_input(RuntimeContext& context) {
    return [this, &context](std::span<char> buffer) -> ReadResult {
      using enum ReadResult::Kind;
      if (const std::size_t count = input_->read(buffer, context); count > 0) return {bytes, count};
      if (is_interrupted(context)) return {nothing};
      return {input_->broke_off() ? broken : end};
    };
  }

  bool begin_part(RuntimeContext& context) {
    std::optional<std::string> name = ended_ ? std::nullopt : input_->next_part(context);
    ended_ = ended_ || (!name && !is_interrupted(context));
    if (!name) return false;
    part_.emplace(rules(),
                  Part{.name = std::move(*name),
                       .number = parts_++,
                       .is_last = input_->at_last_part(),
                       .is_plain_file = input_->is_plain_file()},
                  endless(), keeps_position_);
    return true;
  }

  void end_part(RuntimeContext& context) {
    if (!part_->carried().empty())
      context.logger().warning("{} broke off in the middle of a record, which starts {}", part_->part()->name,
                               excerpt(part_->carried()));
    input_->note_hash(part_->position().hash);
    input_->end_part();
    part_.reset();
  }

  void resume_part(const ReadPosition& position, RuntimeContext& context) {
    --parts_;
    if (!begin_part(context)) throw Error("{} has gone", position.file);
    if (part_->resume(position.in_part(), bytes_of_input(context)) != PartReader::Match::same)
      throw Error("{} has been replaced, or changed within the {} bytes that had been read", position.file,
                  position.bytes);
  }

  std::unique_ptr<ByteInput> input_;
  std::optional<PartReader> part_;  // While blocks load in parallel, `sequencer_` says which may use it.
  Sequencer sequencer_;
  std::int64_t parts_ = 0;
  bool ended_ = false;
  bool keeps_position_ = false;
};

}  // namespace

std::unique_ptr<BlockReader> make_input_reader(std::unique_ptr<ByteInput> input, TextRules rules) {
  return std::make_unique<InputReader>(std::move(input), std::move(rules));
}

}  // namespace millrace::detail
