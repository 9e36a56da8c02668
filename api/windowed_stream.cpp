#include <millrace/api/windowed_stream.hpp>

namespace millrace::detail {

Node window_node(const char* kind, OperatorFactory make, const WindowTraits& traits) {
  const bool by_clock = traits.domain == TimeDomain::processing;
  const bool judges = !by_clock && !traits.is_global;
  return {.kind = kind,
          .make_operator = std::move(make),
          .width = traits.is_whole_stream ? Width::exactly_one : Width::job,
          .order = traits.is_whole_stream ? std::optional(Order::turns) : std::nullopt,
          .starts_stage = by_clock || traits.has_trigger,
          .time = {.reads = !by_clock,
                   .handles_ticks = true,
                   .drops = by_clock,
                   .requires_event_time = judges,
                   .judges = judges,
                   .fails_on_late = judges && traits.fails_on_late,
                   .drops_late = judges && traits.drops_late,
                   .sees_every_watermark = traits.has_trigger}};
}

}  // namespace millrace::detail
