#include "tests/fuzz/ptl_seeds.h"

#include <unzip.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "cli/npy.h"
#include "runtime/arithmetic.h"
#include "tests/fuzz/block.h"
#include "tests/fuzz/mutators.h"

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

std::string Zipped(const eager::Archive& archive) {
  constexpr int64_t kHeaderBytes = 30;
  std::string body;
  std::string directory;
  for (const auto& [name, contents] : archive) {
    const std::string path = "m/" + name;
    const auto size = static_cast<uint32_t>(contents.size());
    const auto crc = static_cast<uint32_t>(crc32(0, reinterpret_cast<const Bytef*>(contents.data()), size));
    const std::string common =
        Packed(uint16_t{20}, uint32_t{0}, uint32_t{0}, crc, size, size, static_cast<uint16_t>(path.size()));
    directory += "PK\1\2" + Packed(uint16_t{20}) + common;
    directory += Packed(uint64_t{0}, uint32_t{0}, static_cast<uint32_t>(body.size())) + path;
    const auto end = static_cast<int64_t>(body.size() + path.size()) + kHeaderBytes;
    const auto padding = static_cast<uint16_t>(RoundUp(end, 16) - end);
    body += "PK\3\4" + common;
    body += Packed(padding) + path;
    body.append(padding, 'Z').append(TextOf(contents));
  }
  const auto count = static_cast<uint16_t>(archive.size());
  return body + directory + "PK\5\6" +
         Packed(uint32_t{0}, count, count, static_cast<uint32_t>(directory.size()), static_cast<uint32_t>(body.size()),
                uint16_t{0});
}

Inputs PtlSeeds(const std::string& folder) {
  std::set<std::string> seeds;
  for (const std::filesystem::path path : PathsIn(folder, "/model.ptl")) {
    const std::string case_json = Contents(path.parent_path() / "case.json");
    const Block file(Contents(path));
    Graph owner;
    const Expected<std::optional<eager::Archive>> archive =
        eager::ReadArchive(file.bytes(), owner, /*check_crcs=*/false);
    if (case_json.empty() || !archive.ok() || !archive->has_value()) continue;
    const nlohmann::json calls = nlohmann::json::parse(case_json)["calls"];
    for (const nlohmann::json& call : calls) {
      std::string arguments;
      for (const nlohmann::json& input : call["inputs"])
        arguments += Described(input, path.parent_path() / "tensors.npz");
      eager::Archive seed = **archive;
      const Block described(arguments);
      seed["extra/" + call["method"].get<std::string>()] = described.bytes();
      seeds.insert(Zipped(seed));
    }
  }
  return {seeds.begin(), seeds.end()};
}

}  // namespace preheat::fuzz
