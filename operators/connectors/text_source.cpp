#include <millrace/operators/connectors/text_source.hpp>

#include <millrace/operators/formats/values.hpp>

namespace millrace::detail {
namespace {

/// Turns are asked for in records, and read in bytes. The engine corrects for whatever this gets wrong.
constexpr std::size_t kBytesPerRecord = 8;

}  // namespace

Source::Taken TextSourceBase::take(Row records) {
  return reader_->next(block_, records * kBytesPerRecord, context_) ? Taken::some : Taken::end;
}

std::span<const std::string_view> TextSourceBase::split(bool skip_blank_lines) {
  records_.clear();
  const Layout& layout = *block_.part->layout;
  for (std::string_view rest = block_.text; !rest.empty();) {
    std::string_view record = rest.substr(0, layout.end_of_first(rest));
    rest.remove_prefix(std::min(record.size() + 1, rest.size()));
    if (record.ends_with('\r')) record.remove_suffix(1);
    if (record.size() > reader_->max_record_bytes())
      throw_record_too_large(block_.part->name, line_of(record), reader_->max_record_bytes());
    if (!skip_blank_lines || !trimmed(record).empty()) records_.push_back(record);
  }
  return records_;
}

std::uint64_t TextSourceBase::line_of(std::string_view record) const {
  return block_.first_line + count_newlines({block_.text.data(), record.data()});
}

std::optional<std::string> TextSourceBase::locate(Row row) const {
  return fmt::format("{} line {}", block_.part->name, line_of(records_[row]));
}

}  // namespace millrace::detail
