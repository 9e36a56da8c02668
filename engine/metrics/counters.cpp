#include <millrace/engine/metrics/counters.hpp>

#include <algorithm>

namespace millrace::detail {

void Counters::absorb(const Counters& other) {
  for (const auto count :
       {&Counters::records_in, &Counters::records_out, &Counters::malformed, &Counters::late, &Counters::unmatched})
    (this->*count).add((other.*count).get());
  for (const auto account : {&Counters::busy, &Counters::idle, &Counters::held_back})
    (this->*account).absorb(other.*account);
  user.absorb(other.user);
  if (const char* const reason = other.pinned) pinned = reason;
}

void Counters::note_time(std::span<const Tick> ticks) {
  const auto last =
      std::find_if(ticks.rbegin(), ticks.rend(), [](const Tick& tick) { return tick.kind == Tick::Kind::watermark; });
  // A turn's watermarks know nothing of earlier turns.
  if (last != ticks.rend()) watermark.set(std::max(watermark.get(), last->value));
  if (std::any_of(ticks.rbegin(), last, [](const Tick& tick) { return tick.kind == Tick::Kind::idle; })) {
    flow.set(Flow::idle);
  } else if (last != ticks.rend()) {
    flow.set(Flow::active);
  }
}

Reading Counters::read() const {
  Reading reading{{.records_in = records_in.get(),
                   .records_out = records_out.get(),
                   .malformed = malformed.get(),
                   .late = late.get(),
                   .unmatched = unmatched.get(),
                   .bytes_sent = bytes_sent.get(),
                   .busy = busy.total(),
                   .idle = idle.total(),
                   .held_back = held_back.total(),
                   .queue_fill = queue_fill.get(),
                   .keys = keys.get(),
                   .state_bytes = table_bytes.get() + other_state_bytes.get()},
                  flow.get(),
                  held_back.is_running()};
  if (const Millis time = watermark.get(); time != kStartOfTime) reading.metrics.watermark = to_timestamp(time);
  if (const std::int64_t behind = lag.get(); behind != kNone) reading.metrics.lag = static_cast<std::uint64_t>(behind);
  if (const Millis partition = slowest_partition.get(); partition != kNone) reading.slowest_partition = partition;
  user.report(reading.metrics);
  if (!reading.metrics.trouble.empty()) reading.metrics.lag.reset();  // Its last news of the input may be old.
  return reading;
}

}  // namespace millrace::detail
