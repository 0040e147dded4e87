#include "platforms/posix/darwin.h"

#if defined(__APPLE__)
#include <fcntl.h>
#include <mach/mach.h>
#include <pthread.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace preheat::darwin {
namespace {

// Reads a number by sysctl. Returns 0 if this release of the system does not know the name.
int SystemNumber(const char* name) {
  int value = 0;
  size_t bytes = sizeof(value);
  return sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

int FullSync(int file) {
  if (fcntl(file, F_FULLFSYNC) == 0) return 0;
  const bool failed_to_write = errno == EIO || errno == ENOSPC;
  return failed_to_write ? -1 : fsync(file);  // Some file systems, such as network ones, lack F_FULLFSYNC.
}

int PerformanceCoreCount() {
  const int kinds = SystemNumber("hw.nperflevels");  // Level 0 is the fastest.
  int cores = 0;
  for (int level = 0; level < kinds - 1; ++level) {
    char name[48];
    std::snprintf(name, sizeof(name), "hw.perflevel%d.physicalcpu", level);
    cores += SystemNumber(name);
  }
  return cores > 0 ? cores : SystemNumber("hw.physicalcpu");
}

std::optional<uint64_t> FootprintBytes() {
  task_vm_info_data_t info = {};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  const kern_return_t result = task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count);
  if (result != KERN_SUCCESS || count < TASK_VM_INFO_REV1_COUNT) return std::nullopt;
  return info.phys_footprint;
}

void QualityOfService::TakeFromThisThread() { class_ = qos_class_self(); }

void QualityOfService::GiveToThisThread() const {
  if (class_ != QOS_CLASS_UNSPECIFIED && class_ != qos_class_self()) {
    pthread_set_qos_class_self_np(static_cast<qos_class_t>(class_), 0);
  }
}

}  // namespace preheat::darwin
#endif
