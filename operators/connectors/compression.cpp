#include <millrace/operators/connectors/compression.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/formats/values.hpp>

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <filesystem>
#include <utility>

namespace millrace::detail {
namespace {

[[noreturn]] void throw_damaged(const std::string& path, std::string_view format, std::string_view cause) {
  throw Error("{} is damaged, or is not {}: {}. Fetch it again, or rename it.", path, format, cause);
}

class Gzip final : public Codec {
 public:
  Gzip(std::string path, Direction direction) : path_(std::move(path)), packs_(direction == Direction::pack) {
    constexpr int kGzipWindow = MAX_WBITS + 16;
    const int status = packs_ ? deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, MAX_MEM_LEVEL,
                                             Z_DEFAULT_STRATEGY)
                              : inflateInit2(&stream_, kGzipWindow);
    if (status != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() override { packs_ ? deflateEnd(&stream_) : inflateEnd(&stream_); }

  std::size_t step(std::string_view& in, std::span<char> out, bool last) override {
    if (!packs_ && ended_ && !begin_member(in)) return 0;
    const auto offered = static_cast<uInt>(std::min<std::size_t>(in.size(), UINT_MAX));
    const auto room = static_cast<uInt>(std::min<std::size_t>(out.size(), UINT_MAX));
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = room;
    const int status = packs_ ? deflate(&stream_, last ? Z_FINISH : Z_NO_FLUSH) : inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      throw_damaged(path_, "gzip", stream_.msg != nullptr ? stream_.msg : zError(status));
    ended_ = status == Z_STREAM_END;
    in.remove_prefix(offered - stream_.avail_in);
    return room - stream_.avail_out;
  }

  bool at_boundary() const override { return ended_; }

 private:
  /// `cat a.gz b.gz` is a gzip file too, and so is one that a tape or a block device has padded with zeros.
  bool begin_member(std::string_view& in) {
    is_padding_ = is_padding_ || in.starts_with('\0');
    if (is_padding_ && std::exchange(in, {}).find_first_not_of('\0') != std::string_view::npos)
      throw_damaged(path_, "gzip", "more follows the zeros at its end");
    if (!in.empty()) inflateReset(&stream_);
    return !in.empty();
  }

  std::string path_;
  bool packs_;
  bool is_padding_ = false;
  z_stream stream_{};
  bool ended_ = false;
};

class Zstd final : public Codec {
 public:
  Zstd(std::string path, Direction direction)
      : path_(std::move(path)),
        packer_(direction == Direction::pack ? ZSTD_createCCtx() : nullptr, ZSTD_freeCCtx),
        unpacker_(direction == Direction::unpack ? ZSTD_createDCtx() : nullptr, ZSTD_freeDCtx) {
    if (!packer_ && !unpacker_) throw std::bad_alloc();
    if (packer_) ZSTD_CCtx_setParameter(packer_.get(), ZSTD_c_checksumFlag, 1);
    // Without this, a file from `zstd --long=28` or more is refused.
    if (unpacker_)
      ZSTD_DCtx_setParameter(unpacker_.get(), ZSTD_d_windowLogMax,
                             ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

  std::size_t step(std::string_view& in, std::span<char> out, bool last) override {
    if (unpacker_ && ended_ && in.empty()) return 0;
    ZSTD_inBuffer source{in.data(), in.size(), 0};
    ZSTD_outBuffer target{out.data(), out.size(), 0};
    const std::size_t left =
        packer_ ? ZSTD_compressStream2(packer_.get(), &target, &source, last ? ZSTD_e_end : ZSTD_e_continue)
                : ZSTD_decompressStream(unpacker_.get(), &target, &source);
    if (ZSTD_isError(left) != 0) throw_damaged(path_, "zstd", ZSTD_getErrorName(left));
    ended_ = left == 0 && (unpacker_ || last);
    in.remove_prefix(source.pos);
    return target.pos;
  }

  bool at_boundary() const override { return ended_; }

 private:
  std::string path_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> packer_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> unpacker_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Codec> Codec::for_file(const std::string& path, Direction direction) {
  const std::string extension = std::filesystem::path(path).extension();
  if (same_name(extension, ".gz")) return std::make_unique<Gzip>(path, direction);
  if (same_name(extension, ".zst") || same_name(extension, ".zstd")) return std::make_unique<Zstd>(path, direction);
  return nullptr;
}

std::unique_ptr<Codec> Codec::for_content(const std::string& path, std::string_view start) {
  if (start.starts_with("\x1F\x8B")) return std::make_unique<Gzip>(path, Direction::unpack);
  // The second is a frame that is to be skipped, which pzstd starts with.
  if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18"))
    return std::make_unique<Zstd>(path, Direction::unpack);
  refuse_other_formats(path, start);
  return for_file(path, Direction::unpack);
}

void refuse_other_formats(const std::string& path, std::string_view start) {
  using namespace std::string_view_literals;
  struct Signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view format;
  };
  static constexpr Signature kSignatures[]{
      {0, "\xFD\x37zXZ\0"sv, "packed with xz"},
      {0, "\x5D\0\0"sv, "packed with lzma"},
      {4, "1AY&SY", "packed with bzip2"},
      {4, "\x17\x72\x45\x38\x50\x90", "packed with bzip2"},
      {0, "\x04\x22\x4D\x18", "packed with lz4"},
      {0, "\x1F\x9D", "packed with compress"},
      {0, "\x1F\x8B", "packed twice"},
      {0, "\x28\xB5\x2F\xFD", "packed twice"},
      {0, "PK\x03\x04", "a zip archive or an Excel workbook"},
      {0, "PK\x05\x06", "a zip archive"},
      {0, "7z\xBC\xAF", "a 7z archive"},
      {0, "Rar!\x1A", "a rar archive"},
      {257, "ustar\0"sv, "a tar archive"},
      {257, "ustar  \0"sv, "a tar archive"},
      {0, "\xD0\xCF\x11\xE0", "an Excel workbook or another Office file"},
      {0, "PAR1\x15", "a Parquet file"},
      {0, "Obj\x01", "an Avro file"},
      {0, "SQLite format 3\0"sv, "an SQLite database"},
  };
  for (const auto& [offset, bytes, format] : kSignatures) {
    if (start.size() > offset && start.substr(offset).starts_with(bytes))
      throw Error("{} is {}, and only text, gzip and zstd can be read. Unpack or export it first.", path, format);
  }
}

}  // namespace millrace::detail
