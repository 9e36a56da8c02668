#include <millrace/operators/connectors/file_input.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/operators/connectors/descriptor.hpp>

#include <fcntl.h>
#include <unistd.h>

namespace millrace::detail {
namespace {

class FileInput final : public ByteInput {
 public:
  explicit FileInput(std::string path) : path_(std::move(path)) {}

  void prepare() override {
    // Without O_NONBLOCK, opening a named pipe would wait for its writer.
    file_.emplace(path_ == "-" ? Descriptor::duplicate(STDIN_FILENO, "stdin")
                               : Descriptor::open(path_, O_RDONLY | O_NONBLOCK, path_));
    if (S_ISDIR(file_->status().st_mode)) throw Error("{} is a folder. Name a file.", path_);
  }

  bool endless() const override { return !file_->is_regular(); }

  std::optional<std::string> next_part(RuntimeContext& /*context*/) override {
    if (std::exchange(begun_, true)) return std::nullopt;
    return path_ == "-" ? "stdin" : path_;
  }

  std::size_t read(std::span<char> buffer, RuntimeContext& context) override { return file_->read(buffer, context); }

 private:
  std::string path_;
  std::optional<Descriptor> file_;
  bool begun_ = false;
};

}  // namespace

std::unique_ptr<ByteInput> file_input(const Path& path) { return std::make_unique<FileInput>(path.string()); }

}  // namespace millrace::detail
