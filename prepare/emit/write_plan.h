// Computes a Plan's weights, one at a time, into memory or into a file.
#pragma once

#include <string>

#include "prepare/emit/plan_image.h"
#include "support/progress.h"
#include "support/resources.h"

namespace preheat {

Expected<Memory> WritePlanToMemory(const PlanImage& image, Platform& platform, const Progress& progress);

// The bytes that a file would get. `buffer` is aligned to kAlignment and has the image's total_bytes. The header comes
// last, so a failure leaves nothing that opens.
Error WritePlanToBuffer(const PlanImage& image, std::byte* buffer);

struct PlanFile {
  std::string path;
  std::string temporary_path;  // In the same folder, and not taken.
  bool is_private;
};

// Whatever the moment of a crash or a power cut, the path holds either what it held or the whole Plan. Gives a mapping
// of the file. Failures of the file system, and only they, are Code::kIo.
Expected<Memory> WritePlanToFile(const PlanImage& image, Platform& platform, const PlanFile& file,
                                 const Progress& progress);

}  // namespace preheat
