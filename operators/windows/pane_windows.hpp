#pragma once

#include <millrace/operators/time/lateness.hpp>
#include <millrace/operators/time/timed_operator.hpp>
#include <millrace/operators/windows/panes.hpp>
#include <millrace/operators/windows/results.hpp>
#include <millrace/operators/windows/summaries.hpp>
#include <millrace/operators/windows/window_set.hpp>

namespace millrace::detail {

template <class K, class T, class Aggregator>
using PartialOf = Partial<K, T, typename Summariser<Aggregator>::Summary>;

template <class K, class T, class Aggregator>
using KeyOfPartial = MemberField<K PartialOf<K, T, Aggregator>::*>;

/// Tumbling and sliding windows in event time, with no allowed lateness, from the partials that a Combiner sends.
template <class K, class T, class Aggregator, class Finisher>
class PaneWindows final
    : public TimedOperator<PaneWindows<K, T, Aggregator, Finisher>, K, PartialOf<K, T, Aggregator>,
                           KeyOfPartial<K, T, Aggregator>, Panes<typename Summariser<Aggregator>::Summary>> {
  using Summary = Summariser<Aggregator>::Summary;
  using In = PartialOf<K, T, Aggregator>;
  using Base = TimedOperator<PaneWindows, K, In, KeyOfPartial<K, T, Aggregator>, Panes<Summary>>;
  using Base::context_;
  using Base::watermark_;
  using typename Base::Entry;
  friend Base;

 public:
  using Function = Aggregator;
  static constexpr const char* kSection = "panes";

  template <class Make>
  PaneWindows(OperatorContext& context, const Make& make, Grid grid, const Finisher& finisher, LatePolicy<T> late)
      : Base(context, {&In::key}, 0),
        aggregator_(make()),
        finisher_(finisher.instance()),
        grid_(grid),
        late_(std::move(late)) {}

  void open() override { open_function(finisher_, context_); }
  void close() override { close_function(finisher_); }

  void process(Batch& batch) override {
    // The job's result counts records, and not partials.
    std::uint64_t records = 0;
    for (const In& partial : batch.records<In>()) records += partial.records;
    context_.counters().records_in.add(records - batch.size());
    Base::process(batch);
  }

  void save(Snapshot& snapshot) override {
    snapshot.put("arrivals", arrivals_, Section::Role::time);
    Base::save(snapshot);
  }

  void restore(const Restored& restored) override {
    for (const std::uint64_t arrivals : restored.all<std::uint64_t>("arrivals", Section::Role::time))
      arrivals_ = std::max(arrivals_, arrivals);
    Base::restore(restored);
    // A job that allowed lateness kept whole windows. Those that have fired are now closed.
    using Windows = WindowSet<typename Aggregator::State, AtEnd>;
    this->template restore_converted<Windows>(restored, "windows", [this](Entry& entry, Windows& set) {
      for (const auto& window : set.windows) {
        if (window.has_fired || !window.state) continue;
        entry.value.add_straggler({window.bounds.end, window.bounds.end}, summariser_.summary_of(*window.state),
                                  merge());
        this->book(entry, window.bounds.end - 1);
      }
    });
  }

 private:
  void on_restored(Entry& /*entry*/, bool /*allowance_changed*/) {}

  auto merge() {
    return [this](Summary& summary, const Summary& other) { summariser_.merge(summary, other); };
  }

  void add(Entry& entry, In& partial, Millis time, Millis watermark) {
    const PaneSpan span{grid_.first_end_after(time), grid_.last_end_around(time)};
    const Millis first_end = span.first_end - 1 > watermark ? span.first_end : grid_.first_open_end(watermark);
    if (first_end > span.last_end) [[unlikely]]
      return reject(partial, time, watermark);
    partial.summary.arrival = ++arrivals_;
    if (first_end == span.first_end || first_end == grid_.first_open_end(watermark_)) [[likely]] {
      entry.value.add(span, std::move(partial.summary), merge());
    } else {
      entry.value.add_straggler({first_end, span.last_end}, std::move(partial.summary), merge());
    }
    this->book(entry, first_end - 1);
  }

  [[gnu::noinline]] void reject(In& partial, Millis time, Millis watermark) {
    if (partial.original) return reject_late(late_, *partial.original, time, watermark, context_);
    context_.cursor().row = Cursor::kNoRow;
    if (late_.fails()) throw_late("a record of key " + excerpt(to_text(partial.key)), time, watermark);
    late_.counter.add(partial.records, time, watermark, context_);
  }

  void on_due(Entry& entry, Millis time) {
    const Millis end = time + 1;
    if (std::optional<Summary> summary = entry.value.fire(end, merge())) {
      this->emit_as(entry, time);
      ToFinisher<decltype(finisher_), K> out{
          finisher_, entry.key, {{end - grid_.size, end}, false, watermark_}, context_};
      aggregator_.emit(entry.key, summariser_.state_of(*std::move(summary)), out);
    }
    if (!entry.value.unused()) this->book(entry, std::max(end + grid_.slide, entry.value.first_end()) - 1);
  }

  Aggregator aggregator_;
  Summariser<Aggregator> summariser_{aggregator_};
  decltype(std::declval<const Finisher&>().instance()) finisher_;
  Grid grid_;
  LatePolicy<T> late_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace millrace::detail
