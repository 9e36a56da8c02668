#pragma once

#include <millrace/engine/base/running_hash.hpp>
#include <millrace/operators/connectors/text_rules.hpp>

#include <functional>

namespace millrace::detail {

/// What one read of a part has given.
struct ReadResult {
  enum class Kind : std::uint8_t {
    bytes,
    nothing,  ///< No bytes have arrived yet, but more may.
    end,
    broken,  ///< An end at which an unfinished line is only half a record.
  };

  Kind kind;
  std::size_t count = 0;
};

using ReadBytes = std::function<ReadResult(std::span<char> buffer)>;

/// Turns the bytes of one part into text in UTF-8, with its records framed if they are not lines. It counts and hashes
/// the bytes on the way.
class PartText {
 public:
  PartText(const TextRules& rules, std::string name, bool keeps_hash);

  /// Reads once, up to `wanted` bytes, and puts their text in `buffer` at `end`. The count is that of the text, which
  /// may be none or more than was wanted.
  ReadResult read(std::string& buffer, std::size_t end, std::size_t wanted, const ReadBytes& read_bytes);

  /// Whether the bytes need no conversion. The caller may then read some itself, and must pass them to count().
  bool is_verbatim() const { return !start_ && filters_.empty(); }
  void count(std::string_view bytes);

  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t hash() const { return hash_ ? hash_->value() : 0; }

 private:
  std::string convert(std::string bytes, ReadResult::Kind kind);

  const TextRules& rules_;
  std::string name_;
  std::optional<std::string> start_{std::in_place};  // The first bytes, until they have told the encoding.
  std::vector<std::unique_ptr<TextFilter>> filters_;
  std::uint64_t bytes_ = 0;
  std::optional<RunningHash> hash_;
};

}  // namespace millrace::detail
