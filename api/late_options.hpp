#pragma once

#include <millrace/api/stream.hpp>
#include <millrace/operators/basic/collector.hpp>
#include <millrace/operators/basic/two_inputs.hpp>
#include <millrace/operators/time/lateness.hpp>

namespace millrace::detail {

/// What the user has said about late records, and the side outputs that that takes.
template <class T>
struct LateSettings {
  /// Gives the operator that makes `stream` those side outputs, so that the job is refused if nothing reads them.
  void add_ports(const Stream& stream) const {
    for (const Port& port : ports) stream.side_output(port.tag, *port.type);
  }

  LatePolicy<T> policy{};
  std::vector<Port> ports{};
};

template <class T>
void divert_to(const OutputTag<T>& tag, T& record, OperatorContext& context) {
  context.side_outlet(tag.name(), kRecordType<T>).template emit<T>(std::move(record));
}

/// The calls that say what happens to late records. Without one of the last two, the first late record stops the job,
/// and a job whose input never ends is refused. `Derived` has a member `late_`.
template <class Derived, class T>
class LateOptions {
 public:
  /// Keeps taking records for this long after the watermark has passed. Each fires its window again, as an update.
  Derived allowed_lateness(Duration lateness) const {
    return changed(
        [&](LateSettings<T>& late) { late.policy.allowance = checked_span(lateness, 0, "the allowed lateness"); });
  }

  /// Counts late records and drops them.
  Derived drop_late() const {
    return changed([](LateSettings<T>& late) { late = {{late.policy.allowance, true}}; });
  }

  /// Counts late records and sends them to the result's side_output(tag).
  Derived late_to(const OutputTag<T>& tag) const {
    return changed([&](LateSettings<T>& late) {
      late.policy.divert = [tag](T& record, OperatorContext& context) { divert_to(tag, record, context); };
      late.ports = {{&kRecordType<T>, tag.name()}};
    });
  }

  /// For a join: a side output for each stream.
  template <class Left, class Right>
    requires std::same_as<T, Either<Left, Right>>
  Derived late_to(const OutputTag<Left>& left, const OutputTag<Right>& right) const {
    return changed([&](LateSettings<T>& late) {
      late.policy.divert = [left, right](T& record, OperatorContext& context) {
        if (record.index() == 0) {
          divert_to(left, std::get<0>(record), context);
        } else {
          divert_to(right, std::get<1>(record), context);
        }
      };
      late.ports = {{&kRecordType<Left>, left.name()}, {&kRecordType<Right>, right.name()}};
    });
  }

 private:
  Derived changed(auto change) const {
    Derived copy = static_cast<const Derived&>(*this);
    change(copy.late_);
    return copy;
  }
};

}  // namespace millrace::detail
