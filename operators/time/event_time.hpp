#pragma once

#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/time/watermark_keeper.hpp>

#include <map>

namespace millrace::detail {

/// Gives each record its timestamp, and puts watermarks between the records.
template <class T, class TimeOf, class Generator>
class EventTime final : public Operator {
  static constexpr bool kOwnGenerator = !std::same_as<Generator, RunningMaximum>;
  static constexpr bool kGeneratorHasState =
      kOwnGenerator && !std::is_empty_v<Generator> && !std::invocable<const Generator&, const T&, Timestamp>;
  using Generators = std::map<Millis, Generator>;

 public:
  using Function = TimeOf;

  template <class Make>
  EventTime(OperatorContext& context, const Make& make, Watermarks<Generator> watermarks)
      : context_(context),
        time_of_(make()),
        watermarks_(std::move(watermarks)),
        bound_(watermarks_.rules.max_ahead, context),
        keeper_(context, watermarks_.rules) {}

  void process(Batch& batch) override {
    Cursor& cursor = context_.cursor();
    if (cursor.first == 0) {
      malformed_.clear();
    } else {
      malformed_.push_back(cursor.first - 1);
    }
    batch.columns.timestamps.resize(batch.capacity());
    const T* const records = batch.storage<T>();
    Millis* const times = batch.columns.timestamps.data();
    TimeOf time_of = time_of_;
    TimeBound bound = bound_;
    cursor.for_each(batch.size(), [&](std::size_t row) {
      const Millis time = std::chrono::floor<Duration>(time_of(records[row]).time_since_epoch()).count();
      bound.check(time, context_);
      times[row] = time;
    });
    bound_ = bound;
    cursor.row = Cursor::kNoRow;
    if (malformed_.empty()) return stamp(batch);
    Batch rest(batch.type(), batch.size(), {.timestamps = true});
    batch.append_all_but(malformed_, rest);
    stamp(rest);
  }

  void on_wake() override { keeper_.on_wake(); }
  void finish() override { keeper_.close(); }  // With checkpoints, close() waits for the other inputs to end.

  void close() override {
    keeper_.close();
    for (auto& [partition, generator] : generators_) close_function(generator);
  }

  static StateSpec state_spec(const auto&... /*arguments*/) {
    if constexpr (kGeneratorHasState)
      return {{{"generators", schema_of<Generators>}, {"waiting", schema_of<Generators>}}};
    return {};
  }

  void save(Snapshot& snapshot) override {
    keeper_.save(snapshot);
    if constexpr (kGeneratorHasState) {
      snapshot.put("generators", generators_);
      snapshot.put("waiting", waiting_);
    }
  }

  void restore(const Restored& restored) override {
    keeper_.restore(restored);
    if constexpr (kGeneratorHasState) {
      if (restored.resets_watermark()) return;
      for (const char* section : {"generators", "waiting"}) restore_generators(restored.all<Generators>(section));
    }
  }

 private:
  /// A partition may have moved to any subtask, so each has a copy of its generator in waiting.
  void restore_generators(std::vector<Generators> pieces) {
    for (int subtask = 0; subtask < std::ssize(pieces); ++subtask) {
      if (context_.event_time().tracks_splits() || subtask == context_.subtask_index())
        waiting_.merge(pieces[static_cast<std::size_t>(subtask)]);
    }
  }

  Generator& generator_of(Millis partition) {
    if (const auto known = generators_.find(partition); known != generators_.end()) return known->second;
    auto restored = waiting_.extract(partition);
    Generator& generator = restored ? generators_.insert(std::move(restored)).position->second
                                    : generators_.emplace(partition, watermarks_.generator).first->second;
    open_function(generator, context_);
    return generator;
  }

  void stamp(Batch& batch) {
    if constexpr (kOwnGenerator) {
      keeper_.stamp(batch, ask_generators(batch), 0);
    } else {
      keeper_.stamp(batch, batch.columns.timestamps.data(), watermarks_.rules.disorder + 1);
    }
    context_.outlet().pass(batch);
  }

  const Millis* ask_generators(Batch& batch) {
    proposals_.resize(batch.size());
    const auto ask = [&](Row begin, Row end) {
      Generator& generator = generator_of(partition_);
      for (Row row = begin; row < end; ++row) {
        const std::optional<Timestamp> proposal =
            generator(std::as_const(batch.storage<T>()[row]), to_timestamp(batch.columns.timestamps[row]));
        proposals_[row] = proposal ? to_millis(*proposal) : kStartOfTime;
      }
    };
    for_each_stretch(batch, ask, [this](const Tick& tick) {
      const bool names_input =
          tick.kind == Tick::Kind::partition || tick.kind == Tick::Kind::file || tick.kind == Tick::Kind::last_file;
      if (names_input && context_.event_time().tracks_splits()) partition_ = tick.value;
    });
    return proposals_.data();
  }

  OperatorContext& context_;
  TimeOf time_of_;
  Watermarks<Generator> watermarks_;
  TimeBound bound_;
  WatermarkKeeper keeper_;
  std::vector<Row> malformed_;  // Rows of the batch in hand that were skipped or diverted.
  Generators generators_;
  Generators waiting_;
  Millis partition_ = 0;
  std::vector<Millis> proposals_;
};

}  // namespace millrace::detail
