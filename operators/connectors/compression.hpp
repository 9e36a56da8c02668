#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace millrace::detail {

/// Packs or unpacks one stream of gzip or zstd.
class Codec {
 public:
  enum class Direction : std::uint8_t { pack, unpack };

  /// The codec that the file's extension asks for, or null.
  static std::unique_ptr<Codec> for_file(const std::string& path, Direction direction);

  /// The codec that unpacks a file with these first bytes, or else with this extension, or null. See also
  /// refuse_other_formats().
  static std::unique_ptr<Codec> for_content(const std::string& path, std::string_view start);

  virtual ~Codec() = default;

  /// Takes bytes off the front of `in`, and returns how many it wrote to `out`. A packer is told when `in` is the
  /// `last`. Throws Error if the input is damaged.
  virtual std::size_t step(std::string_view& in, std::span<char> out, bool last) = 0;

  /// Whether the stream could end here.
  virtual bool at_boundary() const = 0;
};

/// This many of a file's first bytes tell what it is.
inline constexpr std::size_t kSignatureBytes = 512;

/// Throws Error, naming the format, if a file starts as an archive or another well-known binary format does.
void refuse_other_formats(const std::string& path, std::string_view start);

}  // namespace millrace::detail
