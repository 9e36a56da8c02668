#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/connectors/kafka/options.hpp>

namespace millrace::detail {

class Subscription;

/// A subtask of a Kafka source, apart from its format.
class KafkaSourceBase : public Source {
 public:
  KafkaSourceBase(OperatorContext& context, std::shared_ptr<Subscription> subscription, bool wants_tombstones);
  ~KafkaSourceBase() override;

  void open() final;
  Taken take(Row records) final;
  bool endless() final;
  std::string_view bytes(Row row) const final { return values_[row]; }
  std::optional<std::string> locate(Row row) const final;
  void close() final;
  CheckpointNumber prepare_commit(Checkpoint checkpoint) final;
  void save(Snapshot& snapshot) final;
  void restore(const Restored& restored) final;
  void commit(CheckpointNumber safe) final;
  void repeat_ticks() final;

 protected:
  /// Everything of the message but its value.
  kafka::Message<Bytes> metadata(Row row) const;

  [[noreturn]] static void throw_tombstone();

  OperatorContext& context_;
  std::vector<std::string_view> values_;  ///< Of the turn's messages. A tombstone's has no data.
  std::vector<Tick> ticks_;

 private:
  struct Polling;

  std::shared_ptr<Subscription> subscription_;
  bool skips_tombstones_;
  std::unique_ptr<Polling> polling_;
};

template <class Format>
class KafkaSource final : public KafkaSourceBase {
  using Record = Format::Record;
  static constexpr bool kWithMetadata = kIsInstance<Format, kafka::WithMetadata>;

 public:
  using Function = Format;

  template <class Make>
  KafkaSource(OperatorContext& context, const Make& make, std::shared_ptr<Subscription> subscription)
      : KafkaSourceBase(context, std::move(subscription), kWithMetadata), format_(make()) {}

  void emit() override {
    if (context_.event_time().tracks_splits() && context_.cursor().first == 0) context_.outlet().forward_ticks(ticks_);
    context_.outlet().template emit_each<Record>(static_cast<Row>(values_.size()),
                                                 [this](std::size_t row) { return parse(static_cast<Row>(row)); });
  }

 private:
  Record parse(Row row) {
    const std::string_view value = values_[row];
    if constexpr (kWithMetadata) {
      kafka::Message<Bytes> known = metadata(row);
      Record message{std::move(known.topic), known.partition,      known.offset,
                     known.timestamp,        std::move(known.key), std::move(known.headers)};
      if (value.data() != nullptr) message.value.emplace(format_.parse(value));
      return message;
    } else {
      if (value.data() == nullptr) throw_tombstone();
      return format_.parse(value);
    }
  }

  Format format_;
};

/// `make_factory` is given the subscription that the node's subtasks share.
Node kafka_source_node(kafka::SourceOptions options,
                       const std::function<OperatorFactory(std::shared_ptr<Subscription>)>& make_factory);

}  // namespace millrace::detail
