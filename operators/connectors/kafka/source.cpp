#include <millrace/operators/connectors/kafka/source.hpp>

#include <millrace/operators/connectors/kafka/consumer.hpp>

#include <fmt/format.h>

namespace millrace::detail {
namespace {

std::optional<CommitPolicy> commit_policy(const kafka::SourceOptions& options) {
  if (options.group.empty()) return std::nullopt;
  // Offsets are committed again only at checkpoints, and must be before the broker forgets them.
  return CommitPolicy{std::min<Duration>(options.commit_interval, std::chrono::hours(1)), !options.commit_past_state};
}

}  // namespace

void throw_tombstone() {
  throw MalformedRecord(
      "the message is a tombstone, which needs kafka::with_metadata(format) or the option skip_tombstones");
}

Node kafka_source_node(kafka::SourceOptions options, EmitMessages emit, bool keeps_tombstones) {
  const bool skips_tombstones = options.skip_tombstones && !keeps_tombstones;
  const auto subscription = std::make_shared<Subscription>(std::move(options));
  const auto make = [=, emit = std::move(emit)](OperatorContext& context) {
    return std::make_unique<Consumer>(context, subscription, emit, skips_tombstones);
  };
  const StateSpec state{
      {{"partitions", schema_of<std::vector<PartitionRange>>}, {"fingerprints", schema_of<Fingerprints>}},
      {},
      fmt::format("{}", fmt::join(subscription->options().topics, ", "))};
  return {.kind = "read_kafka",
          .make_operator = OperatorFactory(make, state),
          .order = Order::by_subtask,
          .prepare = [subscription](bool has_saved_state) { subscription->prepare(has_saved_state); },
          .on_malformed = OnMalformed::fail,
          .source = {.endless = [subscription] { return !subscription->options().stop_at_end; },
                     .change_since =
                         [subscription](const Restored& restored) {
                           return subscription->find_unread(restored.all<std::vector<PartitionRange>>("partitions"));
                         },
                     .commits = commit_policy(subscription->options()),
                     .splits = Splits::partitions,
                     .name_partition = [subscription](std::int64_t number) { return subscription->name_of(number); }}};
}

}  // namespace millrace::detail
