#include <millrace/operators/connectors/text_sink.hpp>

#include <millrace/operators/connectors/transactions.hpp>

namespace millrace::detail {

class Writer : public Operator {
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

  CheckpointNumber prepare_commit(Checkpoint checkpoint) override {
    if (output_->flush(context_)) return safe_ = checkpoint.number;
    if (!context_.stores_checkpoints()) return checkpoint.is_last ? checkpoint.number : safe_;
    throw Error(
        "its output's flush() has not made the records safe, as a checkpoint needs. Derive it from "
        "TransactionalOutput.");
  }

  void close() override {
    if (!context_.cursor().halted()) output_->finish(context_);
  }

 private:
  OperatorContext& context_;
  std::shared_ptr<ByteOutput> output_;
  std::string header_;
  CheckpointNumber safe_ = 0;
};

class TransactionalWriter final : public Writer {
 public:
  TransactionalWriter(OperatorContext& context, const std::shared_ptr<TransactionalOutput>& output, std::string header)
      : Writer(context, output, std::move(header)),
        // There is one instance at any parallelism, so no rescale leaves a transaction behind.
        transactions_(context, std::make_shared<InheritedTransactions<std::string>>(), calls_to(*output, context)) {}

  void restore(const Restored& restored) override { transactions_.restore(restored); }
  void start() override { transactions_.start(); }
  CheckpointNumber prepare_commit(Checkpoint checkpoint) override { return transactions_.prepare_commit(checkpoint); }
  void save(Snapshot& snapshot) override { transactions_.save(snapshot); }
  void commit(CheckpointNumber /*safe*/) override { transactions_.commit(); }

 private:
  static Transactions<std::string>::Calls calls_to(TransactionalOutput& output, RuntimeContext& context) {
    const auto prepare = [&](CheckpointNumber number) {
      output.on_checkpoint(number);
      return output.prepare_commit(context);
    };
    const auto recover = [&](CheckpointNumber number) {
      output.recover(number, context);
      if (number == 0 && !output.header_.empty()) output.write(output.header_, context);
    };
    return {prepare, [&](const std::string& transaction) { output.commit(transaction, context); }, recover};
  }

  Transactions<std::string> transactions_;
};

Node writer_node(std::unique_ptr<ByteOutput> output, std::string header) {
  const std::shared_ptr<ByteOutput> shared = std::move(output);
  const auto transactional = std::dynamic_pointer_cast<TransactionalOutput>(shared);
  OperatorFactory make([=, header = std::move(header)](OperatorContext& context) -> std::unique_ptr<Operator> {
    if (transactional) return std::make_unique<TransactionalWriter>(context, transactional, header);
    return std::make_unique<Writer>(context, shared, header);
  });
  if (transactional) make = make.keeping(Transactions<std::string>::state_spec());
  return {.kind = "writer",
          .make_operator = std::move(make),
          .prepare = [shared](bool /*has_saved_state*/) { shared->prepare(); },
          .sink = {.is_transactional = transactional != nullptr, .writes_file = shared->destination()}};
}

}  // namespace millrace::detail
