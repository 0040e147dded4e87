#include "api/slow_nodes.h"

#include <algorithm>

#include "kernels/list.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/list.h"
#include "kernels/portable/matmul.h"
#include "runtime/instruction.h"
#include "support/error.h"

namespace preheat {
namespace {

// With fewer elements in each tensor, a node's time is mostly that of calling it.
constexpr int64_t kFewElements = 256;

// Where the contents of a tensor come from. A node's results have the last source that any of its operands has.
struct Provenance {
  enum class Source : uint8_t { kConstants, kState, kInputs };

  Source source = Source::kConstants;
  int64_t writer = -1;  // The instruction that computed the contents, if one did.
};

// Follows the contents of the arena and the ports through a method's instructions.
class Contents {
 public:
  explicit Contents(const MethodCode& code) : code_(code) {}

  Provenance Of(uint32_t tensor) const {
    if (tensor == kNoTensor) return {};
    const plan::Tensor& read = code_.tensors[tensor];
    if (read.space() == static_cast<uint32_t>(plan::Space::Weights)) return {};
    if (read.space() == static_cast<uint32_t>(plan::Space::State)) return {Provenance::Source::kState};
    const auto last = std::find_if(writes_.rbegin(), writes_.rend(), [&](const Write& write) {
      const plan::Tensor& written = *write.tensor;
      return written.space() == read.space() && written.offset() < read.offset() + read.bytes() &&
             read.offset() < written.offset() + written.bytes();
    });
    return last != writes_.rend() ? last->provenance : Provenance{Provenance::Source::kInputs};
  }

  void Run(size_t index, const Operands& operands) {
    Provenance result{operands.bindings.empty() ? Provenance::Source::kConstants : Provenance::Source::kInputs,
                      static_cast<int64_t>(index)};
    for (const uint32_t input : operands.inputs) result.source = std::max(result.source, Of(input).source);
    for (const uint32_t output : operands.outputs) writes_.push_back({&code_.tensors[output], result});
  }

 private:
  struct Write {
    const plan::Tensor* tensor;
    Provenance provenance;
  };

  const MethodCode& code_;
  std::vector<Write> writes_;
};

const Tensor& LargestTensor(const Call& call) {
  const Tensor* largest = &call.output();
  for (const Tensor& input : call.inputs) {
    if (input.present() && input.ElementCount() > largest->ElementCount()) largest = &input;
  }
  return *largest;
}

// Asks the optimized kernels that could replace the call's own why they do not.
std::string WhyPortable(Call call) {
  const Kernel* portable = call.kernel;
  std::string refusal;
  for (const Kernel* optimized : FastKernels()) {
    if (optimized->replaces != portable) continue;
    call.kernel = optimized;
    Results results;
    const Error error = InferResults(call, results);
    if (error.ok()) return Format("{} could run it, but the target or the passes in use lack it", optimized->name);
    if (refusal.empty()) refusal = Format("{} declines it: {}", optimized->name, error.message());
  }
  if (!refusal.empty()) return refusal;
  if (portable != &kConv && portable != &kMatMul) return "it has no optimized kernel";
  return Format("no optimized kernel was selected for this form in {}", call.input(0).dtype);
}

std::string WhyPacked(const Plan& plan, const MethodCode& code, const Provenance& weight) {
  if (weight.writer < 0) {
    constexpr const char* kReasons[] = {"it is constant, but another operand is not, or fold_prepack is off",
                                        "it is a mutable buffer", "it is an input"};
    return kReasons[static_cast<int>(weight.source)];
  }
  constexpr const char* kSources[] = {"constants, which were not folded", "a mutable buffer", "the inputs"};
  return Format("node {} ({}) computes it from {}", weight.writer,
                plan.kernel(code.instructions[weight.writer].kernel()).name, kSources[static_cast<int>(weight.source)]);
}

}  // namespace

SlowNodes SlowNodes::Of(const Plan& plan, const MethodCode& code) {
  SlowNodes slow;
  Contents contents(code);
  const KernelList portable = PortableKernels();
  for (size_t index = 0; index < code.instructions.size(); ++index) {
    const plan::Instruction& instruction = code.instructions[index];
    if (instruction.opcode() != plan::Opcode::Call) continue;
    const Kernel& kernel = plan.kernel(instruction.kernel());
    const Operands operands(code, instruction);
    if (kernel.view != nullptr || operands.outputs.empty()) continue;
    const ListedCall listed(kernel, code, instruction);
    const auto node = [&](const Tensor& shown, std::string reason) {
      return SlowNode{index, kernel.name, plan.tables().origins()->Get(instruction.origin())->str(),
                      ToString(TensorType::Of(shown)), std::move(reason)};
    };
    const Tensor& largest = LargestTensor(listed.call());
    if (kernel.packs && !operands.inputs.empty()) {
      slow.packed_each_call.push_back(
          node(listed.call().input(0), WhyPacked(plan, code, contents.Of(operands.inputs[0]))));
    } else if (!kernel.reads_only_shapes && largest.ElementCount() >= kFewElements &&
               std::find(portable.begin(), portable.end(), &kernel) != portable.end()) {
      slow.portable.push_back(node(largest, WhyPortable(listed.call())));
    }
    contents.Run(index, operands);
  }
  return slow;
}

}  // namespace preheat
