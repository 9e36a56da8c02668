#pragma once

#include <millrace/api/aggregations.hpp>
#include <millrace/operators/keyed/aggregators/gatherer.hpp>
#include <millrace/operators/windows/count_window.hpp>

namespace millrace {

/// A keyed stream cut into windows by counting records. Each aggregation emits one result for each window.
template <class K, class T, class KeyOf, bool kSliding>
class CountWindows : public detail::Aggregations<CountWindows<K, T, KeyOf, kSliding>, K, T, KeyOf> {
 public:
  CountWindows(detail::Stream stream, KeyOf key_of, std::int64_t size, std::int64_t slide)
      : stream_(std::move(stream)),
        key_of_(std::move(key_of)),
        size_(static_cast<std::size_t>(size)),
        slide_(static_cast<std::size_t>(slide)) {
    if (size < 1 || slide < 1) throw Error("count_window({}, {}): give a size and a slide of 1 or more.", size, slide);
  }

  /// Calls `function(key, records, out)` for each window, with its records as a std::span, in arrival order.
  template <class Out = void, class Given>
  auto process(Given function) const {
    using F = detail::FunctionOf<Given>;
    constexpr bool kFits = requires {
      requires !std::is_void_v<Out> && std::invocable<F&, const K&, std::span<const T>, ProcessContext<Out>&>;
    };
    static_assert(kFits,
                  "process<Out>(function) on a count window needs the output type, and a function that takes the key, "
                  "a std::span<const Record> and a millrace::Collector<Out>&.");
    if constexpr (kFits && detail::check_function<Given>()) {
      return this->template apply<detail::Lister<T, Out, F>>("process", std::move(function));
    } else {
      return detail::Mistake{};
    }
  }

 private:
  friend detail::Aggregations<CountWindows, K, T, KeyOf>;

  static constexpr bool kCountsWithKey = true;
  static constexpr detail::Extent kExtent = detail::Extent::window;

  template <class Result>
  using StreamOf = DataStream<Result>;

  template <class Aggregator, class Given>
  auto run(const char* kind, Given given) const {
    using Result = Aggregator::Result;
    detail::check_output<T, Result>();
    using Window =
        std::conditional_t<kSliding, detail::RecentRecords<T>, detail::PartialWindow<typename Aggregator::State>>;
    detail::OperatorFactory make = detail::factory_for<detail::CountWindow<K, T, KeyOf, Aggregator, Window>>(
        std::move(given), key_of_, size_, slide_);
    return StreamOf<Result>(
        stream_.then({.kind = kind, .make_operator = std::move(make)}, detail::kRecordType<Result>));
  }

  detail::Stream stream_;
  KeyOf key_of_;
  std::size_t size_;
  std::size_t slide_;
};

}  // namespace millrace
