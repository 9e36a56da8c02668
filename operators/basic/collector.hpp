#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/runtime/operator.hpp>

#include <string>
#include <utility>

namespace millrace {

/// Where a function puts its records. It is valid only during the call that received it.
template <class T>
class Collector {
 public:
  explicit Collector(detail::Outlet& outlet) : outlet_(outlet) {}

  /// Constructs a record in place. It may wait here while the operators downstream catch up.
  template <class... Arguments>
  [[gnu::always_inline]] void emit(Arguments&&... arguments) {
    constexpr bool kFits =
        std::is_constructible_v<T, Arguments...> || requires { T{std::forward<Arguments>(arguments)...}; };
    static_assert(kFits, "emit(arguments) needs arguments from which the operator's output type can be constructed.");
    if constexpr (kFits) outlet_.emit<T>(std::forward<Arguments>(arguments)...);
  }

  /// For a record in braces.
  [[gnu::always_inline]] void emit(T&& record) { outlet_.emit<T>(std::move(record)); }

 protected:
  detail::Outlet& outlet_;
};

/// Names a side output, and gives its record type.
template <class T>
class OutputTag {
 public:
  explicit OutputTag(std::string name) : name_(std::move(name)), hash_(detail::hash_bytes(name_)) {}

  /// Within one operator, tags of one name are the same output.
  const std::string& name() const { return name_; }

 private:
  template <class>
  friend class ProcessContext;

  std::string name_;
  std::uint64_t hash_;
};

/// A process function's collector, which also reaches side outputs.
template <class T>
class ProcessContext : public Collector<T> {
 public:
  explicit ProcessContext(detail::OperatorContext& context) : Collector<T>(context.outlet()), context_(context) {}

  /// Emits to a side output. The job fails if nothing reads it.
  template <class Side, class... Arguments>
  void output(const OutputTag<Side>& tag, Arguments&&... arguments) {
    if (last_side_.hash != tag.hash_ || last_side_.type != &detail::kRecordType<Side>) [[unlikely]]
      last_side_ = {tag.hash_, &detail::kRecordType<Side>,
                    &context_.side_outlet(tag.name(), detail::kRecordType<Side>)};
    Collector<Side>(*last_side_.outlet).emit(std::forward<Arguments>(arguments)...);
  }

  /// Likewise, for a record in braces.
  template <class Side>
  void output(const OutputTag<Side>& tag, std::type_identity_t<Side>&& record) {
    output<Side, Side>(tag, std::move(record));
  }

  /// The event time of the record, timer or window in hand, which what is emitted takes on. Throws Error if there is
  /// none.
  Timestamp timestamp() const {
    const detail::Cursor& cursor = context_.cursor();
    const detail::Millis time = cursor.metadata_of(cursor.row).timestamp;
    if (time == detail::kStartOfTime)
      throw Error("timestamp() is asked of a record that has no event time. Call with_event_time() on its stream.");
    return detail::to_timestamp(time);
  }

  /// Reads the job's clock.
  Timestamp current_processing_time() const { return detail::to_timestamp(context_.processing_time()); }

 protected:
  detail::OperatorContext& context_;

 private:
  struct SideOutput {
    std::uint64_t hash = 0;
    const detail::RecordType* type = nullptr;
    detail::Outlet* outlet = nullptr;
  };

  SideOutput last_side_;
};

}  // namespace millrace
