#pragma once

#include <millrace/operators/basic/collector.hpp>
#include <millrace/operators/basic/two_inputs.hpp>
#include <millrace/operators/time/saved_time.hpp>

namespace millrace::detail {

template <class F, class Out>
concept WatchesWatermarks =
    requires(F& function, ProcessContext<Out>& context) { function.on_watermark(Timestamp(), context); };

/// Lets the function emit any number of records for each one. This is both flat_map and the unkeyed process.
template <class In, class Out, class F>
class FlatMap final : public FunctionOperator<F> {
 public:
  using FunctionOperator<F>::FunctionOperator;

  void process(Batch& batch) override {
    const auto on_rows = [&](Row begin, Row end) {
      with_input<In>(batch, [&](auto input, auto* records) {
        ProcessContext<Out> out(this->context_);
        this->context_.cursor().for_each(
            begin, end, [&](std::size_t row) { consume_from<In, input>(this->function_, records[row], out); });
      });
    };
    if constexpr (WatchesWatermarks<F, Out>) {
      for_each_stretch(batch, on_rows, [this](const Tick& tick) {
        if (tick.kind == Tick::Kind::watermark) advance(tick.value);
        this->context_.emit_tick(tick.kind, tick.value);
      });
    } else {
      on_rows(this->context_.cursor().first, batch.size());
    }
  }

  /// The node of process(), as opposed to flat_map().
  static Node process_node() {
    constexpr bool kWatches = WatchesWatermarks<F, Out>;
    return {.kind = "process",
            .on_malformed = kWatches ? OnMalformed::unsupported : OnMalformed::fail,
            .time = {.reads = true, .handles_ticks = kWatches, .sees_every_watermark = kWatches}};
  }

  void finish() override {
    if constexpr (WatchesWatermarks<F, Out>) {
      if (this->context_.input_has_event_time()) advance(kEndOfTime);
    }
  }

  static StateSpec state_spec(const auto& /*given*/)
    requires WatchesWatermarks<F, Out>
  {
    return {};
  }

  void save([[maybe_unused]] Snapshot& snapshot) override {
    if constexpr (WatchesWatermarks<F, Out>) save_watermark(snapshot, watermark_);
  }

  void restore([[maybe_unused]] const Restored& restored) override {
    if constexpr (WatchesWatermarks<F, Out>) watermark_ = restore_own_watermark(restored, this->context_);
  }

 private:
  void advance(Millis watermark) {
    if (watermark <= watermark_) return;
    watermark_ = watermark;
    this->context_.cursor().emit_as({.timestamp = std::min(watermark, kTimeLimit)});
    ProcessContext<Out> out(this->context_);
    this->function_.on_watermark(to_timestamp(watermark), out);
  }

  Millis watermark_ = kStartOfTime;
};

}  // namespace millrace::detail
