#include <millrace/operators/connectors/files/files.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/connectors/files/file_list.hpp>
#include <millrace/operators/connectors/files/files_read.hpp>
#include <millrace/operators/connectors/files/follow/follower.hpp>
#include <millrace/operators/connectors/files/input_file.hpp>
#include <millrace/operators/connectors/sleep.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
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

/// Reads each of several files once, from its start to its end.
class WholeFiles : public ByteInput {
 public:
  explicit WholeFiles(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  bool includes(const std::string& file) const final { return would_list(paths_, file); }
  std::string subject() const final { return fmt::format("{}", fmt::join(paths_, ", ")); }
  bool is_interruptible() const final { return true; }
  std::size_t read(std::span<char> buffer, RuntimeContext& context) override { return file_->read(buffer, &context); }
  void note_hash(std::uint64_t hash) final { read_.finish(*file_, hash); }
  std::optional<std::string> position() const override { return read_.encoded(); }

  /// A file that has gone is no change, since input is often moved away once it has been read.
  std::optional<std::string> change_since(std::string_view position) const final {
    std::vector<std::string> files = list_all();
    std::erase_if(files, [](const std::string& file) { return !FileStamp::of(file); });
    FilesRead read = FilesRead::decoded(position);
    read.find_new_names(files);
    const bool was_cut_short = !read.open().empty();  // By drain(), which leaves files unread on purpose.
    for (const std::string& file : files) {
      const FilesRead::Comparison comparison = read.compare(file);
      if (comparison == FilesRead::Comparison::unread && !was_cut_short) return file + " has been added";
      if (comparison == FilesRead::Comparison::grown_or_cut) return file + " has grown or shrunk";
      if (comparison == FilesRead::Comparison::replaced) return file + " has been replaced or changed";
    }
    return std::nullopt;
  }

 protected:
  void forget_everything() {
    file_.reset();
    waiting_.clear();
    read_ = {};
  }

  std::vector<std::string> list_all() const {
    std::vector<std::string> files;
    for (const std::string& path : paths_) std::ranges::move(list_files(path), std::back_inserter(files));
    return files;
  }

  [[noreturn]] static void throw_changed(const std::string& file) {
    throw Error("{} has been replaced or changed since it was read", file);
  }

  [[noreturn]] void throw_open_file_gone() const {
    throw Error("it was reading {}, which is no longer among its files", read_.open());
  }

  std::vector<std::string> paths_;
  std::unique_ptr<InputFile> file_;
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
    file_ = std::make_unique<InputFile>(waiting_.front());
    read_.begin(waiting_.front());
    waiting_.pop_front();
    return file_->name();
  }

  std::optional<std::string> position() const override {
    return endless_ || std::ranges::contains(paths_, "-") ? std::nullopt : WholeFiles::position();
  }

  void resume(std::string_view position) override {
    read_ = FilesRead::decoded(position);
    read_.find_new_names({waiting_.begin(), waiting_.end()});
    std::map<std::string, std::uint64_t> times_listed;  // A list may name a file twice.
    std::erase_if(waiting_, [&](const std::string& file) {
      if (++times_listed[file] > read_.times_read(file)) return false;
      if (read_.compare(file) != FilesRead::Comparison::read) throw_changed(file);
      earlier_bytes_ += static_cast<std::uint64_t>(status_of(file)->st_size);
      return true;
    });
    if (read_.open().empty()) return;
    const auto open = std::ranges::find(waiting_, read_.open());
    if (open == waiting_.end()) throw_open_file_gone();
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
    while (!open_next()) {
      context.before_blocking();
      if (!sleep_until(scanned_at_ + interval_, context.stop_token())) return std::nullopt;
      scan();
    }
    return file_->name();
  }

  void resume(std::string_view position) override {
    read_ = FilesRead::decoded(position);
    read_.find_new_names(list_all());
    for (auto& [file, seen] : seen_) {
      const FilesRead::Comparison comparison = read_.compare(file);
      if (comparison == FilesRead::Comparison::grown_or_cut && file != read_.open()) throw_changed(file);
      seen.taken = comparison == FilesRead::Comparison::read || file == read_.open();
    }
    if (read_.open().empty()) return;
    if (!seen_.contains(read_.open())) throw_open_file_gone();
    waiting_.push_back(read_.open());
  }

 private:
  struct SeenFile {
    FileStamp stamp;
    bool taken = false;
  };

  using SeenFiles = std::map<std::string, SeenFile>;

  /// A file that has gone since it was queued is passed over. One that has changed must settle again.
  bool open_next() {
    for (file_.reset(); !file_ && !waiting_.empty(); waiting_.pop_front()) {
      SeenFile& seen = seen_.at(waiting_.front());
      file_ = InputFile::open_if_there(waiting_.front());
      seen.taken = file_ && file_->stamp().is_same_version(seen.stamp);
      if (!seen.taken) file_.reset();
    }
    if (file_) read_.begin(file_->name());
    return file_ != nullptr;
  }

  void scan() {
    std::multimap<std::uint64_t, const SeenFiles::value_type*> by_inode;
    for (const auto& entry : seen_) by_inode.emplace(entry.second.stamp.inode, &entry);
    SeenFiles now;
    FilesRead::Renames renames;
    for (const std::string& file : list_all()) {
      const std::optional<FileStamp> stamp = FileStamp::of(file);
      if (!stamp || now.contains(file)) continue;
      const SeenFiles::value_type* earlier = nullptr;  // Under any name, so that a rename does not have it read again.
      for (auto [entry, end] = by_inode.equal_range(stamp->inode); entry != end; ++entry) {
        const auto& [name, seen] = *entry->second;
        if (name == file ? seen.stamp.is_same_file(*stamp) : earlier == nullptr && seen.stamp.is_same_version(*stamp))
          earlier = entry->second;
      }
      if (earlier != nullptr && earlier->second.taken && earlier->first != file)
        renames.emplace_back(earlier->first, file);
      now.emplace(file, SeenFile{*stamp, earlier != nullptr && take_if_settled(file, *stamp, earlier->second)});
    }
    seen_ = std::move(now);
    scanned_at_ = std::chrono::steady_clock::now();
    read_.note_new_names(renames);
    read_.forget_all_but([this](const std::string& file) { return seen_.contains(file); });
  }

  bool take_if_settled(const std::string& file, const FileStamp& stamp, const SeenFile& seen) {
    const bool settled = seen.stamp.is_same_version(stamp) && stamp.size > 0;
    if (seen.taken && !settled) {
      throw Error("{} changed after it was read. Move files in when they are complete, or use follow().", file);
    }
    if (settled && !seen.taken) waiting_.push_back(file);
    return settled;
  }

  milliseconds interval_;
  SeenFiles seen_;
  std::chrono::steady_clock::time_point scanned_at_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<detail::BlockReader> Files::make_reader(detail::TextRules rules) const {
  if (mode_ == Mode::follow) return detail::make_follower(paths_, interval_, allows_gaps_, std::move(rules));
  if (mode_ == Mode::watch)
    return make_input_reader(std::make_unique<detail::WatchedFiles>(paths_, interval_), std::move(rules));
  return make_input_reader(std::make_unique<detail::ListedFiles>(paths_), std::move(rules));
}

}  // namespace millrace
