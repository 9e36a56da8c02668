#pragma once

#include <millrace/engine/base/key.hpp>
#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/time.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace millrace::detail {

struct RecordType;

/// A record's place in a batch.
using Row = std::uint32_t;

/// A column of hashes goes on this far past its last row, so that loops may look ahead with no check.
inline constexpr Row kColumnSlack = 32;

/// One row's columns.
struct RowMetadata {
  KeyHash hash = 0;
  Millis timestamp = kStartOfTime;
  Millis own_watermark = kStartOfTime;

  MILLRACE_SAVED_FIELDS(RowMetadata, hash, timestamp, own_watermark)
};

/// What travels beside a batch's records, a value for each row. A column that the job does not need stays empty.
struct Columns {
  RowMetadata metadata_of(std::size_t row) const {
    return {hashes.empty() ? 0 : hashes[row], timestamps.empty() ? kStartOfTime : timestamps[row],
            own_watermarks.empty() ? kStartOfTime : own_watermarks[row]};
  }

  std::vector<KeyHash> hashes;
  std::vector<Millis> timestamps;

  /// Where inputs have met, the watermark that the record's own input had reached. It alone decides whether the record
  /// is late, since the stream's watermark depends on how fast the other inputs were.
  std::vector<Millis> own_watermarks;
};

/// Which columns a batch carries.
struct ColumnSet {
  bool hashes = false;
  bool timestamps = false;
  bool own_watermarks = false;

  bool any() const { return hashes || timestamps || own_watermarks; }
};

/// News about time, with its place among a batch's records.
struct Tick {
  enum class Kind : std::uint8_t {
    watermark,  ///< `value` is the watermark. It also ends idleness, so it may repeat the one before.
    idle,       ///< The stream has nothing to say for now, and should not hold time back. If another input wakes,
                ///< it counts again for `value` milliseconds.

    // From a source to with_event_time(). `value` names one of the ordered inputs that the subtask reads.
    partition,        ///< It exists, and the records that follow are its.
    partition_quiet,  ///< It has nothing to read.
    partition_ended,
    file,  ///< The records that follow are this file's, and more files will come.
    last_file,
    resumed,  ///< The job has been restored or rescaled, and its watermarks must be said again.

    // Checkpoints hold these numbers, so new kinds go last.
    woke,            ///< The stream was idle, and has input again.
    partition_busy,  ///< It has something to read, or may have.
    quiet_as_of,     ///< `value` is the processing time at which the next `partition_quiet` ticks were true.
  };

  Row before = 0;
  Kind kind = Kind::watermark;
  Millis value = 0;

  MILLRACE_SAVED_FIELDS(Tick, kind, value)
};

enum class Transfer : std::uint8_t { move, copy };

/// What remains to be appended of a batch: some of its rows, in order, and some of its ticks.
struct Selection {
  std::span<const Row> rows;
  std::span<const Tick> ticks{};
  const KeyHash* hashes = nullptr;  ///< Of those rows, if they have been gathered already.

  bool empty() const { return rows.empty() && ticks.empty(); }
};

/// Records of one type, in order. The engine handles it without knowing that type; operators view it as a span.
///
/// Threads: one at a time. A batch changes thread only through a channel.
class Batch {
 public:
  Batch(const RecordType& type, Row capacity, ColumnSet columns);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

  const RecordType& type() const { return *type_; }
  Row size() const { return size_; }
  Row capacity() const { return capacity_; }
  bool has_records() const { return size_ > 0; }
  bool empty() const { return !has_records() && ticks.empty(); }

  template <class T>
  std::span<T> records() {
    return {storage<T>(), size_};
  }

  /// Room for capacity() records. Whoever constructs some after the last one counts them with grow().
  template <class T>
  T* storage() {
    return static_cast<T*>(storage_);
  }

  void grow(Row records, std::size_t heap_bytes) {
    size_ += records;
    heap_bytes_ += heap_bytes;
  }

  /// With `coalesce`, a watermark replaces one that has no record between them.
  void add_tick(Tick tick, bool coalesce = false) {
    const auto is_watermark_here = [&](const Tick& other) {
      return other.before == tick.before && other.kind == Tick::Kind::watermark;
    };
    if (coalesce && !ticks.empty() && is_watermark_here(tick) && is_watermark_here(ticks.back())) {
      ticks.back().value = std::max(ticks.back().value, tick.value);
    } else {
      ticks.push_back(tick);
      heap_bytes_ += sizeof(Tick);
    }
  }

  /// What the records and ticks owned when they were added.
  std::size_t heap_bytes() const { return heap_bytes_; }

  /// Whether the batch should leave. It may own a few times its own size, or one record of any size.
  bool full() const { return size_ == capacity_ || heap_bytes_ >= heap_limit_; }
  std::size_t heap_limit() const { return heap_limit_; }

  /// Only while it is empty.
  void set_columns(ColumnSet wanted);

  /// The memory that the batch holds on to.
  std::size_t footprint() const;

  void clear();

  /// Empties the batch, but leaves plain records to be destroyed one at a time by vacate(). Each free() then comes just
  /// before a malloc() that reuses the memory, which is several times faster than either in bulk.
  void retire();

  /// Retires its records, unless they own so much that the memory had better be freed.
  void make_ready_for_reuse() { heap_bytes_ <= 2 * heap_limit_ ? retire() : clear(); }

  /// Call it before constructing each record, if the batch is ever retired.
  template <class T>
  void vacate() {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      if (retired_begin_ < retired_end_) std::destroy_at(storage<T>() + retired_begin_++);
    }
  }

  /// Instead of vacate(): how many of the next rows hold a retired record. Assign to some, and then revive() those.
  Row retired() const { return retired_end_ - std::min(retired_begin_, retired_end_); }
  void revive(Row records) { retired_begin_ += records; }

  /// Makes sure that the next `count` rows hold retired records, by adding default-constructed ones. Unless `reuses`,
  /// those that are there already are destroyed first.
  template <class T>
  void stock(Row count, bool reuses) {
    retired_begin_ = size_;
    retired_end_ = std::max(retired_end_, size_);
    if (!reuses) std::destroy(storage<T>() + size_, storage<T>() + std::exchange(retired_end_, size_));
    for (; retired_end_ < size_ + count; ++retired_end_) new (storage<T>() + retired_end_) T{};
  }

  /// All the rows and ticks.
  Selection all();

  /// Takes from the front of `selection`, with the columns that this batch has, until it is full.
  void append(Batch& from, Selection& selection, Transfer transfer, bool coalesce = false);

  /// Moves everything but the rows in `left_out`, which are in order, to `rest`. That takes no notice of being full.
  void append_all_but(std::span<const Row> left_out, Batch& rest);

  /// Fills this batch's columns, from row `first` on, with the given rows of `from`.
  void copy_columns(const Columns& from, std::span<const Row> rows, Row first,
                    const KeyHash* gathered_hashes = nullptr);
  /// For an operator that is given a batch with no such column, and fills it.
  KeyHash* add_hashes();
  void set_metadata(Row row, const RowMetadata& metadata);

  Columns columns;
  std::vector<Tick> ticks;  ///< In order.
  std::uint8_t input = 0;   ///< For an operator that has two inputs: which this is from. See Edge::input.

 private:
  const RecordType* type_;
  void* storage_;
  std::vector<Row> rows_;
  ColumnSet column_set_;
  Row size_ = 0;
  Row capacity_;
  Row retired_begin_ = 0;
  Row retired_end_ = 0;
  std::size_t heap_bytes_ = 0;
  std::size_t heap_limit_;
};

/// Takes the first `rows` rows off a selection, with the ticks among them. The last piece has the ticks that follow
/// too.
Selection take_front(Selection& selection, std::size_t rows);

/// Calls `on_rows(begin, end)` and `on_tick(tick)`, in the order in which those stand in the batch.
template <class OnRows, class OnTick>
[[gnu::always_inline]] inline void for_each_stretch(const Batch& batch, OnRows&& on_rows, OnTick&& on_tick) {
  Row begin = 0;
  for (auto tick = batch.ticks.begin();; ++tick) {
    const Row end = tick == batch.ticks.end() ? batch.size() : tick->before;
    if (begin < end) on_rows(begin, end);
    if (tick == batch.ticks.end()) return;
    on_tick(*tick);
    begin = end;
  }
}

/// Whatever is handed batches: the next operator of a chain, or the sending side of an exchange.
class Receiver {
 public:
  virtual ~Receiver() = default;

  /// May change the records or move from them. The caller clears the batch.
  virtual void accept(Batch& batch) = 0;
};

}  // namespace millrace::detail
