#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace millrace {

/// A file's path, from a string or a std::filesystem::path, whose header is too slow to include here.
class Path {
 public:
  /// From any text, or a std::filesystem::path. It is copied as it is, and not looked up.
  template <std::convertible_to<std::string_view> Text>
  Path(const Text& path) : text_(std::string_view(path)) {}  // NOLINT(google-explicit-constructor)

  template <class Native>
    requires requires(const Native& path) { path.native(); }
  Path(const Native& path) : text_(path.native()) {}  // NOLINT(google-explicit-constructor)

  const std::string& string() const { return text_; }

 private:
  std::string text_;
};

}  // namespace millrace
