#include <millrace/operators/formats/json_framing.hpp>

#include <millrace/operators/formats/json_tokens.hpp>
#include <millrace/operators/formats/values.hpp>

namespace millrace::detail {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";
constexpr std::string_view kSpansLines = "has JSON values that span several lines";

/// How many brackets a value of this shape starts with, as a tuple does with one.
std::size_t leading_brackets(const Shape& shape, int depth = 0) {
  if (depth == kJsonDepthLimit) return 0;
  if (shape.kind == Shape::Kind::optional) return leading_brackets(*shape.element(), depth + 1);
  if (shape.kind == Shape::Kind::list) return 1 + leading_brackets(*shape.element(), depth + 1);
  if (shape.kind != Shape::Kind::tuple) return 0;
  return 1 + (shape.fields.empty() ? 0 : leading_brackets(*shape.fields.front().shape, depth + 1));
}

/// Whether a text starts with an array of records, and not with a record. Nothing if more of it must be seen.
std::optional<bool> starts_with_array_of(const Shape& record, std::string_view text) {
  const std::size_t own = leading_brackets(record);
  std::size_t found = 0;
  for (const char letter : text) {
    if (letter == '[' && ++found > own) return true;
    if (letter == ']') return found == 1 && record.kind == Shape::Kind::tuple;
    if (letter != '[' && !kJsonSpace.contains(letter)) return false;
  }
  return std::nullopt;
}

/// It follows only brackets and quotes, and leaves the rest to the parser. Once those are out of step, no later record
/// can be found, so that is an error in the whole input.
class JsonFramer final : public TextFilter {
 public:
  explicit JsonFramer(const Shape& record) : record_(record) {}

  void append(std::string_view text, std::string& out) override {
    if (!has_arrays_) {
      if (start_.empty() && text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
      has_arrays_ = starts_with_array_of(record_, start_ += text);
      if (!has_arrays_ && start_.size() < kSampleBytes) return;
      has_arrays_ = has_arrays_.value_or(false);
      text = start_;
    }
    frame(text, out);
  }

  void finish(std::string& out) override {
    if (!has_arrays_) {
      has_arrays_ = false;
      frame(start_, out);
    }
    if (depth_ > 0 || state_ == kString || state_ == kEscape)
      throw Error("the value that starts on line {} is never closed. Correct it, or fetch the file again.",
                  first_line_);
    if (is_in_array_) throw Error("its array is never closed, so it may be cut off. Fetch it again.");
  }

 private:
  /// Each is one bit, for next_of_note().
  enum State : std::uint8_t { kBetween = 1, kBrackets = 2, kString = 4, kEscape = 8, kWord = 16 };

  void frame(std::string_view text, std::string& out) {
    const char* copied = text.data();
    const auto insert = [&](const char* at, char letter) { out.append(std::exchange(copied, at), at) += letter; };
    for (const char *at = text.data(), *end = at + text.size(); (at = next_of_note(at, end)) != end; ++at) {
      if (state_ == kWord) {
        insert(at, kFrameEnd);
        state_ = kBetween;
      }
      if (state_ != kBetween) {
        if (ends_record(*at)) insert(at + 1, kFrameEnd);
      } else if (is_punctuation(*at)) {
        insert(at, ' ');
        ++copied;
      }
      if (*at == '\n') ++line_;
    }
    out.append(copied, text.data() + text.size());
  }

  /// Passes over the characters that change nothing.
  const char* next_of_note(const char* at, const char* end) const {
    static constexpr auto kStops = [] {
      std::array<std::uint8_t, 256> stops{};
      const auto add = [&stops](State state, std::string_view letters) {
        for (const char letter : letters) stops[static_cast<unsigned char>(letter)] |= state;
      };
      for (std::uint8_t& states : stops) states = kBetween | kEscape;
      add(kBrackets, "\"[]{}\n");
      add(kString, "\"\\\n");
      add(kWord, "\"[]{}, \t\r\n");
      return stops;
    }();
    while (at != end && (kStops[static_cast<unsigned char>(*at)] & state_) == 0) ++at;
    return at;
  }

  /// Takes a character within a record.
  bool ends_record(char letter) {
    if (state_ != kBrackets && letter == '\n')
      throw Error("line {} has a string that is never closed. Correct it.", line_);
    if (state_ == kEscape) {
      state_ = kString;
    } else if (letter == '\\') {
      state_ = kEscape;
    } else if (letter == '"') {
      state_ = state_ == kString ? kBrackets : kString;
    } else if (letter != '\n') {
      depth_ += letter == '[' || letter == '{' ? 1 : -1;
    }
    if (state_ == kBrackets && depth_ == 0) state_ = kBetween;
    return state_ == kBetween;
  }

  /// Takes a character between records, which may start one.
  bool is_punctuation(char letter) {
    if (letter == ',') return true;
    if (letter == (is_in_array_ ? ']' : '[') && *has_arrays_) {
      is_in_array_ = !is_in_array_;
      return true;
    }
    if (letter == ']' || letter == '}') throw Error("line {} closes a bracket that is not open. Correct it.", line_);
    if (letter == kFrameEnd || kJsonSpace.contains(letter)) return false;
    first_line_ = line_;
    depth_ = letter == '[' || letter == '{' ? 1 : 0;
    state_ = letter == '"' ? kString : kWord;
    if (depth_ > 0) state_ = kBrackets;
    return false;
  }

  const Shape& record_;
  std::string start_;               // The first text, which is kept until has_arrays_ is known.
  std::optional<bool> has_arrays_;  // Whether a bracket between records opens an array of them.
  bool is_in_array_ = false;
  State state_ = kBetween;
  std::int64_t depth_ = 0;  // Within the record.
  std::uint64_t line_ = 1;
  std::uint64_t first_line_ = 1;  // Of the record.
};

/// What a file is, if it is not JSON lines. A first line that is merely damaged is left to be reported as any other.
/// Nothing if more must be seen.
std::optional<std::string_view> other_layout(const Shape& record, std::string_view start, bool complete) try {
  const bool may_wait = !complete && start.size() < kSampleBytes;
  if (may_wait) start = start.substr(0, find_last(start, '\n') + 1);
  std::string buffer;
  Marks marks;
  const PaddedText text = PaddedText::copy_of(trimmed(start.substr(0, kSampleBytes)), buffer);
  JsonTokens tokens(text, marks);
  const bool is_whole = tokens.skip_value();
  const std::string_view value(text.data(), std::min(tokens.at(), text.data() + text.size()));
  const std::string_view rest = text.substr(value.size());
  const auto line_ends = std::ranges::count(value, '\n');

  // A line that is cut short may take the next one for its missing value, but no more.
  const bool spans_lines = line_ends >= (is_whole ? 1 : 3);
  if (record.kind != Shape::Kind::raw_json && starts_with_array_of(record, text).value_or(false)) {
    const bool is_alone = !rest.contains('\n') || trimmed(rest).starts_with('[');
    if (spans_lines || (is_alone && (is_whole || value.find_first_of("{\"") != std::string_view::npos)))
      return "is a JSON array";
  }
  if (spans_lines) return kSpansLines;
  if (!is_whole) return may_wait && rest.empty() ? std::nullopt : std::optional("");
  const std::size_t next = rest.find_first_not_of(" \t");
  const bool is_joined = next < rest.size() && (rest[next] == ',' || rest[next] == text.front());
  return is_joined && (text.front() == '{' || text.front() == '[') ? "has JSON values that no line end separates" : "";
} catch (const MalformedRecord&) {
  return "";
}

/// Whether an indented object follows some records that are each on a line.
bool has_indented_object(const Shape& record, std::string_view start) {
  start = start.substr(0, kSampleBytes);
  const std::size_t found = std::min(start.find("\n{\n"), start.find("\n{\r\n"));
  return found != std::string_view::npos && other_layout(record, start.substr(found), true) == kSpansLines;
}

}  // namespace

std::unique_ptr<TextFilter> json_framer(const Shape& record) { return std::make_unique<JsonFramer>(record); }

HeaderReader json_lines_check(const Shape& record) {
  return [&record](std::string_view start, bool complete) -> std::optional<Header> {
    const std::optional<std::string_view> other =
        has_indented_object(record, start) ? kSpansLines : other_layout(record, start, complete);
    if (!other) return std::nullopt;
    if (!other->empty()) throw Error("it {}. Read it with read_json(), or in the format JsonValues.", *other);
    return Header{std::make_shared<Layout>()};
  };
}

}  // namespace millrace::detail
