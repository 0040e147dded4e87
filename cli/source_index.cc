#include "cli/source_index.h"

#include <sstream>

namespace preheat::cli {
namespace {

// One source file and its dependencies. Each list holds paths separated by spaces.
struct IndexedFile {
  std::string_view path;
  const char* includes;
  const char* xnnpack_files;
};

#include "cli/source_index.inc"

std::vector<std::string> SplitPaths(const char* list) {
  std::istringstream stream(list);
  std::vector<std::string> paths;
  for (std::string path; stream >> path;) paths.push_back(path);
  return paths;
}

void AddWithNeeds(const std::string& path, std::set<std::string>& seen, SourceFiles& needed) {
  if (!seen.insert(path).second) return;
  for (const IndexedFile& file : kFiles) {
    if (file.path != path) continue;
    const size_t dot = path.rfind('.');
    if (path.substr(dot) == ".h") {
      for (const char* suffix : {".cc", ".c"}) AddWithNeeds(path.substr(0, dot) + suffix, seen, needed);
    } else {
      needed.preheat.insert(path);
    }
    for (const std::string& header : SplitPaths(file.includes)) AddWithNeeds(header, seen, needed);
    for (const std::string& source : SplitPaths(file.xnnpack_files)) needed.xnnpack.insert(source);
  }
}

}  // namespace

const KernelSource* FindKernelSource(std::string_view name) {
  for (const KernelSource& kernel : kKernels) {
    if (kernel.name == name) return &kernel;
  }
  return nullptr;
}

SourceFiles FilesNeededBy(const std::vector<std::string_view>& paths) {
  std::set<std::string> seen;
  SourceFiles needed;
  for (const std::string_view path : paths) AddWithNeeds(std::string(path), seen, needed);
  return needed;
}

std::string_view PlanReaderText() { return kPlanReader; }

}  // namespace preheat::cli
