#pragma once

namespace millrace::detail {

/// The cores that this process may use, given its affinity and its cgroup's quota.
int available_cores();

}  // namespace millrace::detail
