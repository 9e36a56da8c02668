#include <millrace/operators/connectors/compression.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/operators/formats/values.hpp>

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <filesystem>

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
    if (!packs_ && ended_ && in.empty()) return 0;
    if (!packs_ && ended_) inflateReset(&stream_);  // `cat a.gz b.gz` is a gzip file too.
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
  std::string path_;
  bool packs_;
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

}  // namespace millrace::detail
