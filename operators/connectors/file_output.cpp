#include <millrace/operators/connectors/file_output.hpp>

#include <millrace/engine/core/scope_exit.hpp>
#include <millrace/operators/connectors/file_list.hpp>
#include <millrace/operators/connectors/pending_file.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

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

class FileOutput final : public ByteOutput {
 public:
  explicit FileOutput(std::string path) : path_(std::move(path)) {}

  void prepare() override { file_.emplace(path_); }
  void write(std::string_view records, RuntimeContext& context) override { file_->write(records, context); }

  void finish(RuntimeContext& context) override { file_->finish(context); }

  void publish() override { file_->publish(PendingFile::Existing::replace); }
  bool flush(RuntimeContext& /*context*/) override { return false; }
  std::string destination() const override { return resolved_path(path_); }

 private:
  std::string path_;
  std::optional<PendingFile> file_;
};

}  // namespace

std::unique_ptr<ByteOutput> file_output(const Path& path) {
  const std::string& name = path.string();
  if (name == "-" || name == "/dev/stdout") return std::make_unique<StandardOutput>();
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(name, ignored);
  const bool replaceable = is_regular_file(status) || (!exists(status) && std::filesystem::path(name).has_filename());
  if (!replaceable || name == "/dev/stderr") return std::make_unique<DirectOutput>(name);
  return std::make_unique<FileOutput>(name);
}

}  // namespace millrace::detail
