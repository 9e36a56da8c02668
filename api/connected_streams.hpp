#pragma once

#include <millrace/api/keyed_stream.hpp>
#include <millrace/operators/basic/two_inputs.hpp>

namespace millrace {

/// Two streams of different types that feed one operator. Each stays in order, and they interleave as they arrive.
///
/// Each call takes two functions, one for each stream, or one object whose members `first` and `second` share its
/// state. If the streams are keyed, `KeyOf` is a pair of their key functions.
template <class First, class Second, class KeyOf>
class ConnectedStreams {
  using In = detail::TwoInputs<First, Second>;

 public:
  ConnectedStreams(DataStream<First> first, DataStream<Second> second, KeyOf key_of = {})
      : first_(std::move(first)), second_(std::move(second)), key_of_(std::move(key_of)) {}

  /// Brings records with equal keys to one subtask. Each key is a member pointer, a field's name or a function.
  template <class FirstKey, class SecondKey>
  auto key_by(FirstKey first_key, SecondKey second_key) const {
    return first_.key_by(std::move(first_key)).connect(second_.key_by(std::move(second_key)));
  }

  /// Both functions take their stream's record and return the same type.
  template <class... Given>
  auto map(Given... functions) const {
    auto given = combine(std::move(functions)...);
    using F = detail::FunctionOf<decltype(given)>;
    constexpr bool kFits = requires {
      requires kTakes<F> && std::same_as<detail::Owned<detail::ResultOf<detail::MemberFor<F, 0>, First>>,
                                         detail::Owned<detail::ResultOf<detail::MemberFor<F, 1>, Second>>>;
    };
    static_assert(
        kFits,
        "map on connected streams needs a function for each stream's record, and both must return the same type.");
    if constexpr (kFits) {
      using Out = detail::Owned<detail::ResultOf<detail::MemberFor<F, 0>, First>>;
      return then<Out, detail::Map<In, Out, F>>(detail::stateless_node("map"), std::move(given));
    } else {
      return detail::Mistake{};
    }
  }

  /// Both functions take their stream's record and a collector.
  template <class Out, class... Given>
  auto flat_map(Given... functions) const {
    auto given = combine(std::move(functions)...);
    using F = detail::FunctionOf<decltype(given)>;
    if constexpr (check_emits<F, ProcessContext<Out>>()) {
      static_assert(!detail::WatchesWatermarks<F, Out>, "A function with on_watermark() needs process<Out>(function).");
      return then<Out, detail::FlatMap<In, Out, F>>(detail::stateless_node("flat_map"), std::move(given));
    } else {
      return detail::Mistake{};
    }
  }

  /// Both functions take their stream's record and a process context, which is a keyed one if the streams are keyed.
  /// An object may then have state and an on_timer() too.
  template <class Out, class... Given>
  auto process(Given... functions) const {
    auto given = combine(std::move(functions)...);
    using F = detail::FunctionOf<decltype(given)>;
    if constexpr (std::same_as<KeyOf, std::monostate>) {
      using Operator = detail::FlatMap<In, Out, F>;
      if constexpr (check_emits<F, ProcessContext<Out>>())
        return then<Out, Operator>(Operator::process_node(), std::move(given));
    } else {
      using K = detail::Owned<detail::Selected<typename KeyOf::first_type, First>>;
      using Operator = detail::KeyedProcess<K, In, KeyOf, Out, F>;
      if constexpr (check_emits<F, KeyedProcessContext<K, Out>>())
        return then<Out, Operator>(Operator::process_node(), std::move(given), key_of_);
    }
  }

 private:
  template <class F, class... Rest>
  static constexpr bool kTakes = detail::Accepts<detail::MemberFor<F, 0>, First, Rest&...> &&
                                 detail::Accepts<detail::MemberFor<F, 1>, Second, Rest&...>;

  template <class F, class Context>
  static constexpr bool check_emits() {
    static_assert(kTakes<F, Context>,
                  "Connected streams need a function for each stream, or an object with members first and second, that "
                  "takes that stream's record and the collector or context.");
    return kTakes<F, Context>;
  }

  template <class Out, class Operator, class... Arguments>
  DataStream<Out> then(detail::Node node, Arguments... arguments) const {
    detail::check_output<detail::InputTypes<In>, Out>();
    node.make_operator = detail::factory_for<Operator>(std::move(arguments)...);
    return DataStream<Out>(
        first_.untyped().with_second(second_.untyped()).then(std::move(node), detail::kRecordType<Out>));
  }

  template <class Given>
  static Given combine(Given function) {
    detail::check_function<Given>();
    return function;
  }

  template <class OnFirst, class OnSecond>
  static auto combine(OnFirst on_first, OnSecond on_second) {
    detail::check_function<OnFirst>();
    detail::check_function<OnSecond>();
    using Pair = detail::FunctionPair<detail::FunctionOf<OnFirst>, detail::FunctionOf<OnSecond>>;
    return per_subtask([on_first = std::move(on_first), on_second = std::move(on_second)] {
      return Pair{detail::instantiate(on_first), detail::instantiate(on_second)};
    });
  }

  DataStream<First> first_;
  DataStream<Second> second_;
  KeyOf key_of_;
};

}  // namespace millrace
