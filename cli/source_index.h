// What the command knows of the sources that it was built from, so that it can say which of them a Plan needs.
//
// The build scans them. A file needs the project's headers that it includes, a header needs the .cc or .c file of its
// name, and a line "// XNNPACK: PATH" asks for a file of XNNPACK's.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace preheat::cli {

struct KernelSource {
  std::string_view name;    // As Plans have it.
  std::string_view symbol;  // In namespace preheat.
  std::string_view path;
};

// Null if Preheat has no such kernel.
const KernelSource* FindKernelSource(std::string_view name);

// Each path counts from the top folder of its project.
struct SourceFiles {
  std::set<std::string> preheat;
  std::set<std::string> xnnpack;
};

// All that must be compiled in order to link these files.
SourceFiles FilesNeededBy(const std::vector<std::string_view>& paths);

// The text of schema/plan_generated.h.
std::string_view PlanReaderText();

}  // namespace preheat::cli
