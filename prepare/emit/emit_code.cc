#include "prepare/emit/emit_code.h"

#include "runtime/instruction.h"

namespace preheat {
namespace {

using Home = Buffer::Home;

// The executor's table holds an address for each space, then the descriptors, and then the words of the loops.
struct TableLayout {
  explicit TableLayout(const Schedule& schedule)
      : first_descriptor(static_cast<uint32_t>(plan::Space::Ports) + schedule.inputs.size() + schedule.outputs.size()),
        first_loop(first_descriptor) {
    for (const Placement& placement : schedule.placements) {
      if (!placement.is_fixed() && placement.continues == kNoIndex)
        first_loop += DescriptorWords(placement.type().rank);
    }
    words = first_loop;
    for (const Step& step : schedule.steps) words += step.kind == Step::Kind::kLoopBegin ? kLoopWords : 0;
  }

  int64_t bytes() const { return RoundUp(words * int64_t{sizeof(int64_t)}, kAlignment); }

  uint32_t first_descriptor;
  uint32_t first_loop;
  uint32_t words = 0;
};

class CodeEmitter {
 public:
  CodeEmitter(const Schedule& schedule, SharedTables& shared)
      : schedule_(schedule), shared_(shared), table_(schedule), tensor_of_(schedule.placements.size(), kNoTensor) {
    instructions_.reserve(schedule.steps.size());
    tensors_.reserve(schedule.placements.size());
    uint32_t count = 0;
    for (const Step& step : schedule.steps) {
      instruction_of_.push_back(count);
      count += step.kind != Step::Kind::kNothing ? 1 : 0;
    }
    instruction_of_.push_back(count);
  }

  flatbuffers::Offset<plan::Code> Emit(flatbuffers::FlatBufferBuilder& builder) {
    const std::vector<plan::PortBuffer> inputs = Ports(schedule_.inputs);
    const std::vector<plan::PortBuffer> outputs = Ports(schedule_.outputs);
    for (const Step& step : schedule_.steps) {
      if (step.kind != Step::Kind::kNothing) AddInstruction(step);
    }
    const int64_t overhead = ArenaOverheadOf(schedule_);
    const std::vector<plan::WorkerScratch> worker_scratch = WorkerScratch(overhead);
    return plan::CreateCodeDirect(builder, &instructions_, &tensors_, &operands_, &numbers_, &inputs, &outputs,
                                  table_.words, schedule_.arena_bytes + overhead,
                                  schedule_.arena_lower_bound_bytes + overhead,
                                  worker_scratch.empty() ? nullptr : &worker_scratch, schedule_.arena_limit_bytes);
  }

 private:
  const Buffer& LeaderOf(int buffer) const { return schedule_.buffers[schedule_.buffers[buffer].leader]; }
  int64_t ArenaOffsetOf(int buffer) const { return table_.bytes() + LeaderOf(buffer).arena_offset; }

  std::vector<plan::PortBuffer> Ports(const std::vector<int>& placements) {
    std::vector<plan::PortBuffer> ports;
    ports.reserve(placements.size());
    for (const int placement : placements) {
      ports.emplace_back(ArenaOffsetOf(schedule_.placements[placement].buffer), TensorOf(placement));
    }
    return ports;
  }

  std::vector<plan::WorkerScratch> WorkerScratch(int64_t arena_overhead) const {
    std::map<std::pair<int64_t, int64_t>, int64_t> live_bytes;  // By a worker's bytes and the number of workers.
    for (const Step& step : schedule_.steps) {
      if (step.kind != Step::Kind::kCall || step.worker_bytes == 0) continue;
      int64_t& most = live_bytes[{step.worker_bytes, step.planned_workers}];
      most = std::max(most, step.live_bytes + arena_overhead);
    }
    std::vector<plan::WorkerScratch> listed;
    listed.reserve(live_bytes.size());
    for (const auto& [workers, live] : live_bytes) listed.emplace_back(workers.first, workers.second, live);
    return listed;
  }

  // Returns the space of a buffer, and its offset there.
  std::pair<uint32_t, int64_t> Find(int buffer) {
    const Buffer& leader = LeaderOf(buffer);
    const auto ports = static_cast<uint32_t>(plan::Space::Ports);
    switch (leader.home) {
      case Home::kConstant:
        return {static_cast<uint32_t>(plan::Space::Weights), shared_.weights.OffsetOf(*leader.constant)};
      case Home::kState:
        return {static_cast<uint32_t>(plan::Space::State), shared_.state_offsets[leader.index]};
      case Home::kInput:
        return {ports + leader.index, 0};
      case Home::kOutput:
        return {ports + schedule_.inputs.size() + leader.index, 0};
      case Home::kArena:
        break;
    }
    return {static_cast<uint32_t>(plan::Space::Arena), ArenaOffsetOf(buffer)};
  }

  // Equal lists are stored once, since tiles and repeated layers have the same shapes and attributes.
  uint32_t IndexOfNumbers(std::vector<int64_t> list) {
    const auto [entry, is_new] = number_lists_.try_emplace(std::move(list), numbers_.size());
    if (is_new) numbers_.insert(numbers_.end(), entry->first.begin(), entry->first.end());
    return entry->second;
  }

  uint32_t TensorOf(int index) {
    if (index == kNoIndex) return kNoTensor;
    const Placement& placement = schedule_.placements[index];
    if (placement.continues != kNoIndex) return TensorOf(placement.continues);
    if (tensor_of_[index] != kNoTensor) return tensor_of_[index];

    const TensorType& type = placement.type();
    std::vector<int64_t> numbers(type.sizes, type.sizes + type.rank);
    auto [space, offset] = Find(placement.buffer);
    int64_t bytes = schedule_.buffers[placement.buffer].bytes;
    uint32_t descriptor = 0;
    plan::Locate locate = plan::Locate::Static;
    if (placement.is_fixed()) {
      numbers.insert(numbers.end(), placement.strides(), placement.strides() + type.rank);
      bytes = placement.tensor().ExtentBytes();
      offset += bytes == 0 ? 0 : placement.offset_bytes;
    } else {
      numbers.insert(numbers.end(), type.dim_order, type.dim_order + type.rank);
      locate = placement.run_time_view ? plan::Locate::View : plan::Locate::Bounded;
      descriptor = std::exchange(next_word_, next_word_ + DescriptorWords(type.rank));
    }
    tensors_.emplace_back(offset, bytes, space, IndexOfNumbers(std::move(numbers)), descriptor, placement.source,
                          static_cast<uint8_t>(type.dtype), type.rank, locate);
    return tensor_of_[index] = static_cast<uint32_t>(tensors_.size() - 1);
  }

  // Returns a step's attribute words without the trailing zeros, except for those that are set at run time.
  static Span<const int64_t> WordsOf(const Step& step) {
    if (step.node == nullptr) return {};
    const Span<const int64_t> words = step.node->attribute_words;
    size_t count = words.size();
    while (count > 0 && words[count - 1] == 0) --count;
    for (const uint32_t word : step.node->dynamic_words) count = std::max<size_t>(count, word + 1);
    return {words.data(), count};
  }

  void AddInstruction(const Step& step) {
    std::vector<uint32_t> operands;
    for (const int input : step.inputs) operands.push_back(TensorOf(input));
    for (const int output : step.outputs) operands.push_back(TensorOf(output));
    for (size_t i = 0; i < step.dynamic_scalars.size(); ++i) {
      operands.insert(operands.end(), {step.node->dynamic_words[i], TensorOf(step.dynamic_scalars[i])});
    }
    const Span<const int64_t> words = WordsOf(step);
    uint32_t first_word = IndexOfNumbers({words.begin(), words.end()});
    if (step.kind == Step::Kind::kLoopBegin) first_word = std::exchange(next_loop_word_, next_loop_word_ + kLoopWords);

    static_assert(static_cast<int>(Step::Kind::kLoopEnd) == static_cast<int>(plan::Opcode::LoopEnd));
    const bool has_scratch = step.scratch != kNoIndex;
    instructions_.emplace_back(
        has_scratch ? ArenaOffsetOf(step.scratch) : table_.bytes(),
        has_scratch ? schedule_.buffers[step.scratch].bytes : 0, operands_.size(), first_word,
        step.target != kNoIndex ? instruction_of_[step.target] : 0, shared_.origins.IndexOf(step.origin),
        step.kernel != nullptr ? shared_.kernels.IndexOf(step.kernel->name) : 0, static_cast<plan::Opcode>(step.kind),
        step.inputs.size(), step.outputs.size(), step.dynamic_scalars.size(), words.size());
    operands_.insert(operands_.end(), operands.begin(), operands.end());
  }

  const Schedule& schedule_;
  SharedTables& shared_;
  const TableLayout table_;
  std::vector<uint32_t> tensor_of_;
  std::vector<uint32_t> instruction_of_;
  uint32_t next_word_ = table_.first_descriptor;
  uint32_t next_loop_word_ = table_.first_loop;

  std::vector<plan::Instruction> instructions_;
  std::vector<plan::Tensor> tensors_;
  std::vector<uint32_t> operands_;
  std::vector<int64_t> numbers_;
  std::map<std::vector<int64_t>, uint32_t> number_lists_;
};

}  // namespace

uint32_t NameTable::IndexOf(std::string_view name) {
  const auto [entry, is_new] = indices_.emplace(name, names_.size());
  if (is_new) names_.push_back(name);
  return entry->second;
}

int64_t ArenaOverheadOf(const Schedule& schedule) { return TableLayout(schedule).bytes() + kOverreadBytes; }

flatbuffers::Offset<plan::Code> EmitCode(const Schedule& schedule, SharedTables& shared,
                                         flatbuffers::FlatBufferBuilder& builder) {
  return CodeEmitter(schedule, shared).Emit(builder);
}

}  // namespace preheat
