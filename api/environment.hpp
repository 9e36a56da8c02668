#pragma once

#include <millrace/api/data_stream.hpp>
#include <millrace/api/job.hpp>
#include <millrace/api/web/options.hpp>
#include <millrace/engine/runtime/settings.hpp>
#include <millrace/operators/connectors/files/files.hpp>
#include <millrace/operators/connectors/host/function_source.hpp>
#include <millrace/operators/connectors/host/generator_source.hpp>
#include <millrace/operators/connectors/host/push_source.hpp>
#include <millrace/operators/connectors/socket/socket.hpp>
#include <millrace/operators/connectors/text_source.hpp>
#include <millrace/operators/formats/json.hpp>

#include <initializer_list>

namespace millrace {

namespace detail {

class Program;

/// Lets millrace::run watch over the jobs of the environment that it made.
class Supervisor {
 public:
  virtual void before_start() = 0;
  virtual void adjust(JobSettings& settings) = 0;
  virtual void started(std::shared_ptr<Execution> job) = 0;

  /// Only for a job run by execute(). May throw.
  virtual void ended(const JobResult& result) = 0;

 protected:
  ~Supervisor() = default;
};

}  // namespace detail

/// How Environment::explain() shows a plan.
enum class PlanFormat : std::uint8_t { text, graphviz };

/// Where a job is described and started. After execute(), it is ready to describe another, with the same settings.
///
/// Threads: one at a time. Separate environments share nothing.
class Environment {
 public:
  /// Starts no thread and reads nothing until a job is executed.
  Environment();

  /// For millrace::run. `cluster` is null unless a launcher has started several processes.
  Environment(detail::Supervisor& supervisor, detail::Cluster* cluster);

  Environment(Environment&&) = default;
  Environment& operator=(Environment&&) = default;

  /// Logs a warning if a job was described and then neither executed nor explained.
  ~Environment();

  /// How many subtasks each operator has in each process, unless it sets its own. The default is the cores that the
  /// process may use.
  Environment& set_parallelism(int parallelism);
  int parallelism() const { return parallelism_; }

  /// This process's place among those that run the job, and their number. See docs/mpi.md. Alone, they are 0 and 1.
  int rank() const { return settings_.placement.rank; }
  int ranks() const { return settings_.placement.ranks; }

  /// See Tuning. Throws Error if a limit is 0.
  Environment& set_tuning(const Tuning& tuning);

  /// What goes to stderr. The default is `info`.
  Environment& set_log_level(LogLevel level);

  /// Fails a job whose operators hold more than about `bytes` of state in all, naming the largest. There is no limit by
  /// default. Each is measured whenever it may have grown by a quarter.
  Environment& set_state_limit(std::size_t bytes);

  /// Has processing time follow `clock`, and not the system's.
  Environment& set_clock(std::shared_ptr<ManualClock> clock);

  /// Turns checkpoints on, in a folder that is this job's alone. A job that finds one there resumes from it.
  Environment& set_checkpoint_dir(const Path& folder);

  /// The default is 10 seconds.
  Environment& set_checkpoint_interval(Duration interval);

  /// Starts from a checkpoint that Job::checkpoint() has kept, or from the newest in a folder. If the job has its own
  /// folder too, it does so once, and from then on resumes from there.
  Environment& restore_from(const Path& checkpoint);

  /// Has the operator that was saved under this uid start afresh, or lets it be removed. This happens once: a
  /// checkpoint that the job takes afterwards is restored whole.
  Environment& discard_state(std::string uid);

  /// Has event time start again from the next records, as after a wild timestamp. This happens once: a
  /// checkpoint that the job takes afterwards keeps its watermarks.
  Environment& reset_watermark();

  /// Lets a job that has a checkpoint folder start again by itself when it fails.
  Environment& set_restarts(const Restarts& restarts);
  const Restarts& restarts() const { return settings_.checkpoints.restarts; }

  /// Has checkpoints and file sinks go through `files`.
  Environment& set_file_system(std::shared_ptr<FileSystem> files);

  /// Serves a web page, /metrics, /health and /job.json for the job that this environment has started last, for as
  /// long as either lives. It takes one thread, and returns the port. Throws Error if it cannot listen there.
  /// Under MPI only rank 0 serves, and the others return 0.
  int serve_web(const WebOptions& options);
  int serve_web(int port) { return serve_web(WebOptions{port}); }

  /// What rich functions find in RuntimeContext::parameters().
  Configuration& parameters() { return settings_.parameters; }

  /// The given records, in order. String literals become std::string.
  template <class First, class... More>
  auto from_elements(First&& first, More&&... more) {
    using T = detail::Owned<First>;
    constexpr bool kAlike = (std::same_as<T, detail::Owned<More>> && ...);
    static_assert(kAlike, "from_elements(records) needs records of one type.");
    std::vector<T> records;
    records.reserve(1 + sizeof...(More));
    records.emplace_back(std::forward<First>(first));
    if constexpr (kAlike) (records.emplace_back(std::forward<More>(more)), ...);
    return from_vector("from_elements", std::move(records));
  }

  /// The records of a range, in order. They are copied now, or moved if the range is an rvalue container.
  template <class Range>
  auto from_collection(Range&& range) {
    using T = detail::Owned<std::iter_value_t<decltype(std::begin(range))>>;
    if constexpr (std::same_as<Range, std::vector<T>>) {
      return from_vector("from_collection", std::forward<Range>(range));
    } else {
      constexpr bool kOwnsElements = !std::is_reference_v<Range> && requires { range.clear(); };
      std::vector<T> records;
      for (auto&& record : range) {
        if constexpr (kOwnsElements) {
          records.emplace_back(std::move(record));
        } else {
          records.emplace_back(std::forward<decltype(record)>(record));
        }
      }
      return from_vector("from_collection", std::move(records));
    }
  }

  /// The records of a list in braces, in order. They are copied.
  template <class T>
  auto from_collection(std::initializer_list<T> records) {
    return from_collection(std::span(records));
  }

  /// The records `make(0)` to `make(count - 1)`, in that order, though they are made in parallel.
  template <class Given>
  auto generate(std::uint64_t count, Given make) {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits = requires { requires !std::is_void_v<std::invoke_result_t<F&, std::uint64_t>>; };
    static_assert(
        kFits, "generate(count, make) needs a function that takes an index, as std::uint64_t, and returns a record.");
    if constexpr (kFits && detail::check_function<Given>()) {
      return from_indexes<detail::Owned<std::invoke_result_t<F&, std::uint64_t>>>("generate", count, std::move(make));
    } else {
      return detail::Mistake{};
    }
  }

  /// Calls `source(out)` until it returns false or InputStatus::end_of_input. It has its own thread, and may block.
  ///
  /// There is one instance unless set_parallelism() asks for more, and each is then an ordered input of its own. It
  /// counts as endless unless it has a member `bool bounded() const` that says otherwise.
  template <class T = void, class Given>
  auto from_source(Given source) {
    return call_source<T>(std::move(source), false, std::nullopt);
  }

  /// As from_source(), for a source that gives the stream event time, with `out.emit_at(time, ...)` and
  /// `out.emit_watermark(time)`. A time more than `max_ahead` after the clock is an error, as in Watermarks.
  template <class T = void, class Given>
  auto from_timed_source(Given source, std::optional<Duration> max_ahead = std::nullopt) {
    return call_source<T>(std::move(source), true, max_ahead);
  }

  /// The records that the host program pushes.
  template <class T>
  DataStream<T> from_source(PushSource<T> source) {
    return add_source<T>(source.node());
  }

  /// Each line, without its line end. Blocks of the input are handled in parallel, and stay in order.
  DataStream<std::string> read_lines(const Files& files, const ReadOptions& options = {});

  /// A `T` from each line that is not blank. A line that does not parse stops the job, unless the stream is told
  /// otherwise.
  template <class T>
  DataStream<T> read_json_lines(const Files& files, const JsonOptions& json = {}, const ReadOptions& options = {}) {
    return read_text("read_json_lines", files, Json<T>(json), options);
  }

  /// A `T` from each value of JSON that is laid out in any way: an array of records, or records one after another.
  template <class T>
  DataStream<T> read_json(const Files& files, const JsonOptions& json = {}, const ReadOptions& options = {}) {
    return read_text("read_json", files, JsonValues<T>(json), options);
  }

  /// A `T` from each CSV row that is not blank. A row that does not parse stops the job, unless the stream is told
  /// otherwise.
  template <class T>
  DataStream<T> read_csv(const Files& files, const CsvOptions& csv = {}, const ReadOptions& options = {}) {
    return read_text("read_csv", files, Csv<T>(csv), options);
  }

  /// Reads Files, a Socket, Kafka topics or a ByteInput of your own, in any format. A format has a type `Record`, and
  /// `Record parse(std::string_view)`, which runs in parallel on a copy for each subtask.
  template <class Connector, class Format = Lines>
  auto read(Connector connector, Format format = {}, const ReadOptions& options = {}) {
    static_assert(
        requires {
          typename Format::Record;
          format.parse(std::string_view());
        }, "read(connector, format) needs a format with a type Record and a member Record parse(std::string_view).");
    if constexpr (requires { connector.source_node(format); }) {
      if (!options.encoding.empty()) throw Error("messages take no ReadOptions::encoding. Convert them in a map().");
      return add_source<typename Format::Record>(connector.source_node(std::move(format)));
    } else if constexpr (std::derived_from<Connector, ByteInput>) {
      return read_text("read", std::make_unique<Connector>(std::move(connector)), std::move(format), options);
    } else if constexpr (std::convertible_to<Connector, Files>) {
      return read_text("read", Files(connector), std::move(format), options);
    } else {
      return read_text("read", connector.make_input(), std::move(format), options);
    }
  }

  /// The stages, chains and exchanges that execute() would run. Throws Error if the graph is wrong.
  std::string explain(PlanFormat format = PlanFormat::text) const;

  /// Runs the job to its end. Throws Error if it is refused or fails.
  JobResult execute(std::string name = "job");

  /// Starts the job. Throws Error if it is refused.
  Job execute_async(std::string name = "job");

 private:
  friend class TestHarness;
  friend class detail::Program;

  template <class T>
  DataStream<T> add_source(detail::Node node) {
    return DataStream<T>(detail::Stream::source(graph_, std::move(node), detail::kRecordType<T>));
  }

  template <class T, class Given>
  auto call_source(Given source, bool timed, std::optional<Duration> max_ahead) {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits = requires {
      requires !std::is_void_v<T> && (std::same_as<std::invoke_result_t<F&, SourceContext<T>&>, bool> ||
                                      std::same_as<std::invoke_result_t<F&, SourceContext<T>&>, InputStatus>);
    };
    static_assert(kFits,
                  "from_source<Record>(source) needs the record type, and a function that takes a "
                  "millrace::SourceContext<Record>& and returns bool or millrace::InputStatus.");
    const bool endless = detail::is_endless(source);
    auto held = detail::sole_instance(std::move(source));
    if constexpr (kFits && detail::check_function<decltype(held)>()) {
      detail::check_output<void*, T>();
      return add_source<T>(
          {.kind = "from_source",
           .make_operator = detail::factory_for<detail::FunctionSource<T, F>>(std::move(held), max_ahead),
           .width = std::copy_constructible<Given> ? detail::Width::one : detail::Width::exactly_one,
           .order = detail::Order::by_subtask,
           .time = {.assigns = timed},
           .source = {.endless = [endless] { return endless; }}});
    } else {
      return detail::Mistake{};
    }
  }

  template <class T, class Given>
  DataStream<T> from_indexes(const char* kind, std::uint64_t count, Given make, bool is_single_use = false) {
    using Source = detail::GeneratorSource<T, detail::FunctionOf<Given>>;
    const auto range = std::make_shared<detail::IndexRange>(count);
    return add_source<T>(
        {.kind = kind,
         .make_operator = detail::factory_for<Source>(std::move(make), range).once(is_single_use),
         .prepare = [range](bool /*has_saved_state*/) { range->next = 0; },
         .source = {.progress = [range] { return InputProgress{range->next, range->end}; },
                    .change_since = [range](const detail::Restored& restored) { return range->change_since(restored); },
                    .exports_turns = !detail::kIsInstance<Given, detail::Elements>}});
  }

  template <class T>
  DataStream<T> from_vector(const char* kind, std::vector<T> records) {
    const std::size_t count = records.size();
    auto shared = std::make_shared<std::vector<T>>(std::move(records));
    return from_indexes<T>(kind, count, detail::Elements<T>{std::move(shared)}, !detail::Copyable<T>);
  }

  /// `input` is Files, or a pointer to a ByteInput.
  template <class Input, class Format>
  auto read_text(const char* kind, Input&& input, Format format, const ReadOptions& options) {
    std::shared_ptr<detail::BlockReader> reader;
    if constexpr (std::same_as<std::remove_cvref_t<Input>, Files>) {
      reader = input.make_reader(detail::text_rules(format, options));
    } else {
      reader = detail::make_input_reader(std::forward<Input>(input), detail::text_rules(format, options));
    }
    return add_source<typename Format::Record>(detail::text_source_node(
        kind, detail::factory_for<detail::TextSource<Format>>(std::move(format), reader), reader));
  }

  std::unique_ptr<detail::Execution> launch(bool on_callers_thread);
  Job start(std::string name, bool caller_waits);

  std::shared_ptr<detail::Graph> graph_;
  int parallelism_;
  detail::JobSettings settings_;
  detail::Supervisor* supervisor_ = nullptr;
  mutable bool compiled_ = false;
};

}  // namespace millrace
