#include "prepare/targets/cpu/tune_kernels.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "prepare/graph/infer.h"
#include "prepare/graph/work.h"
#include "prepare/targets/cpu/conv_costs.h"
#include "prepare/targets/cpu/pack_weights.h"

namespace preheat {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kTurns = 5;
// A form must win by more than timing's noise.
constexpr double kMinGain = 1.04;
// Past these limits the estimates decide, so that no file can ask for unbounded time or memory.
constexpr Seconds kLongestTuning(30);
constexpr int64_t kMaxWork = int64_t{1} << 33;
constexpr int64_t kMaxOperandBytes = int64_t{256} << 20;

// Times a node on operands of zeros. Each run finds its weights in another part, as it would find them outside the
// nearer caches.
class Bench {
 public:
  double Time(const Node& node) {
    const NodeCall listed(node);
    Call call = listed.call;
    const Scratch need = ScratchOf(call);
    std::vector<Tensor> tensors(call.inputs.begin(), call.inputs.end());
    tensors.push_back(call.output());
    int64_t bytes = SaturatingAdd(need.shared_bytes, need.worker_bytes);
    for (const Tensor& tensor : tensors) bytes = SaturatingAdd(bytes, Room(tensor));
    if (bytes > kMaxOperandBytes) return std::numeric_limits<double>::infinity();
    memory_.resize(std::max<size_t>(memory_.size(), (bytes + kWeightPoolBytes) / sizeof(Line)));

    std::byte* next = memory_.data()->bytes;
    AssignScratch(call, need, std::exchange(next, next + need.shared_bytes + need.worker_bytes));
    for (Tensor& tensor : tensors) {
      if (tensor.present() && &tensor != &tensors[1]) tensor.data = std::exchange(next, next + Room(tensor));
    }
    std::fill(memory_.data()->bytes, next, std::byte{0});
    tensors[1].data = next + weight_offset_;
    weight_offset_ = (weight_offset_ + Room(tensors[1])) % kWeightPoolBytes;
    call.inputs = {tensors.data(), tensors.size() - 1};
    call.outputs = {&tensors.back(), 1};
    const Clock::time_point start = Clock::now();
    return RunKernel(call).ok() ? Seconds(Clock::now() - start).count() : std::numeric_limits<double>::infinity();
  }

 private:
  static constexpr int64_t kWeightPoolBytes = int64_t{64} << 20;
  struct alignas(kAlignment) Line {
    std::byte bytes[kAlignment];
  };

  static int64_t Room(const Tensor& tensor) {
    return tensor.present() ? RoundUp(tensor.ExtentBytes() + kOverreadBytes, kAlignment) : 0;
  }

  std::vector<Line> memory_;
  int64_t weight_offset_ = 0;
};

// The forms to time, with the likely one first.
std::vector<GemmForm> FormsOf(const Node& node, CpuFeatures cpu) {
  constexpr size_t kMaxForms = 4;
  std::vector<GemmForm> forms = FormsByCost(node, cpu, GemmType::kF32);
  forms.resize(std::min(forms.size(), kMaxForms));
  const GemmForm likely = forms.front();
  const GemmMicrokernel* second = FirstGemm(
      cpu, [&](const GemmMicrokernel& row) { return IsDirectGemm(row) && !(row.key == likely.microkernel->key); });
  if (second != nullptr && !likely.is_dot) forms.push_back({second, likely.winograd_size, likely.pieces});
  return forms;
}

size_t Fastest(Graph& graph, Node& node, const std::vector<GemmForm>& forms, Bench& bench) {
  const Node* last_before = node.previous;
  Builder b(graph, node);
  Values results;
  for (const GemmForm& form : forms) results.push_back(AddPackedGemm(b, node, form));
  std::vector<double> seconds(forms.size(), std::numeric_limits<double>::infinity());
  for (int turn = 0; turn < kTurns && b.ok(); ++turn) {
    for (size_t i = 0; i < forms.size(); ++i) seconds[i] = std::min(seconds[i], bench.Time(*results[i]->producer));
  }
  while (node.previous != last_before) Graph::Erase(*node.previous);
  seconds[0] /= kMinGain;
  return std::min_element(seconds.begin(), seconds.end()) - seconds.begin();
}

// Gives a text that is equal for nodes that take the same time.
std::string KindOf(const Node& node) {
  std::string kind = Format("{} {}", node.kernel->name, Span<const int64_t>(node.attribute_words));
  for (const Value* input : node.inputs) kind += input != nullptr ? ToString(input->type) : "_";
  return kind;
}

}  // namespace

Error TuneKernels(Graph& graph, Method& method, const PassContext& context) {
  const Clock::time_point start = Clock::now();
  Bench bench;
  TunedForms& winners = context.tuned_forms;
  for (Node* node : Walk(*method.body)) {
    if (!IsPackable(*node) || !node->input(1)->constant || !node->dynamic_words.empty() ||
        !node->input(0)->type.is_static() || !node->output()->type.is_static() ||
        WorkOf(NodeCall(*node).call) > kMaxWork) {
      continue;
    }
    PREHEAT_TRY(context.progress.Check());
    const std::vector<GemmForm> forms = FormsOf(*node, context.cpu);
    const std::string kind = KindOf(*node);
    if (winners.count(kind) == 0 && Clock::now() - start < kLongestTuning)
      winners.emplace(kind, Fastest(graph, *node, forms, bench));
    if (const auto winner = winners.find(kind); winner != winners.end() && winner->second < forms.size()) {
      PackWeights(graph, *node, forms[winner->second]);
    }
  }
  return {};
}

}  // namespace preheat
