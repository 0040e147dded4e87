#include "prepare/graph/work.h"

#include <algorithm>

#include "kernels/portable/pool.h"
#include "kernels/portable/resize.h"
#include "prepare/graph/infer.h"
#include "runtime/limits.h"
#include "support/primitive.h"

namespace preheat {
namespace {

// The fixed cost of any call, so that a great many tiny calls reach the limit too.
constexpr int64_t kWorkOfEmptyCall = 64;
constexpr int64_t kLogarithm = 32;

// Returns the number of elements, with an empty axis counted as 1, since a kernel may still loop over the others.
int64_t Volume(const Tensor& tensor) {
  int64_t volume = 1;
  for (const int64_t size : tensor.shape()) volume *= std::max<int64_t>(size, 1);
  return volume;
}

int64_t WindowTaps(const Call& call) {
  const auto pool = call.attributes<PoolAttributes>();
  int64_t taps = 1;
  for (int axis = 0; axis + 2 < call.input(0).rank; ++axis) {
    const int64_t size = call.input(0).sizes[axis + 1];
    taps *= std::min(size, pool.adaptive != 0 ? size / std::max<int64_t>(pool.size[axis], 1) + 2 : pool.size[axis]);
  }
  return taps;
}

// Counts the multiplications of kernels that read an element many times. It tells kernels apart by name, so that a
// library with fewer kernels need not link them.
int64_t Multiplications(std::string_view kernel, const Call& call) {
  const Tensor& x = call.input(0);
  const auto for_each_result = [&](int64_t terms) { return SaturatingMultiply(call.output().ElementCount(), terms); };
  if (kernel == "matmul" || kernel == "distance") return for_each_result(x.size(-1));
  if (kernel == "conv" || kernel == "quantized_conv") {
    return for_each_result(Volume(call.input(1)) / std::max<int64_t>(call.input(1).size(0), 1));
  }
  if (kernel == "pool" || kernel == "quantized_pool") return for_each_result(WindowTaps(call));
  if (kernel == "attention") {
    return SaturatingMultiply(Volume(x) + Volume(call.output()), call.input(1).size(2));
  }
  if (kernel == "delta_rule") return SaturatingMultiply(Volume(x) + Volume(call.input(1)), call.input(2).size(-1));
  if (kernel == "resize" && call.attributes<ResizeAttributes>().antialias != 0) {
    return for_each_result(x.size(1) * x.size(2));
  }
  if (kernel == "sort" || kernel == "fourier") {
    return SaturatingMultiply(Volume(x) + Volume(call.output()), kLogarithm);
  }
  return 0;
}

int64_t WorkLimit(const WorkBudget& budget) {
  return std::min(SaturatingAdd(kFreeWork, SaturatingMultiply(budget.source_bytes, kWorkPerSourceByte)), kMaxBytes);
}

}  // namespace

int64_t WorkOf(const Call& call) {
  const Kernel& kernel = *call.kernel;
  if (kernel.view != nullptr || kernel.reads_only_shapes) return kWorkOfEmptyCall;
  const Scratch scratch = ScratchOf(call);
  int64_t work = SaturatingAdd(kWorkOfEmptyCall + scratch.shared_bytes, scratch.worker_bytes);
  for (const Span<const Tensor> side : {call.inputs, call.outputs}) {
    for (const Tensor& tensor : side) work = SaturatingAdd(work, Volume(tensor) * ElementBytes(tensor.dtype));
  }
  return SaturatingAdd(work, Multiplications(PrimitiveOf(kernel).name, call));
}

int64_t WorkToEvaluate(const Node& node) {
  int64_t work = WorkOf(NodeCall(node).call);
  for (const Value* input : node.inputs) {
    if (input != nullptr && input->producer != nullptr) work = SaturatingAdd(work, input->producer->work);
  }
  return work;
}

// Folding gets half of the limit. The rest is for packing, and for expressions that several weights share.
bool TryChargeFolding(WorkBudget& budget, const Node& node) {
  const int64_t folded = SaturatingAdd(budget.folded, WorkOf(NodeCall(node).call));
  if (folded > WorkLimit(budget) / 2) return false;
  budget.folded = folded;
  return true;
}

Error CheckWorkBudget(const WorkBudget& budget, int64_t work) {
  if (SaturatingAdd(budget.evaluated, work) <= WorkLimit(budget)) return {};
  return Unsupported("its constants need more work than the limit for files of {} bytes, which is {} operations",
                     budget.source_bytes, WorkLimit(budget));
}

}  // namespace preheat
