#pragma once

// The aggregators that keep every record, for a function that wants to see them all.

#include <millrace/engine/serialization/codec.hpp>
#include <millrace/operators/basic/collector.hpp>
#include <millrace/operators/basic/function.hpp>

#include <list>
#include <memory>
#include <span>
#include <vector>

namespace millrace::detail {

/// Small vectors that windows have finished with, to spare the next ones from growing step by step.
template <class T>
class SpareVectors {
 public:
  SpareVectors() = default;
  SpareVectors(const SpareVectors& /*other*/) {}
  SpareVectors& operator=(const SpareVectors&) = delete;

  /// Gives `records` the memory of a spare vector, if it has none of its own.
  [[gnu::always_inline]] void give_to(std::vector<T>& records) {
    if (records.capacity() > 0 || spares_.empty()) return;
    records.swap(spares_.back());
    spares_.pop_back();
  }

  void take_back(std::vector<T>& records) {
    if (records.capacity() == 0 || records.capacity() * sizeof(T) > kMostBytesEach || spares_.size() == kMostSpares)
      return;
    records.clear();
    spares_.push_back(std::move(records));
  }

 private:
  static constexpr std::size_t kMostBytesEach = 4 << 10;
  static constexpr std::size_t kMostSpares = 2048;

  std::vector<std::vector<T>> spares_;
};

/// A window's records. When sessions merge, their vectors are only linked, and are joined when someone reads them.
/// Joining them at once would move a long session's records each time that a short one comes before it.
template <class T>
class Gathered {
 public:
  [[gnu::always_inline]] void add(T& record, SpareVectors<T>& spares) {
    if (last_.size() == last_.capacity()) [[unlikely]]
      spares.give_to(last_);
    last_.push_back(std::move(record));
  }

  /// Asks the cache for the place of the next record.
  void prefetch() const {
    __builtin_prefetch(std::to_address(last_.end()));
    __builtin_prefetch(reinterpret_cast<const char*>(std::to_address(last_.end())) + sizeof(T) - 1);
  }

  /// Takes the records of `later`, and puts them after its own.
  void splice(Gathered& later) {
    if (!earlier_) earlier_ = std::make_unique<Pieces>();
    earlier_->push_back(std::exchange(last_, std::move(later.last_)));
    if (later.earlier_) earlier_->splice(earlier_->end(), *later.earlier_);
  }

  std::span<const T> records() const {
    if (earlier_) [[unlikely]]
      join();
    return last_;
  }

  /// Ends its use.
  void recycle(SpareVectors<T>& spares) { spares.take_back(last_); }

  friend std::size_t owned_bytes(const Gathered& all) { return heap_bytes(all.earlier_) + heap_bytes(all.last_); }

 private:
  friend Coding<Gathered, Form::opaque>;

  using Pieces = std::list<std::vector<T>>;

  [[gnu::noinline]] void join() const {
    const std::unique_ptr<Pieces> pieces = std::move(earlier_);
    pieces->push_back(std::exchange(last_, std::move(pieces->front())));
    pieces->pop_front();
    for (std::vector<T>& piece : *pieces) std::ranges::move(piece, std::back_inserter(last_));
  }

  mutable std::vector<T> last_;
  mutable std::unique_ptr<Pieces> earlier_;
};

/// It is saved as a vector.
template <class T>
struct Coding<Gathered<T>, Form::opaque> {
  static Schema schema(Enclosing& enclosing) { return Coding<std::vector<T>>::schema(enclosing); }
  static void encode(Encoder& out, const Gathered<T>& all) { encode_elements(out, all.records()); }
  static Gathered<T> decode(Decoder& in) {
    Gathered<T> all;
    all.last_ = detail::decode<std::vector<T>>(in);
    return all;
  }
};

/// Keeps the records, and emits a view of them all.
template <class T>
struct Gatherer {
  using State = Gathered<T>;
  using Result = std::span<const T>;

  State start(T& first) {
    State all;
    add(all, first);
    return all;
  }

  void add(State& all, T& record) { all.add(record, spares); }
  void merge(State& all, State& later) { all.splice(later); }
  void emit(const auto& /*key*/, const State& all, auto& out) { out.template emit<Result>(all.records()); }

  void emit(const auto& key, State&& all, auto& out) {
    emit(key, all, out);
    all.recycle(spares);
  }

  SpareVectors<T> spares{};
};

/// Keeps the records, and hands them to the user's `function(key, records, out)`.
template <class T, class Out, class F>
struct Lister {
  using State = std::vector<T>;
  using Result = Out;

  void open(RuntimeContext& runtime) {
    context = &static_cast<OperatorContext&>(runtime);
    open_function(function, runtime);
  }
  void close() { close_function(function); }

  State start(T& first) {
    State records;
    add(records, first);
    return records;
  }

  void add(State& records, T& record) { records.push_back(std::move(record)); }

  template <class K>
  void emit(const K& key, const State& records, Outlet& /*out*/) {
    ProcessContext<Out> out(*context);
    function(key, std::span<const T>(records), out);
  }

  F function;
  OperatorContext* context = nullptr;
};

}  // namespace millrace::detail
