#include <millrace/operators/formats/transcoder.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>
#include <millrace/operators/formats/layout.hpp>

#include <iconv.h>

#include <array>
#include <cerrno>

namespace millrace::detail {
namespace {

class Transcoder final : public TextFilter {
 public:
  explicit Transcoder(const std::string& encoding)
      : encoding_(encoding), converter_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1)
      throw Error("there is no encoding {}. Use a name that iconv -l lists, such as windows-1252.", excerpt(encoding));
  }
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder() override { iconv_close(converter_); }

  void append(std::string_view text, std::string& out) override {
    unread_ += text;
    char* in = unread_.data();
    std::size_t left = unread_.size();
    const int error = convert(&in, &left, out);
    offset_ += unread_.size() - left;
    unread_.erase(0, unread_.size() - left);
    if (error == EILSEQ)
      throw Error("byte {} is not {}. Set ReadOptions::encoding to the right one.", offset_ + 1, encoding_);
  }

  void finish(std::string& out) override {
    if (!unread_.empty()) throw Error("it ends in the middle of a character of {}. Fetch it again.", encoding_);
    convert(nullptr, nullptr, out);  // Some encodings hold a letter back, in case an accent follows.
  }

 private:
  /// Returns the errno that stopped it, or 0.
  int convert(char** in, std::size_t* left, std::string& out) {
    std::array<char, 16 << 10> piece;  // NOLINT(*-member-init): iconv fills it
    int error = E2BIG;
    while (error == E2BIG) {
      char* end = piece.data();
      std::size_t room = piece.size();
      error = iconv(converter_, in, left, &end, &room) == static_cast<std::size_t>(-1) ? errno : 0;
      out.append(piece.data(), end);
    }
    return error;
  }

  std::string encoding_;
  iconv_t converter_;
  std::string unread_;  // The start of a character whose end is yet to come.
  std::uint64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<TextFilter> make_transcoder(const std::string& encoding) {
  return std::make_unique<Transcoder>(encoding);
}

std::optional<std::string> encoding_of(std::string_view start, bool complete, const std::string& stated) {
  using namespace std::string_view_literals;
  static constexpr std::array<std::pair<std::string_view, const char*>, 5> kMarks{{{kByteOrderMark, ""},
                                                                                   {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                                                   {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                                                   {"\xFF\xFE", "UTF-16LE"},
                                                                                   {"\xFE\xFF", "UTF-16BE"}}};
  for (const auto& [mark, encoding] : kMarks) {
    if (start.starts_with(mark)) return encoding;
    if (!complete && mark.starts_with(start)) return std::nullopt;
  }
  const auto is_zero = [start](std::size_t at) { return start[at] == '\0'; };
  if (stated.empty() && start.size() >= 4 && is_zero(0) == is_zero(2) && is_zero(1) == is_zero(3) &&
      is_zero(0) != is_zero(1))
    throw Error("it looks like UTF-16 with no byte-order mark. Set ReadOptions::encoding to UTF-16{}.",
                is_zero(0) ? "BE" : "LE");
  return stated;
}

}  // namespace millrace::detail
