#include "cli/source_text.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

#include "cli/text.h"

namespace preheat::cli {

std::string KernelArrayText(const std::vector<const KernelSource*>& kernels, const std::string& array) {
  std::string declarations;
  std::string items;
  for (const KernelSource* kernel : kernels) {
    declarations += "extern const Kernel " + std::string(kernel->symbol) + ";\n";
    items += "    &preheat::" + std::string(kernel->symbol) + ",\n";
  }
  return "namespace preheat {\nstruct Kernel;\n" + declarations + "}  // namespace preheat\n\n" +
         "static const preheat::Kernel* const " + array + "[] = {\n" + items + "    nullptr,\n};\n";
}

void WriteIfChanged(const std::string& path, std::string_view text) {
  if (std::error_code absent; std::filesystem::file_size(path, absent) == text.size()) {
    std::ifstream old(path, std::ios::binary);
    if (std::string(std::istreambuf_iterator<char>(old), {}) == text) return;
  }
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file) throw std::runtime_error("cannot write " + Quoted(path) + ": " + std::strerror(errno));
}

}  // namespace preheat::cli
