#include "tests/fuzz/pt2_seeds.h"

#include <deque>
#include <nlohmann/json.hpp>

#include "tests/fuzz/block.h"
#include "tests/fuzz/zipped.h"

namespace preheat::fuzz {
namespace {

constexpr size_t kMaxSeedBytes = 32000;

std::string Compacted(std::string_view text) {
  using Json = nlohmann::ordered_json;
  const auto is_needed = [](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
    return event != Json::parse_event_t::key ||
           (parsed != "metadata" && parsed != "device" && parsed != "requires_grad");
  };
  return Json::parse(text, is_needed).dump();
}

}  // namespace

Inputs Pt2Seeds(const std::string& folder) {
  Inputs seeds;
  for (const std::string& path : PathsIn(folder, ".pt2")) {
    const Block file(Contents(path));
    Graph owner;
    eager::Archive archive = Unzipped(file.bytes(), owner, eager::ArchiveKind::kExport);
    std::deque<Block> compacted;
    for (auto& [name, contents] : archive) {
      if (name.find(".json") != std::string::npos)
        contents = compacted.emplace_back(Compacted(TextOf(contents))).bytes();
    }
    std::string seed = Zipped(archive);
    if (!archive.empty() && seed.size() <= kMaxSeedBytes) seeds.push_back(std::move(seed));
  }
  return seeds;
}

}  // namespace preheat::fuzz
