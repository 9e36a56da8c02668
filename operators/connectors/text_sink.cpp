#include <millrace/operators/connectors/text_sink.hpp>

namespace millrace::detail {
namespace {

class Writer final : public Operator {
 public:
  Writer(OperatorContext& context, std::shared_ptr<ByteOutput> output, std::string header)
      : context_(context), output_(std::move(output)), header_(std::move(header)) {}

  void open() override {
    context_.on_success([output = output_] { output->publish(); });
    output_->open(header_, context_);
  }

  void process(Batch& batch) override {
    for (const std::string& chunk : batch.records<std::string>()) output_->write(chunk, context_);
  }

  void flush(const Receipt& receipt) override {
    if (!receipt) return;
    output_->flush(context_) ? receipts_.clear() : receipts_.push_back(receipt);
  }

  void close() override {
    if (!context_.cursor().halted()) output_->finish(context_);
  }

 private:
  OperatorContext& context_;
  std::shared_ptr<ByteOutput> output_;
  std::string header_;
  std::vector<Receipt> receipts_;
};

}  // namespace

Node writer_node(std::unique_ptr<ByteOutput> output, std::string header) {
  // The operator takes the output from the graph, so that an unpublished file goes as soon as the job ends.
  auto held = std::make_shared<std::unique_ptr<ByteOutput>>(std::move(output));
  return {.kind = "writer",
          .make_operator =
              [held, header = std::move(header)](OperatorContext& context) {
                return std::make_unique<Writer>(context, std::move(*held), header);
              },

          .prepare = [held] { (*held)->prepare(); },
          .writes_file = (*held)->destination()};
}

}  // namespace millrace::detail
