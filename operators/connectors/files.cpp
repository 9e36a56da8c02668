#include <millrace/operators/connectors/files.hpp>

#include <millrace/engine/core/codec.hpp>
#include <millrace/engine/core/error.hpp>
#include <millrace/operators/connectors/file_list.hpp>
#include <millrace/operators/connectors/files_read.hpp>
#include <millrace/operators/connectors/input_file.hpp>
#include <millrace/operators/connectors/sleep.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <filesystem>
#include <map>

namespace millrace {
namespace detail {
namespace {

using std::chrono::milliseconds;

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status{};
  return (path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) == 0 ? std::optional(status)
                                                                                         : std::nullopt;
}

/// Returns false if the job stopped meanwhile.
bool pause(milliseconds time, RuntimeContext& context) {
  context.before_blocking();
  return sleep_for(time, context.stop_token());
}

class FileInput : public ByteInput {
 public:
  explicit FileInput(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  bool includes(const std::string& file) const final {
    return std::ranges::any_of(paths_, [&](const std::string& path) { return would_list(path, file); });
  }

  std::string subject() const final { return fmt::format("{}", fmt::join(paths_, ", ")); }
  bool is_interruptible() const final { return true; }

 protected:
  std::vector<std::string> paths_;
  std::optional<InputFile> file_;
};

/// Reads each of several files once, from its start to its end.
class WholeFiles : public FileInput {
 public:
  using FileInput::FileInput;

  std::size_t read(std::span<char> buffer, RuntimeContext& context) override { return file_->read(buffer, context); }
  void end_part() override { read_.finish(*file_); }
  std::optional<std::string> position() const override { return read_.encoded(); }

 protected:
  void forget_everything() {
    file_.reset();
    waiting_.clear();
    read_ = {};
  }

  std::string open_next() {
    file_.emplace(waiting_.front());
    read_.begin(waiting_.front());
    waiting_.pop_front();
    return file_->name();
  }

  [[noreturn]] static void throw_changed(const std::string& file) {
    throw Error("{} has been replaced or changed since it was read", file);
  }

  std::deque<std::string> waiting_;
  FilesRead read_;
};

/// The files that are there when the job starts.
class ListedFiles final : public WholeFiles {
 public:
  using WholeFiles::WholeFiles;

  void prepare() override {
    forget_everything();
    total_bytes_ = earlier_bytes_ = 0;
    for (const std::string& path : paths_) {
      const std::vector<std::string> files = list_files(path);
      if (files.empty() && is_pattern(path)) throw Error("no file matches {}. Check the pattern.", path);
      waiting_.insert(waiting_.end(), files.begin(), files.end());
    }
    for (const std::string& path : waiting_) {
      const std::optional<struct stat> status = status_of(path);
      if (!status || (path != "-" && access(path.c_str(), R_OK) != 0)) throw_io_error("open", path);
      endless_ = endless_ || !S_ISREG(status->st_mode);
      total_bytes_ += static_cast<std::uint64_t>(status->st_size);
    }
  }

  bool endless() const override { return endless_; }
  bool is_pipe() const override { return endless_; }

  std::optional<std::string> next_part(RuntimeContext& /*context*/) override {
    if (file_) earlier_bytes_ += file_->bytes_read();
    file_.reset();
    if (waiting_.empty()) return std::nullopt;
    return open_next();
  }

  std::optional<std::string> position() const override {
    return endless_ || std::ranges::count(paths_, "-") > 0 ? std::nullopt : WholeFiles::position();
  }

  void resume(std::string_view position) override {
    read_ = FilesRead::decoded(position);
    std::map<std::string, std::uint64_t> sightings;  // A list may name a file twice.
    std::erase_if(waiting_, [&](const std::string& file) {
      if (++sightings[file] > read_.times_read(file)) return false;
      if (read_.judge(file) != FilesRead::Verdict::read) throw_changed(file);
      earlier_bytes_ += static_cast<std::uint64_t>(status_of(file)->st_size);
      return true;
    });
    if (read_.open().empty()) return;
    const auto open = std::ranges::find(waiting_, read_.open());
    if (open == waiting_.end()) throw Error("it was reading {}, which is no longer among its files", read_.open());
    std::rotate(waiting_.begin(), open, open + 1);
  }

  std::size_t read(std::span<char> buffer, RuntimeContext& context) override {
    const std::size_t count = WholeFiles::read(buffer, context);
    note_progress();
    return count;
  }

  std::optional<FileRange> pass_over(std::size_t size) override {
    const std::optional<FileRange> range = file_->pass_over(size);
    note_progress();
    return range;
  }

  bool at_last_part() const override { return waiting_.empty(); }
  bool is_plain_file() const override { return file_->is_plain(); }

  InputProgress progress() const override {
    return {done_bytes_.load(std::memory_order_relaxed), endless_ ? 0 : total_bytes_};
  }

 private:
  void note_progress() { done_bytes_.store(earlier_bytes_ + file_->bytes_read(), std::memory_order_relaxed); }

  bool endless_ = false;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t earlier_bytes_ = 0;
  std::atomic<std::uint64_t> done_bytes_{0};
};

/// One path, whose file grows and is now and then renamed away or emptied.
class FollowedFile final : public FileInput {
 public:
  FollowedFile(std::vector<std::string> paths, milliseconds interval)
      : FileInput(std::move(paths)), interval_(interval) {}

  void prepare() override {
    begun_ = emptied_ = is_open_ = false;
    catching_up_ = 0;
    if (paths_.size() != 1 || !file_.emplace(paths_.front()).descriptor().is_regular() ||
        Codec::for_file(paths_.front(), Codec::Direction::unpack)) {
      throw Error("follow() takes one plain file. For a folder or a pattern, use watch().");
    }
  }

  bool endless() const override { return true; }

  std::optional<std::string> next_part(RuntimeContext& /*context*/) override {
    if (std::exchange(begun_, true)) file_.emplace(paths_.front());
    tail_.clear();
    is_open_ = true;
    return paths_.front();
  }

  /// The open file's inode and size, or none if its successor is next.
  std::optional<std::string> position() const override {
    return to_bytes(is_open_ ? std::optional(std::pair(inode_of(*file_), file_->bytes_read())) : std::nullopt);
  }

  /// A file that has been rotated meanwhile is looked for in the same folder.
  void resume(std::string_view position) override {
    const auto open = from_bytes<std::optional<std::pair<std::uint64_t, std::uint64_t>>>(position);
    if (!open) return;
    catching_up_ = open->second;
    if (inode_of(*file_) == open->first) return;
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::absolute(paths_.front()).parent_path())) {
      const std::optional<struct stat> status = status_of(entry.path());
      if (status && S_ISREG(status->st_mode) && status->st_ino == open->first) return void(file_.emplace(entry.path()));
    }
  }

  std::size_t read(std::span<char> buffer, RuntimeContext& context) override {
    while (!(emptied_ = was_emptied())) {
      // Looking first, and reading after, catches what was written to the old file just before the change.
      const bool replaced = has_successor();
      const std::size_t count = file_->read(buffer, context);
      const std::size_t kept = std::min(count, kTailBytes);
      if (count > 0)
        tail_.append(buffer.data() + count - kept, kept).erase(0, std::max(tail_.size(), kTailBytes) - kTailBytes);
      if (count > 0) return count;
      if (replaced || file_->bytes_read() < catching_up_) break;
      if (!pause(interval_, context)) return 0;
    }
    catching_up_ = 0;
    return 0;
  }

  bool broke_off() const override { return emptied_; }
  void end_part() override { is_open_ = false; }

 private:
  static constexpr std::size_t kTailBytes = 64;

  static std::uint64_t inode_of(const InputFile& file) { return file.descriptor().status().st_ino; }

  /// The size would not tell, as the file may have grown again since.
  bool was_emptied() {
    std::string now(tail_.size(), '\0');
    const auto offset = static_cast<off_t>(file_->bytes_read() - tail_.size());
    return pread(file_->descriptor().number(), now.data(), now.size(), offset) != std::ssize(now) || now != tail_;
  }

  /// An empty new file does not count: its writer may still be using the old one.
  bool has_successor() {
    const std::optional<struct stat> named = status_of(paths_.front());
    const struct stat open = file_->descriptor().status();
    return named && named->st_size > 0 && (named->st_ino != open.st_ino || named->st_dev != open.st_dev);
  }

  milliseconds interval_;
  bool begun_ = false;
  bool emptied_ = false;
  bool is_open_ = false;
  std::uint64_t catching_up_ = 0;  // A file that ends before this is not the one that was being read.
  std::string tail_;               // The last bytes read.
};

/// Every file that is there or appears.
class WatchedFiles final : public WholeFiles {
 public:
  WatchedFiles(std::vector<std::string> paths, milliseconds interval)
      : WholeFiles(std::move(paths)), interval_(interval) {}

  void prepare() override {
    if (interval_ <= milliseconds(0)) throw Error("watch() needs an interval above zero.");
    for (const std::string& path : paths_) {
      if (!is_pattern(path) && !status_of(path)) throw_io_error("watch", path);
    }
    forget_everything();
    seen_.clear();
    scan();
  }

  bool endless() const override { return true; }

  std::optional<std::string> next_part(RuntimeContext& context) override {
    file_.reset();
    while (waiting_.empty()) {
      if (!pause(interval_, context)) return std::nullopt;
      scan();
    }
    return open_next();
  }

  void resume(std::string_view position) override {
    read_ = FilesRead::decoded(position);
    for (auto& [file, sighting] : seen_) {
      const FilesRead::Verdict verdict = read_.judge(file);
      if (verdict == FilesRead::Verdict::grown_or_cut && file != read_.open()) throw_changed(file);
      sighting.taken = verdict == FilesRead::Verdict::read || file == read_.open();
    }
    if (!read_.open().empty()) waiting_.push_back(read_.open());
  }

 private:
  using Time = std::pair<std::int64_t, std::uint32_t>;

  struct Sighting {
    std::pair<std::uint64_t, Time> identity;  // An inode's number is soon used again, so its birth counts too.
    std::pair<std::uint64_t, Time> version;   // Size and last change.
    bool taken = false;
  };

  static std::optional<Sighting> look_at(const std::string& file) {
    struct statx status{};
    if (statx(AT_FDCWD, file.c_str(), 0, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) return std::nullopt;
    return Sighting{{status.stx_ino, {status.stx_btime.tv_sec, status.stx_btime.tv_nsec}},
                    {status.stx_size, {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec}}};
  }

  void scan() {
    std::map<std::string, Sighting> now;
    for (const std::string& path : paths_) {
      for (const std::string& file : list_files(path)) {
        std::optional<Sighting> sighting = look_at(file);
        if (!sighting || now.contains(file)) continue;
        sighting->taken = take_if_settled(file, *sighting);
        now.emplace(file, *sighting);
      }
    }
    seen_ = std::move(now);
    read_.forget_all_but([this](const std::string& file) { return seen_.contains(file); });
  }

  bool take_if_settled(const std::string& file, const Sighting& now) {
    const auto earlier = seen_.find(file);
    if (earlier == seen_.end() || earlier->second.identity != now.identity) return false;
    const bool settled = earlier->second.version == now.version && now.version.first > 0;
    if (earlier->second.taken && !settled) {
      throw Error("{} changed after it was read. Move files in when they are complete, or watch at a longer interval.",
                  file);
    }
    if (settled && !earlier->second.taken) waiting_.push_back(file);
    return settled;
  }

  milliseconds interval_;
  std::map<std::string, Sighting> seen_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<ByteInput> Files::make_input() const {
  if (mode_ == Mode::follow) return std::make_unique<detail::FollowedFile>(paths_, interval_);
  if (mode_ == Mode::watch) return std::make_unique<detail::WatchedFiles>(paths_, interval_);
  return std::make_unique<detail::ListedFiles>(paths_);
}

}  // namespace millrace
