#pragma once

#include <millrace/engine/cluster/cluster.hpp>

#include <mpi.h>

#include <deque>
#include <map>
#include <mutex>

namespace millrace::detail {

/// One job's messages, on a communicator of its own.
class MpiTransport final : public Transport {
 public:
  /// Every rank makes one at the same point. `mutex` is held for each call to MPI.
  explicit MpiTransport(std::mutex& mutex);
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override;

  void send(int rank, Encoder bytes) override;
  std::optional<Message> receive() override;
  bool is_busy() override;
  Encoder take_buffer() override;
  void recycle(Encoder buffer) override;

 private:
  struct Transfer {
    bool is_done();

    Encoder bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void begin_receiving();
  std::optional<Message> take_received();

  std::mutex& mutex_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::deque<Transfer> sending_;
  std::map<int, std::deque<Transfer>> receiving_;  // By rank. None is empty.
  std::mutex spares_mutex_;
  std::vector<Encoder> spares_;
};

}  // namespace millrace::detail
