#include <millrace/operators/formats/json_reader.hpp>

#include <millrace/operators/formats/json_scanner.hpp>
#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/text_filter.hpp>
#include <millrace/operators/formats/values.hpp>

namespace millrace::detail {

class JsonReader::Parser {
 public:
  explicit Parser(const TimeOptions& time) : scanner_(time) {}

  /// `original` has the same bytes. A vector is quicker to load from there than from a copy that has just been made.
  void begin(PaddedText text, const char* original) {
    text_ = text.data();
    mark_ = marks_.find({text.size() < kVectorSlack ? text_ : original, text.size()}, JsonTokens::kMarks).data();
  }

  /// `json` is a part of that text, after any that has been read.
  void read(std::string_view json, const Shape& shape, void* record, Reset reset) {
    if (!marks_.is_utf8(json)) require_json(json);
    while (text_ + *mark_ < json.data()) ++mark_;
    const bool is_fresh = reset == nullptr || has_absent_fields_;
    if (reset != nullptr && has_absent_fields_) reset(record);
    JsonTokens tokens(text_, json, mark_);
    try {
      if (!scanner_.scan(tokens, shape, record)) has_absent_fields_ = true;
    } catch (const MalformedRecord&) {
      require_json(json);
      throw;
    }
    if (has_absent_fields_ && !is_fresh) return read(json, shape, record, reset);
    mark_ = tokens.mark();
  }

  std::string copy;
  LineSplitter splitter;
  std::vector<std::string_view> framed;
  std::span<const std::string_view> rows;

 private:
  JsonScanner scanner_;
  const char* text_ = nullptr;
  Marks marks_;
  const Marks::Position* mark_ = nullptr;
  bool has_absent_fields_ = false;  // Once a record has lacked a field, reused records are reset first.
};

JsonReader::JsonReader(TimeOptions time) : time_(std::move(time)), parser_(std::make_unique<Parser>(time_)) {}

JsonReader::~JsonReader() = default;

void JsonReader::read(std::string_view text, const Shape& shape, void* record, Reset reset) {
  // A schema registry's producers put a zero byte and the schema's four-byte id first.
  constexpr std::size_t kSchemaPrefix = 5;
  if (text.size() > kSchemaPrefix && text.front() == '\0') text.remove_prefix(kSchemaPrefix);
  const PaddedText padded = PaddedText::copy_of(text, parser_->copy);
  parser_->begin(padded, text.data());
  parser_->read(padded, shape, record, reset);
}

std::span<const std::string_view> JsonReader::split_lines(PaddedText block) {
  parser_->begin(block, block.data());
  return parser_->rows = parser_->splitter.split(block, true);
}

std::span<const std::string_view> JsonReader::split_framed(PaddedText block) {
  parser_->begin(block, block.data());
  parser_->framed.clear();
  for (std::size_t begin = 0, end = 0; begin < block.size(); begin = end + 1) {
    end = std::min(block.find(kFrameEnd, begin), block.size());
    if (const std::string_view json = trimmed(block.substr(begin, end - begin)); !json.empty())
      parser_->framed.push_back(json);
  }
  return parser_->rows = parser_->framed;
}

void JsonReader::read_row(std::size_t row, const Shape& shape, void* record, Reset reset) {
  parser_->read(parser_->rows[row], shape, record, reset);
}

}  // namespace millrace::detail
