#pragma once

#include <millrace/api/collected.hpp>
#include <millrace/api/pulled.hpp>
#include <millrace/api/stream.hpp>
#include <millrace/operators/connectors/host/function_sink.hpp>
#include <millrace/operators/connectors/text_sink.hpp>
#include <millrace/operators/connectors/transactions.hpp>
#include <millrace/operators/formats/csv.hpp>
#include <millrace/operators/formats/json.hpp>
#include <millrace/operators/formats/lines.hpp>

namespace millrace {

template <class T>
class DataStream;

namespace detail {

/// The calls on a DataStream that end it.
template <class T>
class Sinks : public OperatorHandle<DataStream<T>> {
 public:
  using OperatorHandle<DataStream<T>>::OperatorHandle;

  /// Writes a line to stdout for each record. Above parallelism 1 it starts with the subtask's number, as in `2> `.
  Sink print() const { return write_text("print", Path("-"), Lines{}, true); }

  /// Each of these three writes the records, in order, to one file, which replaces any earlier file when the job
  /// succeeds. `-` is stdout, and a name that ends in `.gz` or `.zst` is compressed.
  Sink write_lines(const Path& path) const { return write_text("write_lines", path, Lines{}); }
  Sink write_json_lines(const Path& path) const { return write_text("write_json_lines", path, Json<T>()); }
  Sink write_csv(const Path& path, const CsvOptions& options = {}) const {
    return write_text("write_csv", path, Csv<T>(options));
  }

  /// Writes the records, in order, to a path, RollingFiles, a Socket, a Kafka topic or a ByteOutput of your own.
  /// `format.write(record, text)` appends one record's text, and runs in parallel.
  template <class Connector, class Format>
  Sink sink_to(Connector connector, Format format) const {
    if constexpr (requires { connector.attach(self(), format); }) {
      return connector.attach(self(), std::move(format));
    } else {
      return write_text("sink_to", std::move(connector), std::move(format));
    }
  }

  /// Calls `function(record)`, in order. There is one instance, so it may touch the caller's variables.
  template <class Given>
  Sink for_each(Given function) const {
    return call_sink("for_each", Width::exactly_one, sole_instance(std::move(function)));
  }

  /// Calls `function(record)` in parallel, on a copy for each subtask. One that buffers records should have a member
  /// `flush()`, which is called before their source counts them as delivered. With `prepare_commit()` and
  /// `commit(transaction)` it takes part in checkpoints: see also Spooled. If the argument is a connector, the records
  /// are written to it as Lines.
  template <class Given>
  Sink sink_to(Given function) const {
    if constexpr (OutputConnector<Given> || requires { function.attach(self(), Lines{}); }) {
      return sink_to(std::move(function), Lines{});
    } else {
      return call_sink("sink_to", Width::job, std::move(function));
    }
  }

  /// Gathers the records in memory, in order, for the caller to take() after the job.
  [[nodiscard]] Collected<T> collect() const {
    auto result = std::make_shared<std::optional<std::vector<T>>>();
    const auto make = [result](OperatorContext& context) { return std::make_unique<CollectSink<T>>(context, result); };
    const Node node{.kind = "collect",
                    .make_operator = OperatorFactory(make, CollectSink<T>::state_spec()),
                    .width = Width::exactly_one,
                    .elsewhere = [result] { result->emplace(); },
                    .sink = {.is_result = true}};
    return {stream_.sink(node), result};
  }

  /// Lets the caller take the records while the job runs. Start the job with execute_async().
  [[nodiscard]] Pulled<T> pull() const {
    auto queue = std::make_shared<ResultQueue>();
    return {stream_.sink(queue->node(ResultQueue::Saving::of<T>())), queue};
  }

  /// Counts the records and drops them.
  Sink discard() const {
    return call_sink("discard", Width::input, [](const T& /*record*/) {});
  }

 protected:
  using OperatorHandle<DataStream<T>>::stream_;

 private:
  const DataStream<T>& self() const { return static_cast<const DataStream<T>&>(*this); }

  template <class Given>
  Sink call_sink(const char* kind, Width width, Given function) const {
    using F = FunctionOf<Given>;
    static_assert(Accepts<F, T>,
                  "for_each(function) and sink_to(function) need a function that takes the stream's record.");
    Node node{.kind = kind, .width = width, .sink = {.is_transactional = Commits<F>}};
    static_assert(Commits<F> || !PreparesCommits<F>,
                  "A sink's prepare_commit() must return a transaction, and it needs a commit() that takes a const "
                  "reference to that.");
    if constexpr (Accepts<F, T> && check_function<Given>()) {
      if constexpr (Commits<F>) {
        using Committing = TwoPhaseCommit<FunctionSink<T, F>>;
        node.make_operator =
            factory_for<Committing>(std::move(function), std::make_shared<typename Committing::Inherited>());
      } else {
        node.make_operator = factory_for<FunctionSink<T, F>>(std::move(function));
      }
    }
    return Sink(stream_.sink(std::move(node)));
  }

  template <class Connector, class Format>
  Sink write_text(const char* kind, Connector connector, Format format, bool numbered = false) const {
    constexpr bool kFits =
        OutputConnector<Connector> && requires(const T& record, std::string& text) { format.write(record, text); };
    static_assert(kFits,
                  "sink_to(connector, format) needs a connector, and a format with a member write(const Record&, "
                  "std::string&) for the stream's record.");
    std::string header;
    if constexpr (requires { format.header(); }) header = format.header();
    const auto encode = factory_for<Encode<T, Format>>(std::move(format), numbered, chunk_bytes_for(connector));
    return Sink(
        stream_.write(kind, encode, kRecordType<std::string>, writer_for(std::move(connector), std::move(header))));
  }
};

}  // namespace detail

}  // namespace millrace
