#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/operators/connectors/bytes.hpp>
#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/text_filter.hpp>

#include <cstdint>
#include <memory>
#include <string>

namespace millrace {

/// The default of ReadOptions::max_record_bytes.
inline constexpr std::size_t kMaxRecordBytes = 64 << 20;

/// How a source of text takes its bytes, whatever their format.
struct ReadOptions {
  /// A longer record stops the job, before it can exhaust memory. Any limit above 2 GB counts as that.
  std::size_t max_record_bytes = kMaxRecordBytes;

  /// A name that `iconv -l` lists, such as `windows-1252`. The default is UTF-8. A byte-order mark overrides it.
  std::string encoding{};
};

namespace detail {

/// One file or connection of an input.
struct Part {
  std::string name;
  std::shared_ptr<const Layout> layout{};
  std::int64_t number = 0;
  bool is_last = false;
  std::string sample{};  ///< The text from which its layout was settled, if the format has a header.
  bool sample_is_whole = false;
  bool is_plain_file = false;  ///< Its text is the bytes of the file at `name`.

  MILLRACE_SAVED_FIELDS(Part, name, number, is_last, sample, sample_is_whole, is_plain_file)
};

/// How the bytes of each part become records.
struct TextRules {
  /// Throws Error if the encoding is unknown.
  TextRules(ReadOptions given, HeaderReader header_reader, std::unique_ptr<TextFilter> (*framer)());

  char record_end() const { return make_framer != nullptr ? kFrameEnd : '\n'; }

  /// Works out a part's layout from its first text, and returns where its records start. Nothing if it needs more.
  std::optional<std::size_t> settle_layout(Part& part, std::string_view text, bool complete) const;

  [[noreturn]] void throw_record_too_large(const Part& part, std::uint64_t line) const;

  ReadOptions options;
  HeaderReader read_header;                      ///< Null if the format has no header.
  std::unique_ptr<TextFilter> (*make_framer)();  ///< Null if its records are lines.
};

}  // namespace detail
}  // namespace millrace
