#include <millrace/operators/windows/triggers.hpp>

#include <millrace/engine/base/error.hpp>

namespace millrace {

CountTrigger::CountTrigger(std::int64_t count) : count_(count) {
  if (count < 1) throw Error("CountTrigger({}) would never fire. Give a count of 1 or more.", count);
}

EarlyTrigger::EarlyTrigger(Duration interval, TimeDomain domain)
    : interval_(detail::checked_span(interval, 1, "a trigger's interval")), domain_(domain) {}

TriggerResult EarlyTrigger::note_record(TriggerContext& context) {
  const Timestamp last = context.max_timestamp();
  if (ends_.size() != 1 || ends_.front() != last) {
    for (const Timestamp earlier : ends_) context.delete_event_time_timer(earlier);
    ends_ = {last};
  }
  if (last <= context.current_watermark()) return TriggerResult::fire;
  context.register_event_time_timer(last);
  const Timestamp now = domain_ == TimeDomain::event ? context.timestamp() : context.current_processing_time();
  const Timestamp next = detail::to_timestamp(
      detail::round_down(std::clamp(detail::to_millis(now), -detail::kTimeLimit, detail::kTimeLimit), interval_) +
      interval_);
  if (domain_ == TimeDomain::processing) {
    context.register_processing_time_timer(next);
  } else if (next < last) {
    context.register_event_time_timer(next);
  }
  return TriggerResult::proceed;
}

TriggerResult EarlyTrigger::on_event_time(Timestamp time, TriggerContext& context) const {
  // An early result is of no use if the same watermark brings the final one.
  const bool overtaken = time < context.max_timestamp() && context.max_timestamp() <= context.current_watermark();
  return overtaken ? TriggerResult::proceed : TriggerResult::fire;
}

TriggerResult EarlyTrigger::on_processing_time(Timestamp /*time*/, TriggerContext& context) {
  return context.max_timestamp() <= context.current_watermark() ? TriggerResult::proceed : TriggerResult::fire;
}

void EarlyTrigger::merge(const EarlyTrigger& other) {
  ends_.insert(ends_.end(), other.ends_.begin(), other.ends_.end());
}

CountTrigger SavedAs<CountTrigger>::restore(Saved saved) {
  CountTrigger trigger(saved.first);
  trigger.seen_ = saved.second;
  return trigger;
}

EarlyTrigger SavedAs<EarlyTrigger>::restore(Saved saved) {
  EarlyTrigger trigger(Duration(std::get<0>(saved)), std::get<1>(saved));
  trigger.ends_ = std::get<2>(std::move(saved));
  return trigger;
}

}  // namespace millrace
