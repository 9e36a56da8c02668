#pragma once

#include <millrace/operators/keyed/keyed_operator.hpp>
#include <millrace/operators/time/lateness.hpp>
#include <millrace/operators/windows/results.hpp>
#include <millrace/operators/windows/saved_panes.hpp>
#include <millrace/operators/windows/window_set.hpp>

namespace millrace::detail {

template <class K, class T, class Aggregator>
using PartialOf = Partial<K, T, typename Aggregator::State>;

template <class K, class T, class Aggregator>
using KeyOfPartial = MemberField<K PartialOf<K, T, Aggregator>::*>;

/// Tumbling and sliding windows in event time, with no allowed lateness, from the partials that a Combiner sends.
template <class K, class T, class Aggregator, class Finisher>
class PaneWindows final
    : public KeyedOperator<PaneWindows<K, T, Aggregator, Finisher>, Aggregator, K, PanesOf<Aggregator>,
                           PartialOf<K, T, Aggregator>, KeyOfPartial<K, T, Aggregator>> {
  using In = PartialOf<K, T, Aggregator>;
  using Base = KeyedOperator<PaneWindows, Aggregator, K, PanesOf<Aggregator>, In, KeyOfPartial<K, T, Aggregator>>;
  using Base::context_;
  using typename Base::Ref;

 public:
  static constexpr const char* kSection = "summaries";

  PaneWindows(OperatorContext& context, const auto& make, Grid grid, const Finisher& finisher, LatePolicy late)
      : Base(context, make, {&In::key}),
        finisher_(finisher.instance()),
        grid_(grid),
        lateness_(context, std::move(late)) {}

  void open() override { open_function(finisher_, context_); }
  void close() override { close_function(finisher_); }

  void process(Batch& batch) override {
    // The job's result counts records, and not partials.
    std::uint64_t records = 0;
    for (const In& partial : batch.records<In>()) records += partial.records;
    context_.counters().records_in.add(records - batch.size());
    Base::process(batch);
  }

  void on_record(Ref entry, In& partial, RecordInfo<> info) {
    const auto [time, watermark] = info;
    const PaneSpan span{grid_.first_end_after(time), grid_.last_end_around(time)};
    const Millis first_end = span.first_end - 1 > watermark ? span.first_end : grid_.first_open_end(watermark);
    if (first_end > span.last_end) [[unlikely]]
      return reject(partial, time, watermark);
    partial.summary.arrival = ++arrivals_;
    if (first_end == span.first_end || first_end == grid_.first_open_end(this->watermark())) [[likely]] {
      entry->value.add(span, std::move(partial.summary), merge());
    } else {
      entry->value.add_straggler({first_end, span.last_end}, std::move(partial.summary), merge());
    }
    this->set_timer(entry, first_end - 1);
  }

  void on_timer(Ref entry, Millis time, TimeDomain /*domain*/) {
    const Millis end = time + 1;
    if (auto summary = entry->value.fire(end, merge())) {
      this->emit_as(entry, time);
      ToFinisher<decltype(finisher_), K> out{
          finisher_, entry->key, {{end - grid_.size, end}, false, this->watermark()}, context_};
      this->function_.emit(entry->key, std::move(summary->state), out);
    }
    if (!entry->value.empty()) this->set_timer(entry, std::max(end + grid_.slide, entry->value.first_end()) - 1);
  }

  void save_entries(Snapshot& snapshot) {
    snapshot.put("arrivals", arrivals_, Section::Role::time);
    lateness_.save(snapshot);
    Base::save_entries(snapshot);
  }

  void restore_entries(const Restored& restored) {
    for (const std::uint64_t arrivals : restored.all<std::uint64_t>("arrivals", Section::Role::time))
      arrivals_ = std::max(arrivals_, arrivals);
    lateness_.restore(restored, this->watermark());
    // A job that allowed lateness kept whole windows. Those that have fired are now closed.
    using Windows = WindowSet<typename Aggregator::State, AtEnd>;
    this->store_.template restore<true, Windows>(restored, "windows", [this](Windows& set) {
      PanesOf<Aggregator> panes;
      for (auto* window = set.after(kStartOfTime); window != nullptr; window = set.after(window->bounds.end)) {
        if (!window->has_fired && window->state)
          panes.add_straggler({window->first_end(), window->bounds.end}, {*std::move(window->state)}, merge());
      }
      return panes;
    });
    this->store_.for_each([this](Ref entry) {
      this->store_.timers[TimeDomain::event].cancel(entry.id);
      this->store_.release(entry.id);
      if (!entry->value.empty()) this->set_timer(entry, entry->value.first_end() - 1);
    });
    restore_panes(this->store_, restored, this->function_, [](auto& panes) { return std::move(panes); });
  }

 private:
  auto merge() { return summary_merger(this->function_); }

  [[gnu::noinline]] void reject(In& partial, Millis time, Millis watermark) {
    if (partial.original) return lateness_.reject(*partial.original, 0, time, watermark);
    this->cursor_.row = Cursor::kNoRow;
    if (lateness_.policy.fails()) Lateness::refuse("a record of key " + excerpt(to_text(partial.key)), time, watermark);
    lateness_.count(partial.records, time, watermark);
  }

  decltype(std::declval<const Finisher&>().instance()) finisher_;
  Grid grid_;
  Lateness lateness_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace millrace::detail
