#include "support/fast_checksum.h"

#include "kernels/cpu/features/cpu_features.h"
#include "runtime/checksums.h"

namespace preheat {

// On Arm, Checksum already uses NEON.
uint64_t FastChecksum(Bytes bytes) {
#if defined(__x86_64__)
  if (HostCpuFeatures().Has(isa::kAvx2)) return ChecksumWithAvx2(bytes.data(), bytes.size());
#endif
  return Checksum(bytes);
}

}  // namespace preheat
