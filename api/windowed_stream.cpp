#include <millrace/api/windowed_stream.hpp>

namespace millrace::detail {

Node window_node(const char* kind, TimeDomain domain, bool is_global, bool is_whole_stream, bool has_trigger) {
  const bool by_clock = domain == TimeDomain::processing;
  return {.kind = kind,
          .width = is_whole_stream ? Width::exactly_one : Width::job,
          .order = is_whole_stream ? std::optional(Order::turns) : std::nullopt,
          .starts_stage = by_clock || has_trigger,
          .time = {.reads = !by_clock,
                   .handles_ticks = true,
                   .drops = by_clock,
                   .judges = !by_clock && !is_global,
                   .sees_every_watermark = has_trigger}};
}

Stream add_with_late_outputs(const Stream& input, Node node, const RecordType& output, const LatePolicy& late) {
  node.time.requires_event_time = node.time.judges;
  node.time.fails_on_late = node.time.judges && late.fails();
  node.time.drops_late = node.time.judges && late.discards();
  Stream results = input.then(std::move(node), output);
  for (const Port& port : late.outputs) results.side_output(port.tag, *port.type);
  return results;
}

}  // namespace millrace::detail
