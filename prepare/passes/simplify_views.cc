#include "prepare/passes/simplify_views.h"

#include <algorithm>

#include "kernels/common/operands.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/views.h"
#include "prepare/passes/identities.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

bool InfersASize(const Dims& dims) {
  return std::any_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.Is(-1); });
}

// permute(permute(x)) -> permute(x)
Value* MergePermutes(Rewriter& b, Node& node) {
  const Node* first = node.Is(kPermute) ? Producer(node.input(0), kPermute) : nullptr;
  if (first == nullptr) return nullptr;
  const Axes inner = AxesOf(*first);
  Axes axes = AxesOf(node);
  for (int64_t& axis : axes) axis = inner[axis];
  return Permute(b, first->input(0), axes);
}

// reshape(reshape(x)) -> reshape(x), for any views that only reshape.
Value* MergeReshapes(Rewriter& b, Node& node) {
  Value* between = node.kernel->view != nullptr ? node.input(0) : nullptr;
  if (between == nullptr || between->constant || between->producer == nullptr || !OnlyReshapes(b.sizes, node) ||
      !OnlyReshapes(b.sizes, *between->producer)) {
    return nullptr;
  }
  Value* x = between->producer->input(0);
  if (b.sizes.Of(x) == b.sizes.Of(node.output())) return x;
  const std::optional<Dims> dims = ReshapeSizes(b.sizes, node);
  // The first reshape checks the number of elements, and one with a -1 would not.
  if (!dims || (InfersASize(*dims) && Product(b.sizes.Of(x)) != Product(b.sizes.Of(between)))) return nullptr;
  return Reshape(b, x, *dims);
}

// Turns an unsqueeze, a select from an axis of size 1, or a reshape with a -1 into a reshape with explicit sizes, where
// those are known, so that equal views look alike. A permute stays, since later passes read a layout from it.
Value* CanonicalizeAsReshape(Rewriter& b, Node& node) {
  if (node.kernel->view == nullptr || node.Is(kPermute)) return nullptr;
  const std::optional<Dims> dims = ReshapeSizes(b.sizes, node);
  if (!dims || InfersASize(*dims)) return nullptr;
  const Dynamic<ReshapeAttributes> reshape(node);
  return !node.Is(kReshape) || InfersASize(reshape.Get(reshape.sizes)) ? Reshape(b, node.input(0), *dims) : nullptr;
}

// op(broadcast(x), y) -> op(x, y), where y gives the result its shape anyway.
Value* DropBroadcast(Rewriter& b, Node& node) {
  if (!node.kernel->elementwise) return nullptr;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Node* broadcast = Producer(node.input(i), kBroadcast);
    if (broadcast == nullptr) continue;
    Values operands = node.inputs;
    operands[i] = broadcast->input(0);
    std::vector<Sizes> shapes;
    for (Value* operand : operands) shapes.push_back(b.sizes.Of(operand));
    if (BroadcastSizes(shapes) == b.sizes.Of(node.output())) return b.AddLike(node, operands)[0];
  }
  return nullptr;
}

// matmul(x, broadcast(matrix)) -> matmul(x, matrix), and likewise on the left. PyTorch repeats a linear layer's weights
// for an input that it cannot flatten, and they would then be packed in every call.
Value* ShareMatrix(Rewriter& b, Node& node) {
  if (!node.Is(kMatMul)) return nullptr;
  for (const size_t i : {0, 1}) {
    const Node* broadcast = Producer(node.input(i), kBroadcast);
    if (broadcast == nullptr || broadcast->input(0)->type.rank != 2) continue;
    const Sizes& matrix = b.sizes.Of(broadcast->input(0));
    const Sizes& other = b.sizes.Of(node.input(1 - i));
    const Sizes& result = b.sizes.Of(node.output());
    if (std::equal(matrix.begin(), matrix.end(), b.sizes.Of(node.input(i)).end() - 2) &&
        std::equal(other.begin(), other.end() - 2, result.begin(), result.end() - 2)) {
      Values operands = node.inputs;
      operands[i] = broadcast->input(0);
      return b.AddLike(node, operands)[0];
    }
  }
  return nullptr;
}

// op(broadcast(x), scalars...) -> broadcast(op(x, scalars...))
Value* ComputeBeforeBroadcast(Rewriter& b, Node& node) {
  const auto is_tensor = [](const Value* operand) { return operand->type.rank > 0; };
  if (!node.kernel->elementwise || std::count_if(node.inputs.begin(), node.inputs.end(), is_tensor) != 1)
    return nullptr;
  Values operands = node.inputs;
  Value*& tensor = *std::find_if(operands.begin(), operands.end(), is_tensor);
  const Node* broadcast = Producer(tensor, kBroadcast);
  // Elements that an empty result leaves out must not be computed: an integer division could fail on them.
  if (broadcast == nullptr || (node.Is(kBinary) && IsInteger(node.output()->type.dtype))) return nullptr;
  tensor = broadcast->input(0);
  return b.AddLike(*broadcast, b.AddLike(node, operands))[0];
}

// Whether `value` ends a chain of this many matmuls, in which nothing else reads a result.
bool EndsMatMulChain(const Value* value, int length) {  // NOLINT(misc-no-recursion)
  const Node* matmul = ExclusiveProducer(value, kMatMul);
  return matmul != nullptr && (length == 1 || EndsMatMulChain(matmul->input(0), length - 1) ||
                               EndsMatMulChain(matmul->input(gemm_input::kWeight), length - 1));
}

// reshape(matmul(x, y)) -> matmul(reshape(x), y) if the columns stay, or matmul(reshape(x), reshape(y)) if only the
// batch is split. Exporters flatten before a product and restore the shape after it, so the reshapes then cancel.
Value* ReshapeBeforeMatMul(Rewriter& b, Node& node) {
  const Node* matmul = node.kernel->view != nullptr ? ExclusiveProducer(node.input(0), kMatMul) : nullptr;
  if (matmul == nullptr || matmul->input(gemm_input::kResidual) != nullptr) return nullptr;
  // Each reshape would rebuild all of a long chain, which takes quadratic time.
  constexpr int kLongChain = 16;
  if (EndsMatMulChain(matmul->output(), kLongChain)) return nullptr;
  const std::optional<Dims> dims = ReshapeSizes(b.sizes, node);
  const Sizes& before = b.sizes.Of(matmul->output());
  const Sizes& after = b.sizes.Of(node.output());
  if (!dims || after.size() < 2 || after.back() != before.back()) return nullptr;

  Value* x = matmul->input(0);
  Value* y = matmul->input(gemm_input::kWeight);
  const size_t kept = y->type.rank == 2 ? 1 : 2;
  const Dims leading(dims->begin(), dims->end() - static_cast<std::ptrdiff_t>(kept));
  const Size k = b.sizes.Of(y, -2);
  if (InfersASize(leading) && (!k.known() || k.Is(0))) return nullptr;
  const auto reshaped = [&](Value* operand, const Dims& matrix) {
    Dims sizes = leading;
    sizes.insert(sizes.end(), matrix.begin(), matrix.end());
    return Reshape(b, operand, sizes);
  };
  if (kept == 1) return b.AddLike(*matmul, {reshaped(x, {SizeOf(b, y, 0)}), y, matmul->input(gemm_input::kBias)})[0];

  const Sizes& left = b.sizes.Of(x);
  const Sizes& right = b.sizes.Of(y);
  if (after.size() <= before.size() || after.end()[-2] != before.end()[-2] ||
      !std::equal(left.begin(), left.end() - 2, right.begin(), right.end() - 2)) {
    return nullptr;
  }
  Values operands = {x, y, matmul->input(gemm_input::kBias)};
  for (int i = 0; i < 2; ++i)
    operands[i] = reshaped(operands[i], {SizeOf(b, operands[i], -2), SizeOf(b, operands[i], -1)});
  return b.AddLike(*matmul, operands)[0];
}

}  // namespace

Rules ViewRules() {
  return {ForwardSize,   ResolveBindings,        DropIdentity,        MergePermutes,
          MergeReshapes, CanonicalizeAsReshape,  ReshapeBeforeMatMul, DropBroadcast,
          ShareMatrix,   ComputeBeforeBroadcast, MergeCasts,          MergeClamps,
          MergeConcats};
}

Error SimplifyViews(Graph& graph, Method& method) { return ApplyRules(graph, method, ViewRules()); }

}  // namespace preheat
