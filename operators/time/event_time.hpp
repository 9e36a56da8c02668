#pragma once

#include <millrace/operators/function.hpp>
#include <millrace/operators/time/watermark_keeper.hpp>

#include <map>

namespace millrace::detail {

/// Gives each record its timestamp, and puts watermarks between the records.
template <class T, class TimeOf, class Generator>
class EventTime final : public Operator {
  static constexpr bool kOwnGenerator = !std::same_as<Generator, RunningMaximum>;

 public:
  using Function = TimeOf;

  template <class Make>
  EventTime(OperatorContext& context, const Make& make, Watermarks<Generator> watermarks)
      : context_(context),
        time_of_(make()),
        watermarks_(std::move(watermarks)),
        bound_(watermarks_.rules.max_ahead),
        keeper_(context, watermarks_.rules) {}

  void process(Batch& batch) override {
    Cursor& cursor = context_.cursor();
    cursor.first == 0 ? malformed_.clear() : malformed_.push_back(cursor.first - 1);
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

  void close() override {
    keeper_.close();
    for (auto& [partition, generator] : generators_) close_function(generator);
  }

 private:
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
      const auto [entry, is_new] = generators_.try_emplace(partition_, watermarks_.generator);
      if (is_new) open_function(entry->second, context_);
      for (Row row = begin; row < end; ++row) {
        const std::optional<Timestamp> proposal =
            entry->second(std::as_const(batch.storage<T>()[row]), to_timestamp(batch.columns.timestamps[row]));
        proposals_[row] = proposal ? to_millis(*proposal) : kStartOfTime;
      }
    };
    for_each_stretch(batch, ask, [this](const Tick& tick) {
      const bool names_input =
          tick.kind == Tick::Kind::partition || tick.kind == Tick::Kind::file || tick.kind == Tick::Kind::last_file;
      if (names_input && context_.tracks_parts()) partition_ = tick.value;
    });
    return proposals_.data();
  }

  OperatorContext& context_;
  TimeOf time_of_;
  Watermarks<Generator> watermarks_;
  TimeBound bound_;
  WatermarkKeeper keeper_;
  std::vector<Row> malformed_;  // Rows of the batch in hand that were skipped or diverted.
  std::map<Millis, Generator> generators_;
  Millis partition_ = 0;
  std::vector<Millis> proposals_;
};

}  // namespace millrace::detail
