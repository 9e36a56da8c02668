#include <millrace/engine/base/cores.hpp>

#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <thread>

namespace millrace::detail {
namespace {

constexpr long kUnlimited = std::numeric_limits<int>::max();

long cores_in(std::istream& quota_text, std::istream& period_text) {
  long quota = 0;
  long period = 0;
  const bool limited = quota_text >> quota && period_text >> period && quota > 0 && period > 0;
  return limited ? (quota + period - 1) / period : kUnlimited;
}

/// The tightest quota on this process's cgroup or any above it.
long cgroup_quota() {
  std::ifstream version_1_quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream version_1_period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  long cores = cores_in(version_1_quota, version_1_period);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      std::ifstream limit("/sys/fs/cgroup" / group / "cpu.max");
      cores = std::min(cores, cores_in(limit, limit));
      if (!group.has_relative_path()) break;
    }
  }
  return cores;
}

}  // namespace

int available_cores() {
  cpu_set_t allowed;
  const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                         : long{std::thread::hardware_concurrency()};
  return static_cast<int>(std::max(1L, std::min(cores, cgroup_quota())));
}

}  // namespace millrace::detail
