#include <millrace/operators/connectors/file_output.hpp>

#include <millrace/engine/core/scope_exit.hpp>
#include <millrace/operators/connectors/descriptor.hpp>
#include <millrace/operators/connectors/file_list.hpp>
#include <millrace/operators/connectors/pending_file.hpp>
#include <millrace/operators/connectors/text_sink.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

namespace millrace::detail {
namespace {

class StandardOutput final : public ByteOutput {
 public:
  void prepare() override { out_.emplace(Descriptor::duplicate(STDOUT_FILENO, "stdout")); }

  /// Holding stdio's lock keeps lines whole, whichever sinks or threads of the host also print.
  void write(std::string_view records, RuntimeContext& context) override {
    if (ftrylockfile(stdout) != 0) {
      context.before_blocking();
      flockfile(stdout);
    }
    const ScopeExit finally([] { funlockfile(stdout); });
    if (std::fflush(stdout) != 0) throw_io_error("write", "stdout");
    out_->write(records, context);
  }

 private:
  std::optional<Descriptor> out_;
};

/// A pipe or a device, which cannot be replaced as a file is.
class DirectOutput final : public ByteOutput {
 public:
  explicit DirectOutput(std::string path) : path_(std::move(path)) {}

  void prepare() override { out_.emplace(Descriptor::open(path_, O_WRONLY | O_APPEND, path_)); }
  void write(std::string_view records, RuntimeContext& context) override { out_->write(records, context); }

 private:
  std::string path_;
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

  void flush(const Receipt& receipt) override { receipts_.push_back(receipt); }
  void save(Snapshot& snapshot) override { snapshot.put_made("file", file_->save(snapshot)); }

  /// The older file may be the whole of what this one is a part of, unless this job published it at an earlier stop.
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
  std::vector<Receipt> receipts_;  // Nothing is delivered before the job ends.
};

}  // namespace

Node file_writer_node(const Path& path, std::string header) {
  const std::string& name = path.string();
  if (name == "-" || name == "/dev/stdout") return writer_node(std::make_unique<StandardOutput>(), std::move(header));
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(name, ignored);
  const bool replaceable = is_regular_file(status) || (!exists(status) && std::filesystem::path(name).has_filename());
  if (!replaceable || name == "/dev/stderr")
    return writer_node(std::make_unique<DirectOutput>(name), std::move(header));
  const StateSpec state{{{"file", schema_of<PendingFile::Progress>}}, {{"header", header_setting(header)}}, name};
  const auto make = [name, header = std::move(header)](OperatorContext& context) {
    return std::make_unique<FileWriter>(context, name, header);
  };
  return {.kind = "writer",
          .make_operator = OperatorFactory(make, state),
          .prepare =
              [name](bool /*has_saved_state*/) {
                if (access((folder_of(resolved_path(name)) + "/.").c_str(), W_OK) != 0) throw_io_error("open", name);
              },
          .writes_file = resolved_path(name)};
}

}  // namespace millrace::detail
