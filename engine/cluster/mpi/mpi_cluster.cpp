#include <millrace/engine/base/cores.hpp>
#include <millrace/engine/base/error.hpp>
#include <millrace/engine/cluster/mpi/mpi_transport.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>

namespace millrace::detail {
namespace {

/// MPI_Init in a process that was started alone would take a third of a second, and start a daemon.
bool was_launched() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no worker has started
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  return is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMIX_RANK") || is_set("PMI_RANK");
}

/// Open MPI's own waits spin.
void await_quietly(std::unique_lock<std::mutex>& lock, MPI_Request& request) {
  constexpr std::chrono::microseconds kLongestSleep{4000};
  for (std::chrono::microseconds sleep{1};;
       sleep = std::min(sleep + sleep / 8 + std::chrono::microseconds(1), kLongestSleep)) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return;
    lock.unlock();
    std::this_thread::sleep_for(sleep);
    lock.lock();
  }
}

class MpiCluster final : public Cluster {
 public:
  MpiCluster() {
    int was_started = 0;
    MPI_Initialized(&was_started);
    owns_mpi_ = was_started == 0;
    int level = MPI_THREAD_SINGLE;
    if (owns_mpi_) {
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
    } else {
      MPI_Query_thread(&level);
    }
    // A program that has started MPI may call it while a job does.
    if (level < (owns_mpi_ ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE))
      throw Error("MPI does not allow calls from several threads. Start it with MPI_THREAD_MULTIPLE.");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    cores_ = count_cores();
  }

  MpiCluster(const MpiCluster&) = delete;
  MpiCluster& operator=(const MpiCluster&) = delete;

  ~MpiCluster() override {
    if (!owns_mpi_ || is_mid_program_) return;
    static_cast<void>(std::fflush(nullptr));  // Once one rank has exited with an error, the rest are killed.
    MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int ranks() const override { return ranks_; }
  int cores_for_each() const override { return cores_; }
  std::unique_ptr<Transport> connect() override { return std::make_unique<MpiTransport>(mutex_); }
  void note_mid_program(bool is_mid_program) override { is_mid_program_ = is_mid_program; }

  // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no MPI_Test
  std::vector<std::string> gather(std::string_view own) override {
    std::unique_lock lock(mutex_);
    MPI_Request request = MPI_REQUEST_NULL;
    const auto size = static_cast<int>(own.size());
    std::vector<int> sizes(static_cast<std::size_t>(ranks_));
    MPI_Iallgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD, &request);
    await_quietly(lock, request);

    std::vector<int> starts(sizes.size());
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    std::string all(static_cast<std::size_t>(starts.back()) + static_cast<std::size_t>(sizes.back()), '\0');
    MPI_Iallgatherv(own.data(), size, MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE, MPI_COMM_WORLD,
                    &request);
    await_quietly(lock, request);

    std::vector<std::string> texts(sizes.size());
    for (std::size_t rank = 0; rank < texts.size(); ++rank)
      texts[rank].assign(all.data() + starts[rank], static_cast<std::size_t>(sizes[rank]));
    return texts;
  }
  // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

 private:
  /// Ranks on one machine share its cores, whether or not the launcher has pinned them.
  static int count_cores() {
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    int neighbours = 1;
    MPI_Comm_size(machine, &neighbours);
    MPI_Comm_free(&machine);
    int cores = std::clamp(static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)) / neighbours, 1, available_cores());
    MPI_Allreduce(MPI_IN_PLACE, &cores, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return cores;
  }

  std::mutex mutex_;
  int rank_ = 0;
  int ranks_ = 1;
  int cores_ = 1;
  bool owns_mpi_ = false;
  bool is_mid_program_ = false;
};

}  // namespace

Cluster* millrace_launched_cluster() {
  if (!was_launched()) return nullptr;
  static MpiCluster cluster;
  return cluster.ranks() > 1 ? &cluster : nullptr;
}

}  // namespace millrace::detail
