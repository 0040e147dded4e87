#include "platforms/posix/cpu_quota.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "platforms/posix/system_file.h"

namespace preheat {
namespace {

constexpr int kUnlimited = INT_MAX;

// Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. No limit is written as "max" or as -1.
int QuotaOfGroup(const std::string& folder, bool is_version_2) {
  const std::string text = ReadSystemFile(folder + (is_version_2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  char* rest = nullptr;
  const long long quota = std::strtoll(text.c_str(), &rest, 10);
  if (quota <= 0) return kUnlimited;
  const std::string period_text = is_version_2 ? rest : ReadSystemFile(folder + "/cpu.cfs_period_us");
  const long long period = std::strtoll(period_text.c_str(), nullptr, 10);
  return period > 0 ? static_cast<int>(std::min<long long>((quota - 1) / period + 1, kUnlimited)) : kUnlimited;
}

int TightestQuota(const std::string& mount, std::string group, bool is_version_2) {
  if (group == "/") group.clear();
  // A container without a cgroup namespace sees the host's path, but has only the end of that path mounted.
  while (!group.empty() && (group.rfind("/..", 0) == 0 || access((mount + group).c_str(), F_OK) != 0)) {
    group.erase(0, group.find('/', 1));
  }
  int cores = QuotaOfGroup(mount + group, is_version_2);
  while (!group.empty()) {
    group.erase(group.rfind('/'));
    cores = std::min(cores, QuotaOfGroup(mount + group, is_version_2));
  }
  return cores;
}

}  // namespace

std::optional<int> CpuQuota(const std::string& membership, const std::string& root) {
  int cores = kUnlimited;
  // Each line is "ID:CONTROLLERS:/GROUP". Version 2 lists no controllers.
  for (size_t start = 0, end = 0; start < membership.size(); start = end + 1) {
    end = std::min(membership.find('\n', start), membership.size());
    const std::string line = membership.substr(start, end - start);
    const size_t first = line.find(':');
    const size_t second = line.find(":/", first + 1);
    if (first == std::string::npos || second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const std::string group = line.substr(second + 1);
    if (controllers.empty()) {
      cores = std::min(cores, TightestQuota(root, group, /*is_version_2=*/true));
    } else if (("," + controllers + ",").find(",cpu,") != std::string::npos) {
      // The mount is named after its controllers. Where their order differs, "cpu" is a link to it.
      const std::string mount = root + "/" + controllers;
      const bool exists = access(mount.c_str(), F_OK) == 0;
      cores = std::min(cores, TightestQuota(exists ? mount : root + "/cpu", group, /*is_version_2=*/false));
    }
  }
  return cores != kUnlimited ? std::optional(cores) : std::nullopt;
}

}  // namespace preheat
