// Describes what a method's arena holds over time, from its Plan.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace preheat {

class Plan;
struct MethodCode;

struct ArenaUse {
  enum class Kind : uint8_t { kTensor, kScratch, kPort };

  struct Block {
    Kind kind;
    uint64_t offset;
    uint64_t bytes;
    size_t first;  // The block lives from its writer, `first`, to its last reader, `last`.
    size_t last;
    std::string label;
  };

  static ArenaUse Of(const Plan& plan, const MethodCode& code);

  std::vector<Block> blocks;
  size_t instructions = 0;
  uint64_t bytes = 0;
};

}  // namespace preheat
