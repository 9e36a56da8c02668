#include <millrace/operators/connectors/files/follow/follower.hpp>

#include <millrace/engine/io/file_system.hpp>
#include <millrace/operators/connectors/files/file_list.hpp>
#include <millrace/operators/connectors/files/follow/rotation_scan.hpp>
#include <millrace/operators/connectors/read_position.hpp>
#include <millrace/operators/connectors/sleep.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ctime>
#include <thread>

namespace millrace::detail {
namespace {

struct FollowedLogs {
  FileTime started{};
  std::vector<FollowedFile::State> files{};

  MILLRACE_SAVED_FIELDS(FollowedLogs, started, files)
};

/// The processor time that this thread has used.
std::chrono::nanoseconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// The first release saved a ReadPosition for its one file, with the inode in `input`.
FollowedLogs migrate(const ReadPosition& position, const std::string& path, FileTime now) {
  using Open = std::optional<std::pair<std::uint64_t, std::uint64_t>>;
  if (position.input.size() != 1 && position.input.size() != to_bytes(Open(std::in_place)).size())
    throw Error("its files were not read with follow()");
  const auto open = from_bytes<Open>(position.input);
  if (!open) return {now};
  return {now,
          {{.log = path, .root = path, .path = path, .stamp = {.inode = open->first}, .position = position.in_part()}}};
}

/// Reads each log's files in order, and takes turns among the logs. Between blocks it lists their folders, and has a
/// RotationScan bring its files up to date.
class LogFollower final : public BlockReader {
 public:
  LogFollower(std::vector<std::string> paths, std::chrono::milliseconds interval, bool allows_gaps, TextRules rules)
      : BlockReader(std::move(rules)), paths_(std::move(paths)), interval_(interval), allows_gaps_(allows_gaps) {}

  bool endless() const override { return true; }
  bool is_interruptible() const override { return true; }
  bool includes(const std::string& file) const override { return would_list(paths_, file); }

  StateSpec state_spec() const override {
    return {{{"logs", schema_of<FollowedLogs>}, {"position", schema_of<ReadPosition>}},
            {},
            fmt::format("{}", fmt::join(paths_, ", "))};
  }

  void prepare(bool has_saved_state) override {
    for (const std::string& path : paths_) {
      std::error_code error;
      const std::filesystem::file_status status = std::filesystem::status(path, error);
      if (path == "-" || is_other(status))
        throw Error("follow() takes files, and {} is none. Read it without follow().", path);
      errno = error.value();
      // A log that is being rotated may be missing for a while, but at a first start that is more likely a typing
      // error.
      if (error && !is_pattern(path) && !has_saved_state) throw_io_error("open", path);
    }
    begin({std::chrono::system_clock::now()}, true);
    if (!has_saved_state) run_first_scan();
  }

  bool next(TextBlock& block, std::size_t bytes, RuntimeContext& context) override {
    while (true) {
      if (Clock::now() >= scan_due_) run_scan();
      for (const std::string& gap : std::exchange(allowed_gaps_, {}))
        context.logger().warning("{}. The job goes on.", gap);
      // What can still be read comes before the error, unless there is no end of it.
      if (has_trouble_lasted(2 * kRotationGrace)) give_up();
      const std::chrono::nanoseconds work_before = thread_time();
      if (read_some_log(block, bytes)) return true;
      const Clock::duration pause = pause_after(thread_time() - work_before);
      if (has_trouble_lasted(kPatience)) give_up();
      context.before_blocking();
      if (!sleep_for(std::chrono::ceil<std::chrono::microseconds>(pause), context.stop_token())) return false;
    }
  }

  bool wind_down(RuntimeContext& /*context*/) override {
    return std::ranges::any_of(files_, [](const auto& file) { return file->stop_waiting(); });
  }

  bool keep_position() override { return true; }

  void save(Snapshot& snapshot, RuntimeContext& /*context*/) override {
    FollowedLogs logs{started_};
    for (const auto& file : files_) logs.files.push_back(file->saved());
    snapshot.put_made("logs", std::move(logs));
  }

  void restore(const Restored& restored, RuntimeContext& /*context*/) override {
    restored.inherit<ReadPosition>("position", [&](const ReadPosition& position) {
      begin(migrate(position, paths_.front(), started_), true);
      run_first_scan();
    });
    restored.inherit<FollowedLogs>("logs", [&](FollowedLogs logs) {
      respell(logs.files);
      begin(std::move(logs), false);
      run_first_scan();
    });
  }

  std::optional<std::string> change_since(const Restored& restored) const override {
    for (const FollowedLogs& logs : restored.all<FollowedLogs>("logs")) {
      for (const ListedFile& listed : list_logs(paths_, {})) {
        const auto is_it = [&](const FollowedFile::State& file) { return file.stamp.is_same_version(listed.stamp); };
        if (listed.is_wanted && listed.stamp.size > 0 && std::ranges::none_of(logs.files, is_it))
          return listed.path + " has been written to";
      }
    }
    return std::nullopt;
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// In the middle of a rotation, files seem to be missing. Trouble counts once nothing has changed for this long.
  static constexpr std::chrono::seconds kPatience{1};

  struct Trouble {
    std::string message;
    std::vector<std::pair<std::string, std::uint64_t>> rotated_sizes;
    bool is_gap;

    bool operator==(const Trouble&) const = default;
  };

  void begin(FollowedLogs logs, bool is_first) {
    files_.clear();
    for (FollowedFile::State& state : logs.files)
      files_.push_back(std::make_unique<FollowedFile>(rules(), std::move(state)));
    started_ = logs.started;
    is_first_scan_ = is_first;
    scanned_at_.reset();
    trouble_.reset();
    scan_due_ = {};
  }

  /// The job may now name the same folders in another way.
  void respell(std::vector<FollowedFile::State>& files) const {
    std::map<std::string, std::string> spellings;
    const auto place_of = [](const std::string& path) { return resolved_path(folder_prefix(path) + '.'); };
    for (const std::string& path : paths_) {
      for (const std::string& file : list_files(path)) spellings.emplace(place_of(file), folder_prefix(file));
    }
    for (FollowedFile::State& file : files) {
      const std::string place = place_of(file.root);
      const std::size_t length = folder_prefix(file.root).size();
      if (!file.is_rotated && !includes(place + '/' + file.root.substr(length)) && !includes(resolved_path(file.root)))
        throw Error("it was following {}, which is no longer among its files", file.root);
      if (!spellings.contains(place)) continue;
      for (std::string* path : {&file.log, &file.root, &file.path}) path->replace(0, length, spellings[place]);
    }
  }

  /// However many files there are, an idle job spends only a small share of its time looking at them.
  Clock::duration pause_after(std::chrono::nanoseconds work) const {
    constexpr int kTimesAsLong = 200;
    return std::clamp<Clock::duration>(kTimesAsLong * work, interval_, kRotationGrace / 2);
  }

  void run_first_scan() {
    for (run_scan(); !scanned_at_; run_scan()) {
      if (has_trouble_lasted(kPatience)) give_up();
      std::this_thread::sleep_for(interval_);
    }
  }

  std::vector<ListedFile> list() const {
    std::set<std::string> roots;
    for (const auto& file : files_) roots.insert(file->state().root);
    return list_logs(paths_, std::move(roots));
  }

  void run_scan(bool accepts_gaps = false) {
    const Clock::time_point start = Clock::now();
    const std::chrono::nanoseconds work_before = thread_time();
    const std::vector<ListedFile> listing = list();
    scan_due_ = start + pause_after(thread_time() - work_before);
    try {
      RotationScan scan(files_, listing,
                        {is_first_scan_, started_, scanned_at_ && start - *scanned_at_ < kRotationGrace});
      if (scan.has_changes() && !scan.agrees_with(list())) return void(scan_due_ = {});
      if (!scan.gaps().empty() && !accepts_gaps) return note_trouble(scan.gaps().front(), true, listing);
      allowed_gaps_ = scan.gaps();
      std::move(scan).apply(files_, rules());
    } catch (const Error& error) {
      return note_trouble(error.what(), false, listing);
    }
    scanned_at_ = start;
    is_first_scan_ = false;
    trouble_.reset();
  }

  void note_trouble(std::string message, bool is_gap, const std::vector<ListedFile>& listing) {
    Trouble trouble{std::move(message), {}, is_gap};
    for (const ListedFile& file : listing) {
      if (file.is_rotated) trouble.rotated_sizes.emplace_back(file.path, file.stamp.size);
    }
    troubled_until_ = Clock::now();
    if (trouble != trouble_) troubled_since_ = troubled_until_;
    trouble_ = std::move(trouble);
  }

  bool has_trouble_lasted(Clock::duration time) const { return trouble_ && troubled_until_ - troubled_since_ >= time; }

  void give_up() {
    if (!trouble_->is_gap) throw Error(trouble_->message);
    if (!allows_gaps_)
      throw Error("{}. To go on with the lines that are left, call allow_gaps() after follow().", trouble_->message);
    run_scan(true);
  }

  /// Starts after the log that gave the last block.
  bool read_some_log(TextBlock& block, std::size_t bytes) {
    const auto log_of = [](const std::unique_ptr<FollowedFile>& file) -> const std::string& {
      return file->state().log;
    };
    auto first = std::ranges::upper_bound(files_, last_log_, {}, log_of);
    for (std::size_t tried = 0; tried < files_.size();) {
      if (first == files_.end()) first = files_.begin();
      const std::span log(first, std::ranges::upper_bound(files_, log_of(*first), {}, log_of));
      if (read_log(log, block, bytes)) {
        last_log_ = log_of(*first);
        return true;
      }
      tried += log.size();
      first += std::ssize(log);
    }
    return false;
  }

  bool read_log(std::span<std::unique_ptr<FollowedFile>> log, TextBlock& block, std::size_t bytes) {
    for (std::size_t at = 0; at < log.size(); ++at) {
      const auto neighbour = [log](std::size_t index) { return index < log.size() ? log[index].get() : nullptr; };
      const FollowedFile::Progress progress = log[at]->read(block, bytes, neighbour(at - 1), neighbour(at + 1));
      if (log[at]->is_cut()) scan_due_ = {};
      if (progress != FollowedFile::Progress::idle) return progress == FollowedFile::Progress::gave_block;
    }
    return false;
  }

  std::vector<std::string> paths_;
  std::chrono::milliseconds interval_;
  bool allows_gaps_;
  FollowedFiles files_;
  FileTime started_{};
  std::string last_log_;

  bool is_first_scan_ = true;
  std::optional<Clock::time_point> scanned_at_;  // Of the last scan that was applied.
  Clock::time_point scan_due_;
  std::optional<Trouble> trouble_;
  Clock::time_point troubled_since_;
  Clock::time_point troubled_until_;
  std::vector<std::string> allowed_gaps_;  // Yet to be logged.
};

}  // namespace

std::unique_ptr<BlockReader> make_follower(std::vector<std::string> paths, std::chrono::milliseconds interval,
                                           bool allows_gaps, TextRules rules) {
  return std::make_unique<LogFollower>(std::move(paths), interval, allows_gaps, std::move(rules));
}

}  // namespace millrace::detail
