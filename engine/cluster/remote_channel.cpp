#include <millrace/engine/cluster/remote_channel.hpp>

#include <millrace/engine/base/error.hpp>

#include <cstring>

namespace millrace::detail {
namespace {

/// Leads each message to a consumer. Unless it ends the stream, the batch follows.
struct BatchHeader {
  Turn turn = 0;
  Row rows = 0;
  std::uint32_t ticks = 0;
  bool ends_turn = false;
  bool is_barrier = false;
  End end = End::open;

  MILLRACE_SAVED_FIELDS(BatchHeader, turn, rows, ticks, ends_turn, is_barrier, end)
};

/// The one message to a producer: a parcel has been read.
struct Credit {};

/// Calls `visit(data, bytes)` for each part of a batch that is sent as it lies in memory.
void for_each_flat_part(Batch& batch, ColumnSet columns, Row rows, const auto& visit) {
  if (batch.type().codec == nullptr) visit(batch.storage<char>(), rows * batch.type().size);
  if (columns.hashes) visit(batch.columns.hashes.data(), rows * sizeof(KeyHash));
  if (columns.timestamps) visit(batch.columns.timestamps.data(), rows * sizeof(Millis));
  if (columns.own_watermarks) visit(batch.columns.own_watermarks.data(), rows * sizeof(Millis));
}

void write_batch(Batch& batch, ColumnSet columns, Encoder& out) {
  for_each_flat_part(batch, columns, batch.size(),
                     [&out](const void* data, std::size_t bytes) { out.write(data, bytes); });
  if (batch.type().codec != nullptr) batch.type().codec->write(batch, out);
  for (const Tick& tick : batch.ticks) encode(out, std::tuple(tick.before, tick.kind, tick.value));
}

void read_batch(Decoder& in, const BatchHeader& header, ColumnSet columns, Batch& batch) {
  for_each_flat_part(batch, columns, header.rows,
                     [&in](void* data, std::size_t bytes) { std::memcpy(data, in.read(bytes).data(), bytes); });
  if (batch.type().codec != nullptr) {
    batch.type().codec->read(in, header.rows, batch);
  } else {
    batch.grow(header.rows, 0);
  }
  for (std::uint32_t tick = 0; tick < header.ticks; ++tick) {
    const auto [before, kind, value] = decode<std::tuple<Row, Tick::Kind, Millis>>(in);
    batch.add_tick({before, kind, value});
  }
}

}  // namespace

void require_sendable(const RecordType& type, const std::string& operator_name) {
  if (const std::optional<std::string> part =
          type.codec != nullptr ? opaque_part(type.codec->schema()) : std::nullopt) {
    throw Error(
        "the input of operator \"{}\" cannot be sent to another rank, because of the type {}. Give that a "
        "MILLRACE_RECORD or a millrace::SavedAs, and use no pointers or views.",
        operator_name, *part);
  }
}

RemoteOutflow::RemoteOutflow(const Peer& consumer, ColumnSet columns, Signal& producer, Count& bytes_sent)
    : consumer_(consumer),
      columns_(columns),
      producer_(producer),
      bytes_sent_(bytes_sent),
      subscriber_(consumer.network, consumer.address, [this](Mail& /*mail*/) { take_credit(); }) {}

void RemoteOutflow::push(Parcel& parcel) {
  Batch& batch = parcel.batch;
  const BatchHeader header{parcel.turn, batch.size(), static_cast<std::uint32_t>(batch.ticks.size()), parcel.ends_turn,
                           parcel.is_barrier};
  Encoder message = consumer_.compose();
  encode(message, header);
  write_batch(batch, columns_, message);
  bytes_sent_.add(message.size());
  consumer_.send(std::move(message));
  out_.push_back(&parcel);
}

Parcel* RemoteOutflow::reclaim() {
  if (reclaimed_ == returned_.load(std::memory_order_acquire)) return nullptr;
  ++reclaimed_;
  Parcel* const parcel = out_.front();
  out_.pop_front();
  parcel->read_at = last_returned_at_.load(std::memory_order_relaxed);
  return parcel;
}

void RemoteOutflow::close(End end) { consumer_.tell(BatchHeader{.end = end}); }

void RemoteOutflow::take_credit() {
  last_returned_at_.store(coarse_time(), std::memory_order_relaxed);
  returned_.fetch_add(1, std::memory_order_release);
  if (producer_waits_.exchange(false, std::memory_order_acq_rel)) producer_.notify();
}

RemoteInflow::RemoteInflow(const Peer& producer, const Shape& shape, Signal& consumer, const JobControl& job)
    : Inflow(job.settings().tuning.queue_batches),
      producer_(producer),
      shape_(shape),
      consumer_(consumer),
      subscriber_(producer.network, producer.address, [this](Mail& mail) { hear(mail); }) {}

void RemoteInflow::hear(Mail& mail) {
  Decoder in = mail.body();
  if (const End end = decode<BatchHeader>(in).end; end != End::open) {
    end_.store(end, std::memory_order_release);
  } else {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(mail));
    arrived_.add(1);
  }
  consumer_.notify();
}

/// Records are decoded here, and not as they arrive, so that the thread which reads them has them in its cache.
Parcel* RemoteInflow::peek() {
  if (has_parcel_) return &*parcel_;
  if (arrived_.get() == taken_.get()) return nullptr;
  std::unique_lock lock(mutex_);
  Mail mail = std::move(waiting_.front());
  waiting_.pop_front();
  lock.unlock();

  Decoder in = mail.body();
  const auto header = decode<BatchHeader>(in);
  if (!parcel_) parcel_.emplace(shape_.type, shape_.records, shape_.columns);
  static_cast<Envelope&>(*parcel_) = {header.turn, header.ends_turn, header.is_barrier};
  read_batch(in, header, shape_.columns, parcel_->batch);
  producer_.network.recycle(std::move(mail));
  has_parcel_ = true;
  return &*parcel_;
}

void RemoteInflow::give_back(Parcel& parcel) {
  parcel.batch.make_ready_for_reuse();
  has_parcel_ = false;
  taken_.add(1);
  producer_.tell(Credit{});
}

End RemoteInflow::end() {
  const End end = end_.load(std::memory_order_acquire);
  return arrived_.get() == taken_.get() ? end : End::open;
}

}  // namespace millrace::detail
