#include <millrace/operators/time/time_bound.hpp>

#include <millrace/engine/base/error.hpp>

namespace millrace::detail {
namespace {

constexpr Duration kDefaultMaxAhead = std::chrono::days(1);

/// More than clocks drift apart, and less than any time zone's offset.
constexpr std::chrono::minutes kMaxAheadOfDropLate{10};

}  // namespace

TimeBound::TimeBound(std::optional<Duration> max_ahead, const OperatorContext& context)
    : max_ahead_(max_ahead.value_or(kDefaultMaxAhead).count()),
      max_trusted_(!max_ahead && context.event_time().feeds_drop_late() ? Duration(kMaxAheadOfDropLate).count()
                                                                        : max_ahead_) {}

void TimeBound::check_afresh(Millis time, const OperatorContext& context) {
  const Millis now = context.processing_time();
  const Millis latest = std::min(shifted(now, max_trusted_), kTimeLimit);
  valid_times_ = static_cast<std::uint64_t>(std::max<Millis>(latest + kTimeLimit + 1, 0));
  if (time < -kTimeLimit) throw MalformedRecord("its time, {} ms, is out of range", time);
  if (time <= latest) return;
  if (time > std::min(shifted(now, max_ahead_), kTimeLimit)) {
    throw MalformedRecord("its time, {}, is further ahead of the clock than max_ahead allows ({} ms)",
                          to_text(to_timestamp(time)), max_ahead_);
  }
  throw MisreadInput(
      "its time, {}, is more than {} minutes ahead of the clock, {}, and drop_late() would drop the records until "
      "then. If the input has local times, set time.zone. Otherwise give max_ahead(span): a longer span accepts such "
      "records, and a shorter one makes them malformed, so that they can be skipped.",
      to_text(to_timestamp(time)), kMaxAheadOfDropLate.count(), to_text(to_timestamp(now)));
}

}  // namespace millrace::detail
