#include "api/arena_use.h"

#include <algorithm>
#include <map>

#include "runtime/instruction.h"
#include "support/error.h"

namespace preheat {
namespace {

// Follows which block each byte belongs to, since a view is read as a tensor of its own.
class Recorder {
 public:
  Recorder(const MethodCode& code, std::vector<ArenaUse::Block>& blocks) : code_(code), blocks_(blocks) {}

  void Write(uint32_t tensor, size_t step, const std::string& writer) {
    const plan::Tensor& entry = code_.tensors[tensor];
    const auto [begin, end] = RangeOf(tensor);
    if (begin == end || entry.locate() == plan::Locate::View) return;
    auto owner = FirstOver(begin);
    for (; owner != owners_.end() && owner->second.begin < end; owner = owners_.erase(owner)) {
      if (owner->second.begin < begin) owners_[begin] = owner->second;
      if (owner->first <= end) continue;
      owner->second.begin = end;
      break;
    }
    owners_[end] = {begin, blocks_.size()};
    const auto kind = IsPort(entry) ? ArenaUse::Kind::kPort : ArenaUse::Kind::kTensor;
    blocks_.push_back(
        {kind, begin, end - begin, step, step, Format("{}, {}", TensorType::Of(code_.Listed(entry)), writer)});
  }

  void Read(uint32_t tensor, size_t step) {
    const auto [begin, end] = RangeOf(tensor);
    for (auto owner = FirstOver(begin); begin != end && owner != owners_.end() && owner->second.begin < end; ++owner) {
      blocks_[owner->second.block].last = step;
    }
  }

 private:
  struct Owner {
    uint64_t begin;
    size_t block;
  };

  static bool IsPort(const plan::Tensor& entry) { return entry.space() >= static_cast<uint32_t>(plan::Space::Ports); }

  // Returns a tensor's range in the arena, which is empty if the tensor lies elsewhere.
  std::pair<uint64_t, uint64_t> RangeOf(uint32_t tensor) const {
    if (tensor == kNoTensor) return {};
    const plan::Tensor& entry = code_.tensors[tensor];
    if (!IsPort(entry) && entry.space() != static_cast<uint32_t>(plan::Space::Arena)) return {};
    const uint64_t base =
        IsPort(entry) ? code_.port(entry.space() - static_cast<uint32_t>(plan::Space::Ports)).arena_offset() : 0;
    return {base + entry.offset(), base + entry.offset() + entry.bytes()};
  }

  std::map<uint64_t, Owner>::iterator FirstOver(uint64_t offset) { return owners_.upper_bound(offset); }

  const MethodCode& code_;
  std::vector<ArenaUse::Block>& blocks_;
  std::map<uint64_t, Owner> owners_;  // Keyed by the end of each range.
};

}  // namespace

ArenaUse ArenaUse::Of(const Plan& plan, const MethodCode& code) {
  ArenaUse use{{}, std::max<size_t>(code.instructions.size(), 1), code.arena_bytes};
  Recorder recorder(code, use.blocks);
  for (const plan::PortBuffer& input : code.inputs) recorder.Write(input.tensor(), 0, "an input");
  for (size_t step = 0; step < code.instructions.size(); ++step) {
    const plan::Instruction& instruction = code.instructions[step];
    if (instruction.opcode() != plan::Opcode::Call) continue;
    const Operands operands(code, instruction);
    const std::string node = Format("node {} ({}, from {})", step, plan.kernel(instruction.kernel()).name,
                                    Quote(plan.tables().origins()->Get(instruction.origin())->string_view()));
    for (const uint32_t input : operands.inputs) recorder.Read(input, step);
    for (const uint32_t output : operands.outputs) recorder.Write(output, step, node);
    if (instruction.scratch_bytes() == 0) continue;
    use.blocks.push_back(
        {Kind::kScratch, instruction.scratch_offset(), instruction.scratch_bytes(), step, step, "scratch, " + node});
  }
  for (const plan::PortBuffer& output : code.outputs) recorder.Read(output.tensor(), use.instructions - 1);
  return use;
}

}  // namespace preheat
