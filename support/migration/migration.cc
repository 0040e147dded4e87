#include "support/migration/migration.h"

#include <algorithm>
#include <map>
#include <set>

#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "runtime/arena_size.h"
#include "runtime/limits.h"
#include "support/migration/retarget.h"

namespace preheat {
namespace {

constexpr bool kHasPacks = kHasAny<MicrokernelType::kPack>;

bool LiesIn(const plan::Tensor& tensor, plan::Space space) { return tensor.space() == static_cast<uint32_t>(space); }

// Repacks each constant once, however many instructions and methods read it.
class RepackedWeights {
 public:
  RepackedWeights(PlanEditor& editor, Platform& platform) : editor_(editor), platform_(platform) {}

  // Returns the offset of the weight at `offset` in its new layout.
  Expected<int64_t> Add(uint64_t offset, const Repacking& repacking) {
    std::vector<int64_t> key = {static_cast<int64_t>(offset)};
    for (const Packing& packing : {repacking.from, repacking.to}) {
      const WeightLayout& layout = packing.layout;
      const Int8DepthwiseTile tile = packing.depthwise.value_or(Int8DepthwiseTile{});
      key.insert(key.end(), {static_cast<int64_t>(layout.type), layout.nr, layout.kr, layout.is_unsigned ? 1 : 0,
                             static_cast<int64_t>(packing.float_dtype), tile.taps, tile.paired});
    }
    for (const auto& [format, count, chunks, prefix] : repacking.matrices) {
      key.insert(key.end(), {format.n, format.k, format.bits, format.group_size,
                             static_cast<int64_t>(format.scale_dtype), count, chunks, prefix});
    }
    if (const auto known = offsets_.find(key); known != offsets_.end()) return known->second;

    // A hostile Plan could have the same bytes repacked in endless ways.
    const LoadedPlan::Shared original = editor_.original();
    const auto source_bytes = static_cast<int64_t>(original->plan().header().total_bytes);
    const int64_t bytes = repacking.Bytes(repacking.to);
    work_ = SaturatingAdd(work_, SaturatingAdd(bytes, static_cast<int64_t>(key.size() * sizeof(int64_t))));
    if (work_ > SaturatingAdd(kFreeWork, SaturatingMultiply(source_bytes, kWorkPerSourceByte))) {
      return Error(Code::kOutOfMemory, "its repacked weights would be far larger than the Plan");
    }
    Platform& platform = platform_;
    return offsets_[key] = editor_.AddWeight(bytes, [original, offset, repacking, &platform](std::byte* to) -> Error {
      PREHEAT_TRY(Error(original->checked_weights().Check(offset, repacking.Bytes(repacking.from))));
      return repacking.Run(platform, original->plan().weights().data() + offset, to);
    });
  }

 private:
  PlanEditor& editor_;
  Platform& platform_;
  std::map<std::vector<int64_t>, int64_t> offsets_;
  int64_t work_ = 0;
};

// The fields of an instruction that a migration changes.
struct InstructionEdit {
  std::optional<uint16_t> kernel = {};
  std::vector<uint32_t> operands = {};                      // Empty if they stay.
  std::vector<int64_t> words = {};                          // Empty if they stay.
  std::optional<std::pair<int64_t, int64_t>> scratch = {};  // An offset and a size.
  std::optional<size_t> target = {};
};

class MethodMigration {
 public:
  MethodMigration(PlanEditor& editor, size_t method, RepackedWeights& weights)
      : editor_(editor),
        plan_(editor.original()->plan()),
        method_(method),
        weights_(weights),
        original_(*editor.original()->method(method).code()),
        arena_end_(SpareScratchOffset(original_.arena_bytes)) {
    for (const plan::Instruction& instruction : original_.instructions) {
      const bool is_call = instruction.opcode() == plan::Opcode::Call;
      const Kernel* kernel = kernels_.emplace_back(is_call ? &plan_.kernel(instruction.kernel()) : nullptr);
      if (kHasPacks && is_call && kernel->packs && instruction.input_count() > 0 && instruction.output_count() == 1) {
        pack_of_[Operands(original_, instruction).outputs[0]] = kernels_.size() - 1;
      }
    }
  }

  Error Run(CpuFeatures cpu) {
    for (size_t index = 0; index < kernels_.size(); ++index) {
      if (kernels_[index] == nullptr || kernels_[index]->macs_per_result == nullptr) continue;
      const ListedCall listed(*kernels_[index], original_, original_.instructions[index]);
      if (const std::optional<Retargeting> retargeting = Retarget(listed.call(), cpu)) {
        PREHEAT_TRY(Apply(index, *retargeting).In(Format("node {}", index)));
      }
    }
    if (kHasPacks) PREHEAT_TRY(MovePacks());
    FitScratch();
    if (kHasPacks) PutCopiesInPlace();
    if (is_edited_) Edited().arena_bytes = std::max(Edited().arena_bytes, SaturatingAdd(arena_end_, kOverreadBytes));
    return {};
  }

 private:
  using Input = std::pair<size_t, size_t>;  // An instruction, and the position of one of its inputs.
  // The inputs that want each new layout of a pack's result. A layout is the first words of the pack's attributes.
  using ReadersByLayout = std::map<std::vector<int64_t>, std::set<Input>>;

  EditableCode& Edited() {
    is_edited_ = true;
    return editor_.Code(method_);
  }

  // The view lasts until the next edit.
  MethodCode Current() {
    MethodCode code = original_;
    if (!is_edited_) return code;
    code.instructions = Edited().instructions;
    code.tensors = Edited().tensors;
    code.operands = Edited().operands;
    code.numbers = Edited().numbers;
    return code;
  }

  // New operands and words are appended, since a hostile Plan may share the old ones among instructions.
  void Edit(size_t index, const InstructionEdit& edit) {
    EditableCode& code = Edited();
    const plan::Instruction old = code.instructions[index];
    const auto [scratch_offset, scratch_bytes] =
        edit.scratch.value_or(std::pair<int64_t, int64_t>(old.scratch_offset(), old.scratch_bytes()));
    code.instructions[index] = plan::Instruction(
        scratch_offset, scratch_bytes, edit.operands.empty() ? old.operands() : code.operands.size(),
        edit.words.empty() ? old.words() : code.numbers.size(), edit.target.value_or(old.target()), old.origin(),
        edit.kernel.value_or(old.kernel()), old.opcode(), old.input_count(), old.output_count(), old.binding_count(),
        edit.words.empty() ? old.word_count() : edit.words.size());
    code.operands.insert(code.operands.end(), edit.operands.begin(), edit.operands.end());
    code.numbers.insert(code.numbers.end(), edit.words.begin(), edit.words.end());
  }

  void Remove(size_t index) {
    kernels_[index] = nullptr;
    Edited().instructions[index] = plan::Instruction(0, 0, 0, 0, index + 1, original_.instructions[index].origin(), 0,
                                                     plan::Opcode::Jump, 0, 0, 0, 0);
  }

  // Returns an entry like `old` for a row-major tensor of this type.
  plan::Tensor EntryFor(const plan::Tensor& old, const TensorType& type, plan::Space space, int64_t offset) {
    std::vector<int64_t>& numbers = Edited().numbers;
    const size_t first = numbers.size();
    int64_t strides[kMaxRank];
    type.GetStrides(strides);
    numbers.insert(numbers.end(), type.sizes, type.sizes + type.rank);
    for (int axis = 0; axis < type.rank; ++axis)
      numbers.push_back(old.locate() == plan::Locate::Static ? strides[axis] : axis);
    return plan::Tensor(offset, type.ByteSize(), static_cast<uint32_t>(space), first, old.descriptor(), old.source(),
                        static_cast<uint8_t>(type.dtype), type.rank, old.locate());
  }

  Error Apply(size_t index, const Retargeting& retargeting) {
    const Operands old(original_, original_.instructions[index]);
    std::vector<uint32_t> operands(old.inputs.begin(), old.bindings.end());
    for (const Retargeting::Weight& weight : retargeting.weights) {
      PREHEAT_ASSIGN(operands[weight.input], ChangeLayout(index, weight, operands[weight.input]));
    }
    if (retargeting.kernel != kernels_[index]->name) {
      kernels_[index] = FindKernel(retargeting.kernel, {});
      if (kernels_[index] == nullptr) return Unsupported("this build lacks the kernel {}", Quote(retargeting.kernel));
    }
    Edit(index, {editor_.KernelIndex(retargeting.kernel), operands, retargeting.words});
    return {};
  }

  // Returns the tensor that holds a weight in its new layout.
  Expected<uint32_t> ChangeLayout(size_t reader, const Retargeting::Weight& weight, uint32_t tensor) {
    Repacking repacking = weight.repacking;
    auto pack = pack_of_.find(tensor);
    // Removes the last pack if it has this name, so that its input is read instead.
    const auto bypass = [&](std::string_view name) {
      if (pack == pack_of_.end() || plan_.kernel(original_.instructions[pack->second].kernel()).name != name)
        return false;
      Remove(pack->second);
      tensor = Operands(original_, original_.instructions[pack->second]).inputs[0];
      pack = pack_of_.find(tensor);
      return true;
    };
    if (bypass("pack_pairs")) repacking.from.layout.kr = 1;
    if (repacking.to.float_dtype == DType::kF32 && bypass("pack_halves"))
      repacking.from = {{GemmType::kF32, repacking.from.layout.nr}};
    if (!kHasPacks || pack == pack_of_.end()) return RepackConstant(tensor, repacking);
    changed_packs_[pack->second][weight.pack_words].emplace(reader, weight.input);
    return tensor;
  }

  Expected<uint32_t> RepackConstant(uint32_t tensor, const Repacking& repacking) {
    if (tensor == kNoTensor) return BadModel("its packed weights are missing");
    const plan::Tensor& entry = original_.tensors[tensor];
    const Tensor listed = original_.Listed(entry);
    const int64_t rows = listed.rank > 0 ? RowsOf(listed).ElementCount() : 0;
    if (!LiesIn(entry, plan::Space::Weights) || entry.locate() != plan::Locate::Static || listed.rank == 0 ||
        !listed.IsRowMajor() || listed.ExtentBytes() != repacking.Bytes(repacking.from)) {
      return BadModel("its packed weights are not what its attributes describe");
    }
    TensorType type = TensorType::Of(listed);
    if (repacking.to.layout.type == GemmType::kF32) type.dtype = repacking.to.float_dtype;
    if (rows > 0) type.sizes[type.rank - 1] = repacking.Bytes(repacking.to) / rows / ElementBytes(type.dtype);
    if (!type.IsValid() || type.ByteSize() != repacking.Bytes(repacking.to))
      return BadModel("its weights cannot be repacked");
    PREHEAT_ASSIGN(const int64_t offset, weights_.Add(entry.offset(), repacking));
    const plan::Tensor repacked = EntryFor(entry, type, plan::Space::Weights, offset);
    Edited().tensors.push_back(repacked);
    return static_cast<uint32_t>(Edited().tensors.size() - 1);
  }

  // Counts the inputs that read each tensor.
  std::vector<size_t> CountReaders() {
    const MethodCode code = Current();
    std::vector<size_t> counts(code.tensors.size());
    for (size_t index = 0; index < kernels_.size(); ++index) {
      if (kernels_[index] == nullptr) continue;
      for (const uint32_t tensor : Operands(code, code.instructions[index]).inputs) {
        if (tensor != kNoTensor) ++counts[tensor];
      }
    }
    return counts;
  }

  // Appends a copy of a pack, whose result these readers get instead. Returns the copy's index.
  Expected<size_t> CopyPack(size_t index, const std::set<Input>& readers) {
    EditableCode& code = Edited();
    const Operands old(original_, original_.instructions[index]);
    if (original_.tensors[old.outputs[0]].locate() != plan::Locate::Static) {
      return Unsupported("node {} packs weights of a dynamic shape, which are needed in two layouts here", index);
    }
    std::vector<uint32_t> operands(old.inputs.begin(), old.bindings.end());
    const auto result = operands[old.inputs.size()] = static_cast<uint32_t>(code.tensors.size());
    code.tensors.push_back(original_.tensors[old.outputs[0]]);
    for (const auto& [reader, input] : readers) code.operands[code.instructions[reader].operands() + input] = result;
    const size_t copy = kernels_.size();
    kernels_.push_back(&plan_.kernel(original_.instructions[index].kernel()));
    code.instructions.push_back(original_.instructions[index]);
    Edit(copy, {{}, operands});
    copies_.emplace(index, copy);
    return copy;
  }

  // Moves each copy of a pack to just before its original, and mends the jumps.
  void PutCopiesInPlace() {
    if (copies_.empty()) return;
    std::vector<plan::Instruction>& instructions = Edited().instructions;
    std::vector<plan::Instruction> ordered;
    std::vector<size_t> new_index;
    for (size_t index = 0; index < original_.instructions.size(); ++index) {
      new_index.push_back(ordered.size());
      for (auto [copy, end] = copies_.equal_range(index); copy != end; ++copy)
        ordered.push_back(instructions[copy->second]);
      ordered.push_back(instructions[index]);
    }
    new_index.push_back(ordered.size());
    instructions = std::move(ordered);
    for (size_t index = 0; index < instructions.size(); ++index) {
      if (instructions[index].opcode() == plan::Opcode::Call) continue;
      Edit(index, {{}, {}, {}, {}, new_index[instructions[index].target()]});
    }
  }

  // A pack whose readers disagree on the layout is run once for each. Results that are never alive together share their
  // room at the end of the arena.
  Error MovePacks() {
    if (changed_packs_.empty()) return {};
    std::vector<size_t> reader_counts = CountReaders();
    std::set<size_t> loop_starts;
    for (size_t index = 0; index < kernels_.size(); ++index) {
      if (original_.instructions[index].opcode() == plan::Opcode::LoopBegin) loop_starts.insert(index);
    }
    const int64_t start = arena_end_;
    int64_t next = start;
    size_t alive_until = 0;
    for (const auto& [index, layouts] : changed_packs_) {
      if (kernels_[index] == nullptr) continue;
      if (index > alive_until) next = start;
      size_t& readers_left = reader_counts[Operands(original_, original_.instructions[index]).outputs[0]];
      for (const auto& [layout, readers] : layouts) {
        const size_t last_reader = readers.rbegin()->first;
        const bool is_read_in_a_loop = loop_starts.upper_bound(index) != loop_starts.upper_bound(last_reader);
        alive_until = std::max(alive_until, is_read_in_a_loop ? kernels_.size() : last_reader);
        readers_left -= readers.size();
        PREHEAT_ASSIGN(const size_t pack, readers_left == 0 ? index : CopyPack(index, readers));
        PREHEAT_ASSIGN(const int64_t bytes, MovePack(pack, layout, next));
        next = SaturatingAdd(next, RoundUp(bytes, kAlignment));
        arena_end_ = std::max(arena_end_, next);
      }
    }
    return {};
  }

  // Gives a pack another layout, and puts its result at this offset. Returns the result's new size.
  Expected<int64_t> MovePack(size_t index, std::vector<int64_t> words, int64_t offset) {
    const plan::Instruction old = Edited().instructions[index];
    for (size_t i = words.size(); i < old.word_count(); ++i) words.push_back(original_.numbers[old.words() + i]);
    Edit(index, {{}, {}, words});
    const MethodCode code = Current();
    Results results;
    PREHEAT_TRY(Error(InferResults(ListedCall(*kernels_[index], code, code.instructions[index]).call(), results)));
    const uint32_t tensor = Operands(code, old).outputs[0];
    Edited().tensors[tensor] = EntryFor(code.tensors[tensor], results[0], plan::Space::Arena, offset);
    return results[0].ByteSize();
  }

  // Returns nothing if the shape rule fails at the listed sizes. The verifier or the executor then decides.
  static std::optional<Scratch> ScratchAtBounds(const Call& call) {
    Results results;
    if (!InferResults(call, results).ok() || results.size() != call.outputs.size()) return std::nullopt;
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].dtype != call.output(i).dtype || results[i].rank != call.output(i).rank) return std::nullopt;
    }
    return ScratchOf(call);
  }

  // Also lists the workers' scratch anew, unless the Plan has a list that still holds.
  void FitScratch() {
    std::set<std::pair<int64_t, int64_t>> workers;
    const int64_t offset = arena_end_;
    for (size_t index = 0; index < kernels_.size(); ++index) {
      if (kernels_[index] == nullptr || kernels_[index]->scratch == nullptr) continue;
      const MethodCode code = Current();
      const std::optional<Scratch> need =
          ScratchAtBounds(ListedCall(*kernels_[index], code, code.instructions[index]).call());
      if (!need) continue;
      auto room = static_cast<int64_t>(code.instructions[index].scratch_bytes());
      if (const int64_t bytes = need->shared_bytes + need->worker_bytes; bytes > room) {
        room = bytes;
        Edit(index, {{}, {}, {}, std::pair(offset, bytes)});
        arena_end_ = std::max(arena_end_, SaturatingAdd(offset, bytes));
      }
      if (need->worker_bytes > 0) workers.emplace(need->worker_bytes, (room - need->shared_bytes) / need->worker_bytes);
    }
    if (!is_edited_ && (plan_.header().version > 1 || workers.empty())) return;
    Edited().worker_scratch.clear();
    for (const auto& [bytes, planned] : workers) Edited().worker_scratch.emplace_back(bytes, planned, 0);
  }

  PlanEditor& editor_;
  const Plan& plan_;
  size_t method_;
  RepackedWeights& weights_;
  const MethodCode original_;
  bool is_edited_ = false;
  int64_t arena_end_;
  std::vector<const Kernel*> kernels_;               // The kernel of each instruction, or null if it is not a call.
  std::map<uint32_t, size_t> pack_of_;               // The pack instruction that writes a tensor.
  std::map<size_t, ReadersByLayout> changed_packs_;  // By the packs' instructions.
  std::multimap<size_t, size_t> copies_;             // From a pack's instruction to those of its copies.
};

}  // namespace

Error Migrate(PlanEditor& editor, CpuFeatures cpu, Platform& platform) {
  RepackedWeights weights(editor, platform);
  for (size_t method = 0; method < editor.original()->method_count(); ++method) {
    if (editor.original()->method(method).code() == nullptr) continue;
    PREHEAT_TRY(MethodMigration(editor, method, weights).Run(cpu).In("the Plan cannot be adapted to this CPU"));
  }
  return {};
}

}  // namespace preheat
