#include <millrace/operators/connectors/files/rolling_writer.hpp>

#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/connectors/files/pending_file.hpp>
#include <millrace/operators/connectors/publication_record.hpp>

#include <unistd.h>

#include <filesystem>
#include <set>

namespace millrace::detail {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

/// The names of a series of files.
class Series {
 public:
  explicit Series(const fs::path& path) : folder_(path.parent_path()) {
    const std::string name = path.filename();
    const std::size_t dot = std::min(name.find('.', 1), name.size());
    stem_ = name.substr(0, dot) + '-';
    extension_ = name.substr(dot);
  }

  const fs::path& folder() const { return folder_; }
  fs::path numbered(std::uint64_t number) const {
    return folder_ / fmt::format("{}{:06}{}", stem_, number, extension_);
  }

  /// The numbers of the published files or, given a `tag`, of the files in progress that have that tag.
  std::set<std::uint64_t> numbers(FileSystem& files, const std::string& tag = "") const {
    const std::string prefix = (tag.empty() ? "" : ".") + stem_;
    const std::string suffix = extension_ + (tag.empty() ? "" : '.' + tag + ".inprogress");
    return numbers_in_names(files, folder_, prefix, suffix);
  }

 private:
  fs::path folder_;
  std::string stem_;
  std::string extension_;
};

struct SeriesProgress {
  std::uint64_t last_number = 0;                    ///< Of the last file that was begun.
  std::map<std::uint64_t, std::string> complete{};  ///< The tags of those that are yet to be published.
  std::optional<PendingFile::Progress> open{};
  std::uint64_t open_bytes = 0;  ///< Before packing.
  std::string first_file{};      ///< Resolved. It is empty from the first release, which kept no PublicationRecord.

  MILLRACE_SAVED_FIELDS(SeriesProgress, last_number, complete, open, open_bytes, first_file)
};

class RollingWriter final : public Operator {
 public:
  RollingWriter(OperatorContext& context, RollingFiles limits, Series series, std::string header)
      : context_(context),
        files_(*context.settings().files),
        limits_(std::move(limits)),
        series_(std::move(series)),
        header_(std::move(header)),
        record_(context.settings(), "rolled", series_.numbered(1)) {}

  void restore(const Restored& restored) override {
    restored.inherit<SeriesProgress>("files", [&](const SeriesProgress& progress) {
      const std::string& path = restored.saved().subject;
      if (resolved_path(path) != resolved_path(limits_.path.string()) && progress.first_file != series_.numbered(1))
        restored.refuse(fmt::format("its path was {}, and is now {}", path, limits_.path.string()));
      if (!progress.first_file.empty()) require_complete_files(progress, restored);
      if (progress.open)
        PendingFile::require_source(context_.settings(), series_.numbered(progress.last_number), *progress.open,
                                    restored);
      restored_ = progress;
    });
  }

  void start() override {
    if (restored_) return go_back_to(*restored_);
    const std::set<std::uint64_t> published = series_.numbers(files_);
    if (context_.stores_checkpoints()) files_.sync_folder(series_.folder() / "..");  // It may just have been made.
    number_ = published.empty() ? 0 : *published.rbegin();
    record_.set(0);
  }

  void process(Batch& batch) override {
    for (const std::string& chunk : batch.records<std::string>()) {
      if (file_ && bytes_ + chunk.size() > limits_.max_bytes) roll();
      if (!file_) begin_file();
      file_->write(chunk);
      bytes_ += chunk.size();
    }
  }

  void on_wake() override {
    if (!file_) return;
    if (Clock::now() >= due_) {
      roll();
    } else {
      context_.wake_at(due_);
    }
  }

  CheckpointNumber prepare_commit(Checkpoint checkpoint) override {
    latest_checkpoint_ = checkpoint.number;
    return file_ && !checkpoint.is_last ? checkpoint_before_file_ : checkpoint.number;
  }

  void finish() override {
    if (file_ && context_.stores_checkpoints()) roll();
  }

  void save(Snapshot& snapshot) override {
    if (file_ && snapshot.checkpoint().is_last) roll();
    saved_ = complete_;
    if (!saved_.empty())
      snapshot.before_completing([&files = files_, folder = series_.folder()] { files.sync_folder(folder); });
    snapshot.put_made(
        "files", SeriesProgress{number_, saved_, file_ ? std::optional(file_->save(snapshot)) : std::nullopt, bytes_,
                                series_.numbered(1)});
  }

  void commit(CheckpointNumber /*safe*/) override {
    if (saved_.empty()) return;
    const std::map<std::uint64_t, std::string> saved = std::exchange(saved_, {});
    for (const auto& [number, tag] : saved) {
      files_.rename(PendingFile::temporary_name(series_.numbered(number), tag), series_.numbered(number),
                    FileSystem::Existing::refuse);
      complete_.erase(number);
    }
    files_.sync_folder(series_.folder());
    record_.set(saved.rbegin()->first);
  }

  void close() override {
    const auto file = std::exchange(file_, nullptr);
    if (!file || context_.cursor().halted()) return;
    file->finish(context_);
    context_.on_success([file] { file->publish(FileSystem::Existing::refuse); });
  }

 private:
  void begin_file() {
    checkpoint_before_file_ = latest_checkpoint_;
    open_file(++number_, std::nullopt);
    file_->write(header_);
    bytes_ = header_.size();
  }

  void open_file(std::uint64_t number, const std::optional<PendingFile::Progress>& from) {
    file_ = std::make_shared<PendingFile>(context_.settings(), series_.numbered(number), from);
    due_ = Clock::now() + std::min<std::chrono::milliseconds>(limits_.max_age, std::chrono::years(100));
    context_.wake_at(due_);
  }

  void roll() {
    file_->finish(context_);
    if (context_.stores_checkpoints()) {
      complete_.emplace(number_, file_->leave());
    } else {
      file_->publish(FileSystem::Existing::refuse);
    }
    file_.reset();
  }

  /// Refuses the restore if a file that was complete at the checkpoint is lost. A missing file is not lost if it was
  /// published, since a reader may have taken it away.
  void require_complete_files(const SeriesProgress& progress, const Restored& restored) const {
    const std::uint64_t published = record_.highest();
    for (const auto& [number, tag] : progress.complete) {
      const std::string name = series_.numbered(number);
      const std::string temporary = PendingFile::temporary_name(name, tag);
      if (number <= published || files_.exists(temporary) || files_.exists(name)) continue;
      restored.refuse(fmt::format("{} has gone, and there is no record that it was published as {}{}", temporary, name,
                                  record_.way_to_add(number)));
    }
  }

  /// Files from after the checkpoint hold records that will now be written again.
  void go_back_to(const SeriesProgress& progress) {
    number_ = progress.last_number;
    bytes_ = progress.open_bytes;
    for (const auto& [number, tag] : progress.complete) {
      const std::string temporary = PendingFile::temporary_name(series_.numbered(number), tag);
      if (files_.exists(temporary)) files_.rename(temporary, series_.numbered(number), FileSystem::Existing::refuse);
    }
    if (progress.open) open_file(number_, progress.open);
    for (const std::uint64_t number : series_.numbers(files_)) {
      if (number < (progress.open ? number_ : number_ + 1)) continue;
      const std::string hidden = PendingFile::superseded_name(series_.numbered(number));
      files_.rename(series_.numbered(number), hidden, FileSystem::Existing::replace);
      context_.logger().warning("{} is from after the checkpoint, and will be written again. It is now {}",
                                series_.numbered(number).string(), hidden);
    }
    const std::string tag = PendingFile::tag_for(context_.settings());
    for (const std::uint64_t number : series_.numbers(files_, tag)) {
      if (number > number_) files_.remove(PendingFile::temporary_name(series_.numbered(number), tag));
    }
    files_.sync_folder(series_.folder());
    record_.set(progress.open ? number_ - 1 : number_);
  }

  OperatorContext& context_;
  FileSystem& files_;
  RollingFiles limits_;
  Series series_;
  std::string header_;
  PublicationRecord record_;
  std::optional<SeriesProgress> restored_;
  std::uint64_t number_ = 0;
  std::shared_ptr<PendingFile> file_;
  std::uint64_t bytes_ = 0;
  Clock::time_point due_;
  std::map<std::uint64_t, std::string> complete_;
  std::map<std::uint64_t, std::string> saved_;  // Those that the latest checkpoint holds.
  CheckpointNumber latest_checkpoint_ = 0;
  CheckpointNumber checkpoint_before_file_ = 0;
};

}  // namespace

Node rolling_writer_node(const RollingFiles& files, std::string header) {
  if (files.max_bytes == 0 || files.max_age.count() <= 0)
    throw Error("RollingFiles needs a max_bytes and a max_age above zero.");
  const Series series(resolved_path(files.path.string()));
  const std::map<std::string, std::string> settings{{"header", header_setting(header)}};
  return {.kind = "writer",
          .make_operator = OperatorFactory(
              [files, series, header = std::move(header)](OperatorContext& context) {
                return std::make_unique<RollingWriter>(context, files, series, header);
              },
              StateSpec{{{"files", schema_of<SeriesProgress>}}, settings, files.path.string()}),
          .prepare =
              [series](bool /*has_saved_state*/) {
                FileSystem::local()->make_folders(series.folder());
                if (access(series.folder().c_str(), W_OK) != 0) throw_io_error("write to", series.folder().native());
              },
          .starts_stage = true,
          .sink = {.writes_file = series.numbered(1)}};
}

}  // namespace millrace::detail
