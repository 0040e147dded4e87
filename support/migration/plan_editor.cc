#include "support/migration/plan_editor.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "kernels/list.h"
#include "runtime/arena_size.h"

namespace preheat {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

constexpr auto kWeightsSpace = static_cast<uint32_t>(plan::Space::Weights);

// Copies the original tables into a builder as they are, so that new tables can refer to their unchanged parts.
class EmbeddedTables {
 public:
  EmbeddedTables(FlatBufferBuilder& builder, Bytes tables) : start_(reinterpret_cast<const uint8_t*>(tables.data())) {
    builder.PreAlign(tables.size(), alignof(uint64_t));
    builder.PushBytes(start_, tables.size());
    start_offset_ = builder.GetSize();
  }

  // `part` lies in the original tables, or is null.
  template <typename Part>
  Offset<Part> operator()(const Part* part) const {
    if (part == nullptr) return 0;
    return start_offset_ - static_cast<flatbuffers::uoffset_t>(reinterpret_cast<const uint8_t*>(part) - start_);
  }

 private:
  const uint8_t* start_;
  flatbuffers::uoffset_t start_offset_ = 0;
};

// Empties each tensor among the weights that no instruction names, so that its bytes can go.
void EmptyUnusedWeights(EditableCode& code) {
  std::vector<bool> is_used(code.tensors.size());
  for (const plan::Instruction& instruction : code.instructions) {
    const size_t tensors = instruction.input_count() + instruction.output_count();
    for (size_t i = 0; i < tensors + size_t{2} * instruction.binding_count(); ++i) {
      const uint32_t operand = code.operands[instruction.operands() + i];
      const bool is_word_position = i >= tensors && (i - tensors) % 2 == 0;
      if (!is_word_position && operand < is_used.size()) is_used[operand] = true;
    }
  }
  const auto numbers = static_cast<uint32_t>(code.numbers.size());
  code.numbers.insert(code.numbers.end(), {0, 1});
  const plan::Tensor empty(0, 0, kWeightsSpace, numbers, 0, -1, static_cast<uint8_t>(DType::kU8), 1,
                           plan::Locate::Static);
  for (size_t i = 0; i < is_used.size(); ++i) {
    if (!is_used[i] && code.tensors[i].space() == kWeightsSpace) code.tensors[i] = empty;
  }
}

}  // namespace

// Moves the ranges of weights that are still read next to each other, in their old order. Each keeps its alignment.
class PlanEditor::Relocation {
 public:
  void Keep(uint64_t offset, uint64_t bytes) {
    Range& range = ranges_[static_cast<int64_t>(offset) / kAlignment * kAlignment];
    range.end = std::max(range.end, RoundUp(static_cast<int64_t>(offset + bytes), kAlignment));
  }

  // Merges the ranges that overlap or touch, and places them.
  void Finish() {
    for (auto range = ranges_.begin(); range != ranges_.end(); ++range) {
      for (auto next = std::next(range); next != ranges_.end() && next->first <= range->second.end;) {
        range->second.end = std::max(range->second.end, next->second.end);
        next = ranges_.erase(next);
      }
      range->second.new_offset = end_;
      end_ += range->second.end - range->first;
    }
  }

  // `offset` was given to Keep.
  int64_t NewOffset(uint64_t offset) const {
    const auto& [start, range] = *std::prev(ranges_.upper_bound(static_cast<int64_t>(offset)));
    return range.new_offset + (static_cast<int64_t>(offset) - start);
  }
  int64_t end() const { return end_; }

  // Returns the blobs that copy the kept ranges of the original weights. They are small, since a writer holds one.
  std::vector<Blob> Copies(const LoadedPlan::Shared& original) const {
    constexpr int64_t kPieceBytes = 256 << 10;
    const Bytes weights = original->plan().weights();
    std::vector<Blob> copies;
    for (const auto& [start, range] : ranges_) {
      const int64_t end = std::min(range.end, static_cast<int64_t>(weights.size()));
      for (int64_t at = start; at < end; at += kPieceBytes) {
        const int64_t bytes = std::min(kPieceBytes, end - at);
        copies.push_back({NewOffset(at), bytes, [original, at, bytes](std::byte* destination) {
                            return original->CopyWeights(at, bytes, destination);
                          }});
      }
    }
    return copies;
  }

 private:
  struct Range {
    int64_t end = 0;
    int64_t new_offset = 0;
  };

  std::map<int64_t, Range> ranges_;  // By their old offsets.
  int64_t end_ = 0;
};

PlanEditor::PlanEditor(LoadedPlan::Shared original)
    : original_(std::move(original)),
      codes_(original_->method_count()),
      added_end_(RoundUp(static_cast<int64_t>(original_->plan().weights().size()), kAlignment) + kAlignment) {
  for (const flatbuffers::String* name : *original_->plan().tables().kernels()) kernels_.push_back(name->string_view());
}

EditableCode& PlanEditor::Code(size_t method) {
  if (codes_[method]) return *codes_[method];
  has_edits_ = true;
  const plan::Code& stored = *original_->method(method).code();
  const MethodCode code(stored);
  EditableCode& copy = codes_[method].emplace();
  copy.instructions.assign(code.instructions.begin(), code.instructions.end());
  copy.tensors.assign(code.tensors.begin(), code.tensors.end());
  copy.operands.assign(code.operands.begin(), code.operands.end());
  copy.numbers.assign(code.numbers.begin(), code.numbers.end());
  for (uint32_t i = 0; i < flatbuffers::VectorLength(stored.worker_scratch()); ++i) {
    copy.worker_scratch.push_back(CopyOfItem(*stored.worker_scratch(), i));
  }
  copy.arena_bytes = static_cast<int64_t>(code.arena_bytes);
  return copy;
}

uint16_t PlanEditor::KernelIndex(std::string_view name) {
  const size_t index = std::find(kernels_.begin(), kernels_.end(), name) - kernels_.begin();
  if (index == kernels_.size()) kernels_.push_back(name);
  return static_cast<uint16_t>(index);
}

int64_t PlanEditor::AddWeight(int64_t bytes, std::function<Error(std::byte*)> compute) {
  added_.push_back({added_end_, bytes, std::move(compute)});
  added_end_ = SaturatingAdd(added_end_, RoundUp(bytes, kAlignment));
  return added_.back().offset;
}

FlatBufferBuilder PlanEditor::Emit(const Relocation* relocation, uint64_t cache_key) {
  const plan::Plan& tables = original_->plan().tables();
  const auto moved = [&](uint64_t offset) { return relocation != nullptr ? relocation->NewOffset(offset) : offset; };
  FlatBufferBuilder builder;
  const EmbeddedTables old(builder, original_->plan().table_bytes());

  std::vector<Offset<plan::Method>> methods;
  for (size_t index = 0; index < codes_.size(); ++index) {
    const plan::Method& method = original_->method(index);
    if (!codes_[index]) {
      methods.push_back(old(&method));
      continue;
    }
    const EditableCode& code = *codes_[index];
    std::vector<plan::Tensor> tensors = code.tensors;
    for (plan::Tensor& t : tensors) {
      if (t.space() != kWeightsSpace) continue;
      t = plan::Tensor(moved(t.offset()), t.bytes(), t.space(), t.numbers(), t.descriptor(), t.source(), t.dtype(),
                       t.rank(), t.locate());
    }
    const auto instructions = builder.CreateVectorOfStructs(code.instructions);
    const auto tensor_list = builder.CreateVectorOfStructs(tensors);
    const auto operands = builder.CreateVector(code.operands);
    const auto numbers = builder.CreateVector(code.numbers);
    const auto worker_scratch = builder.CreateVectorOfStructs(code.worker_scratch);
    const plan::Code& stored = *method.code();
    const auto emitted = plan::CreateCode(builder, instructions, tensor_list, operands, numbers, old(stored.inputs()),
                                          old(stored.outputs()), stored.table_words(), code.arena_bytes,
                                          stored.arena_lower_bound_bytes(), worker_scratch, stored.arena_limit_bytes());
    methods.push_back(plan::CreateMethod(builder, old(method.name()), old(method.inputs()), old(method.outputs()),
                                         emitted, method.needs_example(), method.fallback_of(), old(method.precision()),
                                         old(method.symbols())));
  }
  std::vector<Offset<plan::StateEntry>> states;
  for (const plan::StateEntry* state : *tables.states()) {
    const int64_t initial = state->initial() < 0 ? -1 : static_cast<int64_t>(moved(state->initial()));
    states.push_back(plan::CreateStateEntry(builder, old(state->name()), old(state->type()), state->offset(), initial,
                                            state->is_added()));
  }
  std::vector<Offset<plan::ExtraFile>> files;
  for (uint32_t i = 0; i < flatbuffers::VectorLength(tables.extra_files()); ++i) {
    const plan::ExtraFile& file = *tables.extra_files()->Get(i);
    files.push_back(plan::CreateExtraFile(builder, old(file.name()), moved(file.offset()), file.bytes()));
  }

  const auto kernel_list = builder.CreateVectorOfStrings(kernels_);
  const auto method_list = builder.CreateVector(methods);
  const auto state_list = builder.CreateVector(states);
  const auto file_list = builder.CreateVector(files);
  const auto checksums =
      relocation != nullptr ? ReserveBlockChecksums(builder, relocation->end()) : old(tables.block_checksums());
  builder.Finish(plan::CreatePlan(builder, kernel_list, old(tables.origins()), method_list, state_list,
                                  tables.state_bytes(), tables.model_hash(), cache_key, KernelFingerprint(),
                                  old(tables.target()), file_list, checksums));
  return builder;
}

Expected<LoadedPlan::Shared> PlanEditor::WithOriginalWeights(KernelList custom) {
  if (!has_edits_) return original_;
  PREHEAT_ASSIGN(std::shared_ptr<LoadedPlan> edited,
                 LoadedPlan::WithTables(original_, PlanImage(Emit(nullptr, 0), {}, 0).tables));
  PREHEAT_TRY(edited->Link(custom));
  return LoadedPlan::Shared(std::move(edited));
}

PlanImage PlanEditor::Image(uint64_t cache_key) {
  const plan::Plan& tables = original_->plan().tables();
  Relocation relocation;
  for (size_t method = 0; method < codes_.size(); ++method) {
    if (original_->method(method).code() == nullptr) continue;
    EmptyUnusedWeights(Code(method));
    for (const plan::Tensor& tensor : Code(method).tensors) {
      if (tensor.space() == kWeightsSpace) relocation.Keep(tensor.offset(), tensor.bytes());
    }
  }
  for (const plan::StateEntry* state : *tables.states()) {
    if (state->initial() >= 0) relocation.Keep(state->initial(), ReadType(*state->type()).ByteSize());
  }
  for (uint32_t i = 0; i < flatbuffers::VectorLength(tables.extra_files()); ++i) {
    relocation.Keep(tables.extra_files()->Get(i)->offset(), tables.extra_files()->Get(i)->bytes());
  }
  for (const Blob& blob : added_) relocation.Keep(blob.offset, blob.bytes);
  relocation.Finish();

  std::vector<Blob> blobs = relocation.Copies(original_);
  for (const Blob& blob : added_) blobs.push_back({relocation.NewOffset(blob.offset), blob.bytes, blob.compute});
  return {Emit(&relocation, cache_key), std::move(blobs), relocation.end()};
}

}  // namespace preheat
