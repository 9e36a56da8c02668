#pragma once

// What becomes of a window's result: it is emitted as it is, or with its bounds, or is handed to the user's function.

#include <millrace/operators/basic/collector.hpp>
#include <millrace/operators/basic/function.hpp>
#include <millrace/operators/windows/assigners.hpp>

namespace millrace {

/// One firing of a window.
template <class K, class V>
struct Windowed {
  K key;  ///< An empty tuple for window_all().
  Timestamp start;
  Timestamp end;
  bool is_update = false;  ///< This window, or a session that it has swallowed, has fired before.
  V value;

  bool operator==(const Windowed&) const = default;

  BOOST_DESCRIBE_CLASS(Windowed, (), (key, start, end, is_update, value), (), ())
  friend constexpr std::string_view millrace_record_name(const Windowed* /*record*/) { return "Windowed"; }
};

namespace detail {

/// The key of window_all().
using WholeStream = std::tuple<>;

struct Firing {
  Bounds bounds;
  bool is_update;
  Millis watermark;
};

}  // namespace detail

/// A window function's collector, which also knows the window.
template <class T>
class WindowContext : public ProcessContext<T> {
 public:
  WindowContext(detail::OperatorContext& context, const detail::Firing& firing)
      : ProcessContext<T>(context), firing_(firing) {}

  /// A window includes its start and not its end. is_update() says whether it, or a session that it has swallowed,
  /// has fired before.
  Timestamp window_start() const { return detail::to_timestamp(firing_.bounds.start); }
  Timestamp window_end() const { return detail::to_timestamp(firing_.bounds.end); }
  bool is_update() const { return firing_.is_update; }
  Timestamp current_watermark() const { return detail::to_timestamp(firing_.watermark); }

  /// For Millrace's own joins.
  detail::Counters& counters() const { return this->context_.counters(); }

 private:
  const detail::Firing& firing_;
};

namespace detail {

// Each finisher has a type `Output<K, V>`, and `instance()` for a subtask, which has `finish(key, firing, value,
// context)`.

struct PlainResults {
  template <class K, class V>
  using Output = V;

  PlainResults instance() const { return {}; }

  template <class K, class V>
  void finish(const K& /*key*/, const Firing& /*firing*/, V&& value, OperatorContext& context) {
    context.outlet().emit<V>(std::forward<V>(value));
  }
};

struct ResultsWithBounds {
  template <class K, class V>
  using Output = Windowed<K, V>;

  ResultsWithBounds instance() const { return {}; }

  template <class K, class V>
  void finish(const K& key, const Firing& firing, V&& value, OperatorContext& context) {
    context.outlet().emit<Windowed<K, V>>(key, to_timestamp(firing.bounds.start), to_timestamp(firing.bounds.end),
                                          firing.is_update, std::forward<V>(value));
  }
};

template <class Out, class F>
struct WindowFunction {
  void open(RuntimeContext& context) { open_function(function, context); }
  void close() { close_function(function); }

  template <class K, class V>
  void finish(const K& key, const Firing& firing, V&& value, OperatorContext& context) {
    WindowContext<Out> out(context, firing);
    if constexpr (std::same_as<K, WholeStream>) {
      constexpr bool kFits = Accepts<F, V, WindowContext<Out>&>;
      static_assert(kFits,
                    "A function on window_all needs to take the window's records as a std::span, or its aggregate, and "
                    "a millrace::WindowContext<Out>&.");
      if constexpr (kFits) consume(function, value, out);
    } else {
      constexpr bool kFits = std::invocable<F&, const K&, V&&, WindowContext<Out>&>;
      static_assert(kFits,
                    "A window function needs to take the key, the window's records as a std::span or its aggregate, "
                    "and a millrace::WindowContext<Out>&.");
      if constexpr (kFits) function(key, std::forward<V>(value), out);
    }
  }

  F function;
};

template <class Out, class Given>
struct ResultsToFunction {
  template <class K, class V>
  using Output = Out;

  WindowFunction<Out, FunctionOf<Given>> instance() const { return {instantiate(given)}; }

  Given given;
};

/// Stands in for an outlet, and hands what an aggregator emits to a finisher.
template <class Finisher, class K>
struct ToFinisher {
  template <class Result, class... Arguments>
  void emit(Arguments&&... arguments) {
    finisher.finish(key, firing, Result(std::forward<Arguments>(arguments)...), context);
  }

  Finisher& finisher;
  const K& key;
  Firing firing;
  OperatorContext& context;
};

}  // namespace detail
}  // namespace millrace
