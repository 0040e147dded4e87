// Which model each core is. core_models.cc also defines ReadCurrentMidr of kernels/cpu/features/core_kind.h.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace preheat {

// The Main ID Register of each core by its number, from the text of /proc/cpuinfo on Arm. 0 where that does not say.
std::vector<uint32_t> ParseMidrs(std::string_view cpuinfo);

}  // namespace preheat
