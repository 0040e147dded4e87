// Computes a Plan's weights, one at a time, into memory or into a file.
#pragma once

#include <functional>
#include <string>

#include "prepare/emit/plan_image.h"
#include "prepare/emit/resources.h"

namespace preheat {

// Hears the part that is done. May be empty.
using Progress = std::function<void(double)>;

Expected<Memory> WritePlanToMemory(const PlanImage& image, Platform& platform, const Progress& progress);

// Whatever the moment of a crash or a power cut, `path` holds either what it held or the whole Plan. Gives a mapping of
// the file. Failures of the file system, and only they, are Code::kIo.
Expected<Memory> WritePlanToFile(const PlanImage& image, Platform& platform, const std::string& path, bool is_private,
                                 const Progress& progress);

}  // namespace preheat
