#pragma once

#include <millrace/api/keyed_stream.hpp>
#include <millrace/operators/basic/two_inputs.hpp>

namespace millrace {

/// Two streams of different types that feed one operator. Each stays in order, and they interleave as they arrive.
///
/// Each call takes two functions, one for each stream, or one object whose members `first` and `second` share its
/// state.
template <class First, class Second, class Both>
class ConnectedStreams {
  using Either = detail::Either<First, Second>;

 public:
  ConnectedStreams(const DataStream<First>& first, const DataStream<Second>& second) : first_(first), second_(second) {}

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
      requires takes<F>() && std::same_as<detail::Owned<detail::ResultOf<detail::Side<F, 0>, First>>,
                                          detail::Owned<detail::ResultOf<detail::Side<F, 1>, Second>>>;
    };
    static_assert(
        kFits,
        "map on connected streams needs a function for each stream's record, and both must return the same type.");
    if constexpr (kFits) {
      return both().map(adapt<detail::Owned<detail::ResultOf<detail::Side<F, 0>, First>>>(std::move(given)));
    } else {
      return detail::Mistake{};
    }
  }

  /// Both functions take their stream's record and a collector.
  template <class Out, class... Given>
  auto flat_map(Given... functions) const {
    return both().template flat_map<Out>(adapt<void>(combine(std::move(functions)...)));
  }

  /// Both functions take their stream's record and a process context, which is a keyed one if the streams are keyed.
  /// An object may then have state and an on_timer() too.
  template <class Out, class... Given>
  auto process(Given... functions) const {
    return both().template process<Out>(adapt<void>(combine(std::move(functions)...)));
  }

  /// For Millrace's own headers.
  template <class KeyOfFirst, class KeyOfSecond>
  auto keyed(KeyOfFirst of_first, KeyOfSecond of_second) const {
    using K = detail::Owned<detail::Selected<KeyOfFirst, First>>;
    const auto unkeyed = [](const auto& stream) {
      return std::remove_cvref_t<decltype(stream)>(stream.untyped().partitioned(detail::Partitioning::forward));
    };
    auto both = ConnectedStreams(unkeyed(first_), unkeyed(second_))
                    .both()
                    .key_by(detail::KeyOfEither<K, KeyOfFirst, KeyOfSecond>{std::move(of_first), std::move(of_second)});
    return ConnectedStreams<First, Second, decltype(both)>(first_, second_, std::move(both));
  }

  /// Likewise, where the second stream is broadcast.
  template <class KeyOf>
  auto keyed_on_first(KeyOf key_of) const {
    using Keyed = KeyedStream<detail::Owned<detail::Selected<KeyOf, First>>, Either, detail::KeyOfFirst<KeyOf>>;
    const detail::KeyOfFirst<KeyOf> of_either{std::move(key_of)};
    const detail::Stream first =
        as_either<0>(DataStream<First>(first_.untyped().partitioned(detail::Partitioning::forward)));
    const Keyed both(first.partitioned(detail::Partitioning::keyed, detail::hasher_for<Either>(of_either))
                         .united(as_either<1>(second_)),
                     of_either);
    return ConnectedStreams<First, Second, Keyed>(first_, second_, both);
  }

  /// Likewise: the one stream that stands for the two.
  Both both() const {
    if constexpr (std::same_as<Both, DataStream<Either>>) {
      return Both(as_either<0>(first_).united(as_either<1>(second_)));
    } else {
      return *both_;
    }
  }

 private:
  template <class, class, class>
  friend class ConnectedStreams;

  ConnectedStreams(DataStream<First> first, DataStream<Second> second, Both both)
      : first_(std::move(first)), second_(std::move(second)), both_(std::move(both)) {}

  template <std::size_t kSide, class T>
  static detail::Stream as_either(const DataStream<T>& stream) {
    using Convert = detail::ToEither<Either, kSide>;
    return stream.untyped().converted(detail::factory_for<detail::Map<T, Either, Convert>>(Convert{}),
                                      detail::kRecordType<Either>);
  }

  template <class F>
  static constexpr bool takes() {
    return detail::Accepts<detail::Side<F, 0>, First> && detail::Accepts<detail::Side<F, 1>, Second>;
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

  template <class Result, class Given>
  static auto adapt(Given given) {
    using Adapter = detail::OnEither<Either, Result, detail::FunctionOf<Given>>;
    return per_subtask([given = std::move(given)] { return Adapter{detail::instantiate(given)}; });
  }

  DataStream<First> first_;
  DataStream<Second> second_;
  std::optional<Both> both_;  // Set only when the streams are keyed.
};

}  // namespace millrace
