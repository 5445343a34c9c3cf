// How much of the machine this process may use.
#pragma once

#include <optional>
#include <string>

namespace gramian {

// The least of the CPU affinity, the CPU quota rounded up, and OMP_NUM_THREADS.
int default_threads();

// The tightest quota, in cores, of the process's Linux control groups and their ancestors, of
// version 1 or 2. `root` is put before the path of each file that is read.
std::optional<double> cpu_quota(const std::string& root = "");

}  // namespace gramian
