#include <millrace/operators/connectors/files/file_output.hpp>

#include <millrace/engine/base/scope_exit.hpp>
#include <millrace/operators/connectors/descriptor.hpp>
#include <millrace/operators/connectors/files/pending_file.hpp>
#include <millrace/operators/connectors/text_sink.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

namespace millrace::detail {
namespace {

/// Stdout, a pipe, a device or a descriptor that the process was given, which cannot be replaced as a file is.
class DirectOutput final : public ByteOutput {
 public:
  DirectOutput(std::string path, std::optional<int> descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  void prepare() override {
    out_.emplace(descriptor_ ? Descriptor::duplicate(*descriptor_, path_)
                             : Descriptor::open(path_, O_WRONLY | O_APPEND, path_));
  }

  void write(std::string_view records, RuntimeContext& context) override {
    if (descriptor_ != STDOUT_FILENO) return out_->write(records, context);
    // Holding stdio's lock keeps lines whole, whichever sinks or threads of the host also print.
    if (ftrylockfile(stdout) != 0) {
      context.before_blocking();
      flockfile(stdout);
    }
    const ScopeExit finally([] { funlockfile(stdout); });
    if (std::fflush(stdout) != 0) throw_io_error("write", "stdout");
    out_->write(records, context);
  }

 private:
  std::string path_;
  std::optional<int> descriptor_;
  std::optional<Descriptor> out_;
};

class FileWriter final : public Operator {
 public:
  FileWriter(OperatorContext& context, std::string path, std::string header)
      : context_(context), path_(std::move(path)), header_(std::move(header)) {}

  void restore(const Restored& restored) override {
    restored.inherit<PendingFile::Progress>("file", [&](const PendingFile::Progress& progress) {
      PendingFile::require_source(context_.settings(), path_, progress, restored);
      restored_ = progress;
    });
  }

  void start() override {
    file_ = std::make_shared<PendingFile>(context_.settings(), path_, restored_);
    if (!restored_) file_->write(header_);
    context_.on_success([file = file_] { file->publish(FileSystem::Existing::replace); });
  }

  void process(Batch& batch) override {
    for (const std::string& chunk : batch.records<std::string>()) file_->write(chunk);
  }

  CheckpointNumber prepare_commit(Checkpoint checkpoint) override { return checkpoint.is_last ? checkpoint.number : 0; }
  void save(Snapshot& snapshot) override { snapshot.put_made("file", file_->save(snapshot)); }

  /// A piped input was cut short, so an existing file may be the complete output, and must not be replaced by a partial
  /// one. The exception is a file that this job published at an earlier stop.
  bool accept_broken_input() override {
    spares_older_file_ = context_.settings().files->exists(path_) && !(restored_ && file_->extends_destination());
    return !spares_older_file_;
  }

  void close() override {
    const std::shared_ptr<PendingFile> file = std::exchange(file_, nullptr);
    if (!file || context_.cursor().halted()) return;
    file->finish(context_);
    if (!spares_older_file_) return;
    context_.logger().warning(
        "the job stopped before the end of its piped input, so {} stays as it was. Only drain() or --drain would have "
        "replaced it. The part that was written is in {}",
        path_, PendingFile::temporary_name(resolved_path(path_), file->leave()));
  }

 private:
  OperatorContext& context_;
  std::string path_;
  std::string header_;
  std::optional<PendingFile::Progress> restored_;
  std::shared_ptr<PendingFile> file_;
  bool spares_older_file_ = false;
};

/// The number of the open file that a path such as `/dev/stdout` or `/dev/fd/3` leads to.
std::optional<int> descriptor_behind(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  const std::string descriptors = resolved_path("/proc/self/fd");
  std::error_code no_link;
  for (int links = 0; links < kMostLinks && !no_link; ++links) {
    const std::filesystem::path folder = resolved_path(folder_of(path));
    if (int number = 0; folder == descriptors && parse_setting(path.filename().native(), number)) return number;
    path = folder / read_symlink(path, no_link);
  }
  return std::nullopt;
}

/// Refuses now what would otherwise fail when all the work is done.
void require_replaceable(const std::string& name) {
  const std::string path = resolved_path(name);
  if (access((folder_of(path) + "/.").c_str(), W_OK) != 0) throw_io_error("open", name);
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_UID, &status) != 0) return;
  if (geteuid() != 0 && status.stx_uid != geteuid())
    throw Error(
        "{} belongs to another user, who would lose it if it were replaced. Remove it, or write somewhere else.", name);
  if ((status.stx_attributes & (STATX_ATTR_MOUNT_ROOT | STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0)
    throw Error("{} is mounted on its own or is protected, and cannot be replaced. Write somewhere else.", name);
}

}  // namespace

Node file_writer_node(const Path& path, std::string header) {
  const std::string& name = path.string();
  const std::optional<int> descriptor = name == "-" ? STDOUT_FILENO : descriptor_behind(name);
  if (descriptor == STDOUT_FILENO)
    return writer_node(std::make_unique<DirectOutput>("stdout", descriptor), std::move(header));
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(name, ignored);
  const bool replaceable = is_regular_file(status) || (!exists(status) && std::filesystem::path(name).has_filename());
  if (!replaceable || descriptor)
    return writer_node(std::make_unique<DirectOutput>(name, descriptor), std::move(header));
  const StateSpec state{{{"file", schema_of<PendingFile::Progress>}}, {{"header", header_setting(header)}}, name};
  const auto make = [name, header = std::move(header)](OperatorContext& context) {
    return std::make_unique<FileWriter>(context, name, header);
  };
  return {.kind = "writer",
          .make_operator = OperatorFactory(make, state),
          .prepare = [name](bool /*has_saved_state*/) { require_replaceable(name); },
          .sink = {.writes_file = resolved_path(name)}};
}

}  // namespace millrace::detail
