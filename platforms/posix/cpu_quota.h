// A container may see every core of its host, and yet be allowed only the time of one or two. More threads than that
// use up the quota early in each period, and the whole process then stalls until the next.
#pragma once

#include <optional>
#include <string>

namespace preheat {

// Returns the tightest CPU quota of a process's cgroup and its ancestors, in cores and rounded up, or nullopt if there
// is none. `membership` is the text of /proc/self/cgroup, and `root` is the path of /sys/fs/cgroup. Both versions of
// cgroups are understood.
std::optional<int> CpuQuota(const std::string& membership, const std::string& root);

}  // namespace preheat
