#include <millrace/operators/formats/json_reader.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/operators/formats/json_scanner.hpp>
#include <millrace/operators/formats/layout.hpp>

#include <bit>

namespace millrace::detail {

/// Tries the scanner on each record, and then the full parser.
class JsonReader::Parser {
 public:
  explicit Parser(const TimeOptions& time) : times_(time), tree_(times_) {}

  /// `original` has the same bytes. A vector is quicker to load from there than from a copy that has just been made.
  void begin(PaddedText text, const char* original) {
    text_ = text.data();
    size_ = text.size();
    original_ = size_ < kVectorSlack ? text_ : original;
    mark_ = nullptr;
  }

  /// `line` is a part of that text, after any that has been read.
  void read(std::string_view line, const Shape& shape, void* record, Reset reset) {
    if (is_worth_scanning(shape)) {
      if (reset != nullptr && has_absent_fields_) std::exchange(reset, nullptr)(record);
      const Scanned scanned = scan(line, shape, record);
      has_absent_fields_ = has_absent_fields_ || scanned == Scanned::some_fields;
      if (scanned == Scanned::every_field || (scanned == Scanned::some_fields && reset == nullptr)) {
        misses_ = 0;
        return;
      }
    }
    if (reset != nullptr) reset(record);
    tree_.read(line, shape, record);
  }

  std::string copy;
  LineSplitter splitter;
  std::span<const std::string_view> lines;

 private:
  /// An input that the scanner keeps giving up on is tried on it ever more rarely.
  bool is_worth_scanning(const Shape& shape) {
    constexpr unsigned kRarestTry = 256;
    ++misses_;
    return shape.kind == Shape::Kind::record &&
           (misses_ == 1 || misses_ % kRarestTry == 0 || std::has_single_bit(misses_));
  }

  Scanned scan(std::string_view line, const Shape& shape, void* record) {
    if (mark_ == nullptr) mark_ = marks_.find({original_, size_}, JsonTokens::kMarks).data();
    if (!marks_.is_utf8(line)) return Scanned::unsure;
    while (text_ + *mark_ < line.data()) ++mark_;
    JsonTokens tokens(text_, line.data(), mark_);
    try {
      const Scanned scanned = scan_json(tokens, shape, record, times_, tree_);
      mark_ = tokens.mark();
      tokens.peek();
      return tokens.at() == line.data() + line.size() ? scanned : Scanned::unsure;
    } catch (const MalformedRecord&) {
      return Scanned::unsure;  // The full parser names the field.
    }
  }

  TimeParser times_;
  JsonTree tree_;
  const char* text_ = nullptr;
  const char* original_ = nullptr;
  std::size_t size_ = 0;
  Marks marks_;
  const Marks::Position* mark_ = nullptr;  // Null until the text is first scanned.
  unsigned misses_ = 0;
  bool has_absent_fields_ = false;  // Some record had, so a used one is reset before it is filled.
};

JsonReader::JsonReader(TimeOptions time) : time_(std::move(time)), parser_(std::make_unique<Parser>(time_)) {}

JsonReader::~JsonReader() = default;

void JsonReader::read(std::string_view text, const Shape& shape, void* record, Reset reset) {
  const PaddedText padded = PaddedText::copy_of(text, parser_->copy);
  parser_->begin(padded, text.data());
  parser_->read(padded, shape, record, reset);
}

std::span<const std::string_view> JsonReader::split_block(PaddedText block) {
  parser_->begin(block, block.data());
  parser_->lines = parser_->splitter.split(block, true);
  return parser_->lines;
}

void JsonReader::read_row(std::size_t row, const Shape& shape, void* record, Reset reset) {
  parser_->read(parser_->lines[row], shape, record, reset);
}

}  // namespace millrace::detail
