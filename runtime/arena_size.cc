#include "runtime/arena_size.h"

#include <algorithm>

namespace preheat {

int64_t ArenaBytesWithoutInputs(const MethodCode& code) {
  uint64_t end = uint64_t{code.table_words} * sizeof(int64_t);
  for (const plan::Tensor& tensor : code.tensors) {
    if (tensor.space() == static_cast<uint32_t>(plan::Space::Arena))
      end = std::max(end, tensor.offset() + tensor.bytes());
  }
  for (const plan::Instruction& instruction : code.instructions) {
    if (instruction.opcode() != plan::Opcode::Call) continue;
    end = std::max(end, instruction.scratch_offset() + instruction.scratch_bytes());
  }
  for (const plan::PortBuffer& output : code.outputs) {
    end = std::max(end, output.arena_offset() + code.tensors[output.tensor()].bytes());
  }
  return std::min(RoundUp(static_cast<int64_t>(end), kAlignment) + kOverreadBytes,
                  static_cast<int64_t>(code.arena_bytes));
}

ArenaSize ArenaSizeFor(const plan::Code& code, int threads) {
  const auto size = [](uint64_t stored) { return static_cast<int64_t>(std::min<uint64_t>(stored, kTooLarge)); };
  ArenaSize arena{size(code.arena_bytes()), size(code.arena_lower_bound_bytes())};
  for (uint32_t i = 0; i < flatbuffers::VectorLength(code.worker_scratch()); ++i) {
    const plan::WorkerScratch scratch = CopyOfItem(*code.worker_scratch(), i);
    const int64_t each = size(scratch.bytes());
    const int64_t live = SaturatingAdd(size(scratch.live_bytes()), SaturatingMultiply(each, threads - 1));
    arena.lower_bound_bytes = std::max(arena.lower_bound_bytes, live);
    if (size(scratch.planned_workers()) >= threads) continue;
    const int64_t spare = SaturatingMultiply(each, threads - size(scratch.planned_workers()));
    arena.bytes = std::max(arena.bytes, SaturatingAdd(SpareScratchOffset(code.arena_bytes()) + kOverreadBytes, spare));
  }
  if (code.arena_limit_bytes() == 0) return arena;
  const int64_t most = size(std::max(code.arena_limit_bytes(), code.arena_bytes()));
  return {std::min(arena.bytes, most), std::min(arena.lower_bound_bytes, most)};
}

}  // namespace preheat
