#include <millrace/operators/connectors/text_sink.hpp>

namespace millrace::detail {
namespace {

class Writer final : public Operator {
 public:
  Writer(OperatorContext& context, std::shared_ptr<ByteOutput> output)
      : context_(context), output_(std::move(output)) {}

  void open() override {
    context_.on_success([output = output_] { output->publish(); });
  }

  void process(Batch& batch) override {
    for (const std::string& chunk : batch.records<std::string>()) output_->write(chunk, context_);
  }

  void close() override {
    if (!context_.cancel_token().stop_requested()) output_->finish(context_);
  }

 private:
  OperatorContext& context_;
  std::shared_ptr<ByteOutput> output_;
};

}  // namespace

Node writer_node(std::unique_ptr<ByteOutput> output) {
  // The operator takes the output from the graph, so that an unpublished file goes as soon as the job ends.
  auto held = std::make_shared<std::unique_ptr<ByteOutput>>(std::move(output));
  return {
      .kind = "writer",
      .make_operator = [held](OperatorContext& context) { return std::make_unique<Writer>(context, std::move(*held)); },
      .width = Width::exactly_one,
      .is_sink = true,
      .is_helper = true,
      .prepare = [held] { (*held)->prepare(); }};
}

}  // namespace millrace::detail
