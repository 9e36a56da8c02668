#include <millrace/operators/connectors/rolling_writer.hpp>

#include <millrace/engine/core/configuration.hpp>
#include <millrace/engine/runtime/operator.hpp>
#include <millrace/operators/connectors/file_list.hpp>
#include <millrace/operators/connectors/pending_file.hpp>

#include <unistd.h>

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

  std::uint64_t highest_number() const {
    std::uint64_t highest = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      const std::string name = entry.path().filename();
      if (name.size() <= stem_.size() + extension_.size() || !name.starts_with(stem_) || !name.ends_with(extension_))
        continue;
      std::uint64_t number = 0;
      if (parse_setting(name.substr(stem_.size(), name.size() - stem_.size() - extension_.size()), number))
        highest = std::max(highest, number);
    }
    return highest;
  }

 private:
  fs::path folder_;
  std::string stem_;
  std::string extension_;
};

class RollingWriter final : public Operator {
 public:
  RollingWriter(OperatorContext& context, RollingFiles limits, Series series, std::string header)
      : context_(context),
        limits_(std::move(limits)),
        series_(std::move(series)),
        header_(std::move(header)),
        number_(series_.highest_number()) {}

  void process(Batch& batch) override {
    for (const std::string& chunk : batch.records<std::string>()) {
      if (file_ && bytes_ + chunk.size() > limits_.max_bytes) roll();
      if (!file_) begin_file();
      file_->write(chunk, context_);
      bytes_ += chunk.size();
    }
  }

  void on_wake() override {
    if (!file_) return;
    Clock::now() >= due_ ? roll() : context_.wake_at(due_);
  }

  void flush(const Receipt& receipt) override {
    if (file_ && receipt) receipts_.push_back(receipt);
  }

  void close() override {
    if (!file_ || context_.cursor().halted()) return;
    file_->finish(context_);
    context_.on_success([file = file_] { file->publish(PendingFile::Existing::refuse); });
  }

 private:
  void begin_file() {
    file_ = std::make_shared<PendingFile>(series_.numbered(++number_));
    file_->write(header_, context_);
    bytes_ = header_.size();
    due_ = Clock::now() + std::min<std::chrono::milliseconds>(limits_.max_age, std::chrono::years(100));
    context_.wake_at(due_);
  }

  void roll() {
    file_->finish(context_);
    file_->publish(PendingFile::Existing::refuse);
    file_.reset();
    receipts_.clear();
  }

  OperatorContext& context_;
  RollingFiles limits_;
  Series series_;
  std::string header_;
  std::uint64_t number_;
  std::shared_ptr<PendingFile> file_;
  std::uint64_t bytes_ = 0;
  Clock::time_point due_;
  std::vector<Receipt> receipts_;  // For records in the file that is not yet published.
};

}  // namespace

Node rolling_writer_node(const RollingFiles& files, std::string header) {
  if (files.max_bytes == 0 || files.max_age.count() <= 0)
    throw Error("RollingFiles needs a max_bytes and a max_age above zero.");
  const Series series(resolved_path(files.path.string()));
  return {.kind = "writer",
          .make_operator =
              [files, series, header = std::move(header)](OperatorContext& context) {
                return std::make_unique<RollingWriter>(context, files, series, header);
              },
          .prepare =
              [series] {
                if (access(series.folder().c_str(), W_OK) != 0) throw_io_error("write to", series.folder().native());
              },
          .starts_stage = true,
          .writes_file = series.numbered(1)};
}

}  // namespace millrace::detail
