#include <millrace/operators/connectors/text_sink.hpp>

#include <millrace/operators/connectors/transactions.hpp>

namespace millrace::detail {

class Writer : public Operator {
 public:
  struct Target {
    std::shared_ptr<ByteOutput> output;
    std::string header;
  };

  Writer(OperatorContext& context, const Target& target)
      : context_(context), output_(target.output), header_(target.header) {}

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

/// Presents a TransactionalOutput to TwoPhaseCommit as a sink's function.
class TransactionalWriter : public Writer {
 public:
  struct Function {
    std::string prepare_commit(CheckpointNumber number) const {
      output.on_checkpoint(number);
      return output.prepare_commit(context);
    }

    void commit(const std::string& transaction) const { output.commit(transaction, context); }

    void recover(CheckpointNumber number) const {
      output.recover(number, context);
      if (number == 0 && !output.header_.empty()) output.write(output.header_, context);
    }

    TransactionalOutput& output;
    RuntimeContext& context;
  };

  TransactionalWriter(OperatorContext& context, const Target& target)
      : Writer(context, target), function_{dynamic_cast<TransactionalOutput&>(*target.output), context} {}

 protected:
  Function function_;
};

Node writer_node(std::unique_ptr<ByteOutput> output, std::string header) {
  using Committing = TwoPhaseCommit<TransactionalWriter>;
  const std::shared_ptr<ByteOutput> shared = std::move(output);
  const bool is_transactional = dynamic_cast<TransactionalOutput*>(shared.get()) != nullptr;
  OperatorFactory make(
      [=, target = Writer::Target{shared, std::move(header)}](OperatorContext& context) -> std::unique_ptr<Operator> {
        if (!is_transactional) return std::make_unique<Writer>(context, target);
        // There is one instance at any parallelism, so no rescale leaves a transaction behind.
        return std::make_unique<Committing>(context, target, std::make_shared<Committing::Inherited>());
      });
  if (is_transactional) make = make.keeping(Committing::state_spec());
  return {.kind = "writer",
          .make_operator = std::move(make),
          .prepare = [shared](bool /*has_saved_state*/) { shared->prepare(); },
          .sink = {.is_transactional = is_transactional, .writes_file = shared->destination()}};
}

}  // namespace millrace::detail
