#pragma once

#include <millrace/api/stream.hpp>
#include <millrace/operators/basic/collector.hpp>
#include <millrace/operators/basic/two_inputs.hpp>
#include <millrace/operators/time/lateness.hpp>

namespace millrace::detail {

/// Adds a window or a join that reads `input`, with the side outputs of its late records. So the job is refused if
/// nothing reads those.
Stream add_with_late_outputs(const Stream& input, Node node, const RecordType& output, const LatePolicy& late);

/// The calls that say what happens to late records. Without one of the last two, the first late record stops the job,
/// and a job whose input never ends is refused.
template <class Derived, class In>
class LateOptions {
 public:
  /// Keeps taking records for this long after the watermark has passed. Each fires its window again, as an update.
  Derived allowed_lateness(Duration lateness) const {
    return with({checked_span(lateness, 0, "the allowed lateness"), late_.drops, late_.outputs});
  }

  /// Counts late records and drops them.
  Derived drop_late() const { return with({late_.allowance, true}); }

  /// Counts late records and sends them to the result's side_output(tag). A join takes a tag for each stream.
  template <class... Records>
    requires std::same_as<std::tuple<Records...>, InputTypes<In>>
  Derived late_to(const OutputTag<Records>&... tags) const {
    return with({late_.allowance, late_.drops, {Port{&kRecordType<Records>, tags.name()}...}});
  }

 protected:
  explicit LateOptions(LatePolicy late) : late_(std::move(late)) {}

  LatePolicy late_;

 private:
  Derived with(LatePolicy late) const {
    Derived copy = static_cast<const Derived&>(*this);
    copy.LateOptions::late_ = std::move(late);
    return copy;
  }
};

}  // namespace millrace::detail
