#pragma once

#include <millrace/operators/formats/text_filter.hpp>

#include <memory>
#include <optional>

namespace millrace::detail {

/// Turns text in that encoding into UTF-8. Throws Error if iconv does not know it.
std::unique_ptr<TextFilter> make_transcoder(const std::string& encoding);

/// The encoding of a text that starts with these bytes: what its byte-order mark says, or else `stated`. It is empty
/// for UTF-8. Nothing if more bytes must be seen. Throws Error if none is stated, and the text is plainly not UTF-8.
std::optional<std::string> encoding_of(std::string_view start, bool complete, const std::string& stated);

}  // namespace millrace::detail
