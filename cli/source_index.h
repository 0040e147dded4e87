// An index of the sources that the command was built from, with which it lists the files that a Plan needs.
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
  std::string_view name;    // The kernel's name in a Plan.
  std::string_view symbol;  // The kernel's C++ symbol in namespace preheat.
  std::string_view path;
};

// Returns where a kernel is defined, or null if Preheat has no such kernel.
const KernelSource* FindKernelSource(std::string_view name);

// Source files of Preheat and of XNNPACK. Each path is relative to the top folder of its project.
struct SourceFiles {
  std::set<std::string> preheat;
  std::set<std::string> xnnpack;
};

// Returns all files that must be compiled in order to link these.
SourceFiles FilesNeededBy(const std::vector<std::string_view>& paths);

// Returns the text of schema/plan_generated.h.
std::string_view PlanReaderText();

}  // namespace preheat::cli
