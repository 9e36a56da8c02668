#include <millrace/engine/cluster/mpi/mpi_transport.hpp>

#include <millrace/engine/base/error.hpp>

#include <utility>

namespace millrace::detail {
namespace {

constexpr int kTag = 0;
constexpr std::size_t kMostSpares = 32;
constexpr std::size_t kLargestSpare = 1 << 20;

}  // namespace

// The analyzer does not follow a request from the call that starts it to the MPI_Test that ends it.
// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker)

MpiTransport::MpiTransport(std::mutex& mutex) : mutex_(mutex) {
  const std::scoped_lock lock(mutex_);
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
}

MpiTransport::~MpiTransport() {
  const std::scoped_lock lock(mutex_);
  MPI_Comm_free(&communicator_);
}

bool MpiTransport::Transfer::is_done() {
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

void MpiTransport::send(int rank, Encoder bytes) {
  if (!std::in_range<int>(bytes.size())) throw Error("a record of over 2 GB cannot be sent to another rank. Split it.");
  const std::scoped_lock lock(mutex_);
  Transfer& transfer = sending_.emplace_back(Transfer{std::move(bytes)});
  MPI_Isend(transfer.bytes.bytes().data(), static_cast<int>(transfer.bytes.size()), MPI_BYTE, rank, kTag, communicator_,
            &transfer.request);
}

/// A large message comes in pieces, for which its sender may be too busy just now. So none is waited for.
void MpiTransport::begin_receiving() {
  while (true) {
    int is_there = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, kTag, communicator_, &is_there, &message, &status);
    if (is_there == 0) return;
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    Transfer& transfer = receiving_[status.MPI_SOURCE].emplace_back(Transfer{take_buffer()});
    MPI_Imrecv(transfer.bytes.extend(static_cast<std::size_t>(size)), size, MPI_BYTE, &message, &transfer.request);
  }
}

/// With more ranks than cores, Open MPI yields the core in each call that finds nothing. So those that are in hand go
/// first, or every message would cost a turn of the scheduler.
std::optional<Transport::Message> MpiTransport::receive() {
  const std::scoped_lock lock(mutex_);
  if (std::optional<Message> message = take_received()) return message;
  for (; !sending_.empty() && sending_.front().is_done(); sending_.pop_front())
    recycle(std::move(sending_.front().bytes));
  begin_receiving();
  return take_received();
}

std::optional<Transport::Message> MpiTransport::take_received() {
  for (auto& [rank, transfers] : receiving_) {
    if (!transfers.front().is_done()) continue;
    Message message{rank, std::move(transfers.front().bytes)};
    transfers.pop_front();
    if (transfers.empty()) receiving_.erase(message.from);
    return message;
  }
  return std::nullopt;
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

bool MpiTransport::is_busy() {
  const std::scoped_lock lock(mutex_);
  return !sending_.empty() || !receiving_.empty();
}

Encoder MpiTransport::take_buffer() {
  const std::scoped_lock lock(spares_mutex_);
  if (spares_.empty()) return {};
  Encoder buffer = std::move(spares_.back());
  spares_.pop_back();
  return buffer;
}

void MpiTransport::recycle(Encoder buffer) {
  if (buffer.capacity() == 0 || buffer.capacity() > kLargestSpare) return;
  buffer.clear();
  const std::scoped_lock lock(spares_mutex_);
  if (spares_.size() < kMostSpares) spares_.push_back(std::move(buffer));
}

}  // namespace millrace::detail
