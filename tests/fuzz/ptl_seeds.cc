#include "tests/fuzz/ptl_seeds.h"

#include <unzip.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "cli/npy.h"
#include "tests/fuzz/block.h"
#include "tests/fuzz/zipped.h"

namespace preheat::fuzz {
namespace {

cli::Value ArrayIn(const std::string& npz, const std::string& key) {
  std::string npy(1 << 20, '\0');
  void* zip = unzOpen(npz.c_str());
  unzLocateFile(zip, (key + ".npy").c_str(), 1);
  unzOpenCurrentFile(zip);
  npy.resize(std::max(unzReadCurrentFile(zip, npy.data(), static_cast<unsigned>(npy.size())), 0));
  unzClose(zip);
  std::istringstream stream(npy);
  return cli::ReadNpy(stream);
}

std::string Described(const nlohmann::json& argument, const std::string& npz) {
  const auto bytes = [](auto... numbers) { return std::string{static_cast<char>(numbers)...}; };
  if (argument.is_null()) return bytes(PREHEAT_NONE, 0);
  if (argument.is_boolean()) return bytes(PREHEAT_BOOLEAN, argument.get<bool>());
  if (argument.is_number())
    return bytes(argument.is_number_float() ? PREHEAT_REAL : PREHEAT_INTEGER, argument.get<int>());
  if (argument.is_string())
    return bytes(PREHEAT_STRING, argument.get<std::string>().size()) + argument.get<std::string>();
  const cli::Value array = ArrayIn(npz, argument["tensor"]);
  std::string described = bytes(PREHEAT_TENSOR, array.dtype, array.sizes.size());
  for (const int64_t size : array.sizes) described += bytes(size);
  return described;
}

}  // namespace

Inputs PtlSeeds(const std::string& folder) {
  std::set<std::string> seeds;
  for (const std::filesystem::path path : PathsIn(folder, "/model.ptl")) {
    const std::string case_json = Contents(path.parent_path() / "case.json");
    const Block file(Contents(path));
    Graph owner;
    const eager::Archive archive = Unzipped(file.bytes(), owner, eager::ArchiveKind::kMobile);
    if (case_json.empty() || archive.empty()) continue;
    const nlohmann::json calls = nlohmann::json::parse(case_json)["calls"];
    for (const nlohmann::json& call : calls) {
      std::string arguments;
      for (const nlohmann::json& input : call["inputs"])
        arguments += Described(input, path.parent_path() / "tensors.npz");
      eager::Archive seed = archive;
      const Block described(arguments);
      seed["extra/" + call["method"].get<std::string>()] = described.bytes();
      seeds.insert(Zipped(seed));
    }
  }
  return {seeds.begin(), seeds.end()};
}

}  // namespace preheat::fuzz
