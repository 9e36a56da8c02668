#include <millrace/operators/connectors/files/file_stamp.hpp>

#include <millrace/engine/base/error.hpp>

#include <fcntl.h>
#include <sys/stat.h>

namespace millrace::detail {
namespace {

std::optional<FileStamp> stamp_at(int descriptor, const char* path, int flags) {
  struct statx status{};
  if (statx(descriptor, path, flags, STATX_BASIC_STATS | STATX_BTIME, &status) != 0 || !S_ISREG(status.stx_mode))
    return std::nullopt;
  const auto time_of = [](const statx_timestamp& time) {
    return FileTime(std::chrono::nanoseconds(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec));
  };
  return FileStamp{status.stx_ino, (status.stx_mask & STATX_BTIME) != 0 ? time_of(status.stx_btime) : FileTime(),
                   status.stx_size, time_of(status.stx_mtime)};
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const std::string& path) { return stamp_at(AT_FDCWD, path.c_str(), 0); }
FileStamp FileStamp::of(int descriptor) { return stamp_at(descriptor, "", AT_EMPTY_PATH).value_or(FileStamp{}); }

}  // namespace millrace::detail
