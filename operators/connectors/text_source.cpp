#include <millrace/operators/connectors/text_source.hpp>

namespace millrace::detail {
namespace {

/// Turns are asked for in records, and read in bytes. The engine corrects for whatever this gets wrong.
constexpr std::size_t kBytesPerRecord = 8;

}  // namespace

void TextSourceBase::open() {
  if (reader_->is_interruptible()) context_.source_stop().allow_interruptions();
  // Subtasks open in parallel and share the reader, so only subtask 0 may change it here.
  if (context_.subtask_index() == 0 && context_.stores_checkpoints()) can_replay_ = reader_->keep_position();
  if (context_.event_time().tracks_splits() && endless())
    throw Error("per_file() would hold time back for ever, as more files may always come. Remove it.");
}

Source::Taken TextSourceBase::take(Row records) {
  if (reader_->next(block_, records * kBytesPerRecord, context_)) return Taken::some;
  return reader_->has_ended() ? Taken::end : Taken::nothing;
}

std::optional<std::string_view> TextSourceBase::why_no_replay() {
  if (can_replay_) return std::nullopt;
  return "Read plain files or Kafka, give a ByteInput of your own position() and resume()";
}

void TextSourceBase::save_position(Snapshot& snapshot) { reader_->save(snapshot, context_); }

void TextSourceBase::restore(const Restored& restored) try {
  reader_->restore(restored, context_);
} catch (const StateMismatch&) {
  throw;
} catch (const Error& error) {
  const std::string_view difference = error.what();
  restored.refuse(difference.substr(0, difference.find_last_not_of('.') + 1));
}

void TextSourceBase::export_turn(Encoder& out, std::size_t borrower) {
  reader_->load(block_, context_);
  lender_.lend(block_, borrower, out);
}

void TextSourceBase::begin_block() {
  reader_->load(block_, context_);
  counted_to_ = nullptr;
  if (context_.event_time().tracks_splits())
    context_.outlet().emit_tick(block_.part->is_last ? Tick::Kind::last_file : Tick::Kind::file, block_.part->number);
}

void TextSourceBase::check_sizes() const {
  const std::size_t limit = reader_->rules().options.max_record_bytes;
  if (block_.text.size() <= limit) return;
  for (const std::string_view record : records_) {
    if (record.size() > limit) reader_->rules().throw_record_too_large(*block_.part, line_of(record));
  }
}

std::uint64_t TextSourceBase::line_of(std::string_view record) const {
  if (counted_to_ == nullptr || record.data() < counted_to_) {
    counted_to_ = block_.text.data();
    counted_line_ = block_.first_line;
  }
  counted_line_ += count_newlines({std::exchange(counted_to_, record.data()), record.data()});
  return counted_line_;
}

std::optional<std::string> TextSourceBase::locate(Row row) const {
  return fmt::format("{} line {}", block_.part->name, line_of(records_[row]));
}

Node text_source_node(const char* kind, const OperatorFactory& make, const std::shared_ptr<BlockReader>& reader) {
  return {.kind = kind,
          .make_operator = make.keeping(reader->state_spec()),
          .prepare = [reader](bool has_saved_state) { reader->prepare(has_saved_state); },
          .on_malformed = OnMalformed::fail,
          .source = {.reads_file = [reader](const std::string& path) { return reader->includes(path); },
                     .progress = [reader] { return reader->progress(); },
                     .endless = [reader] { return reader->endless(); },
                     .change_since = [reader](const Restored& restored) { return reader->change_since(restored); },
                     .splits = Splits::files,
                     .exports_turns = true}};
}

}  // namespace millrace::detail
