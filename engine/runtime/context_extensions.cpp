#include <millrace/engine/runtime/context_extensions.hpp>

#include <millrace/engine/runtime/fault_site.hpp>

#include <algorithm>

namespace millrace::detail {

EventTimeContext::EventTimeContext(const Step& step, const SubtaskPlace& place, const Origin& origin)
    : step_(step),
      place_(place),
      source_(origin.index),
      reads_own_input_(origin.step.has_input_per_subtask()),
      input_(reads_own_input_ && origin.counters.size() > 1 ? place.index : 0),
      source_counters_(reads_own_input_ ? origin.counters.subspan(static_cast<std::size_t>(input_), 1)
                                        : origin.counters) {}

bool EventTimeContext::tracks_splits() const { return step_.tracks_splits; }
bool EventTimeContext::feeds_drop_late() const { return step_.output_needs.drops_late; }
WatermarkLeaps& EventTimeContext::watermark_leaps() const { return place_.job.watermark_leaps(); }

bool EventTimeContext::input_is_quiet() const {
  return !place_.has_input() && std::ranges::none_of(source_counters_, [](const Counters& source) {
    return source.has_work.load(std::memory_order_relaxed) || !source.read().metrics.trouble.empty();
  });
}

void EventTimeContext::report_alignment(Millis partition, std::optional<Millis> watermark, Millis max_drift) const {
  const auto position = watermark.transform([&](Millis time) { return Alignment::Position{time, max_drift}; });
  place_.job.alignment().report({{source_, input_, partition}, position});
}

bool EventTimeContext::is_ahead(Millis partition) const {
  return step_.aligned && place_.job.alignment().is_ahead({source_, input_, partition}, place_.slot.signal());
}

std::stop_token SourceStop::interruption() const { return place_->interruption; }
bool SourceStop::is_stopping() const { return job_.stop_token().stop_requested(); }

std::stop_token SourceStop::token() const {
  was_token_taken_ = true;
  return is_interruptible_ ? interruption() : job_.stop_token();
}

void AsyncContext::pause_output() const {
  site.subtask.flush_routers();
  site.subtask.slot.step_aside();
}

void AsyncContext::blame_input_record(std::uint64_t number) const {
  site.earlier_records = number - 1;
  cursor.row = 0;
}

}  // namespace millrace::detail
