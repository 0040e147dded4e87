// The operators that ExecuTorch adds for language models, apart from attention and its caches.
#include <algorithm>
#include <bitset>
#include <cmath>

#include "kernels/portable/delta_rule.h"
#include "kernels/portable/matmul.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

// The arguments are (query, key, value, decay, beta, initial_state). There is one decay for each token, or one for each
// feature of each token's key.
void LowerGatedDeltaRule(OpCall& call) {
  Values operands;
  for (size_t i = 0; i < 6; ++i) operands.push_back(call.Tensor(i));
  if (operands[3]->type.rank == 3) operands[3] = Unsqueeze(call.b, operands[3], -1);
  const Values results = call.b.AddNode(kDeltaRule, operands, {}, {});
  call.Return(results[0]);
  call.Return(results[1]);
}

constexpr int64_t kWilliamsonOrder = 28;

// Whether an element of the Hadamard matrix of this order is negative. Order 28 uses Williamson's matrix, which is made
// of circulant blocks of order 7, and powers of two use Sylvester's.
bool IsNegativeInHadamard(int64_t order, int64_t row, int64_t column) {
  if (order != kWilliamsonOrder) return std::bitset<64>(row & column).count() % 2 != 0;
  constexpr const char* kFirstRows[4][4] = {{"+------", "--++++-", "-+-++-+", "-++--++"},
                                            {"++----+", "+------", "+--++--", "-+-++-+"},
                                            {"+-+--+-", "-++--++", "+------", "++----+"},
                                            {"+--++--", "+-+--+-", "--++++-", "+------"}};
  return kFirstRows[row / 7][column / 7][(column % 7 - row % 7 + 7) % 7] == '-';
}

// Returns the Hadamard matrix of this order. It is scaled to be orthonormal, except for order 28, which ExecuTorch's
// operator leaves unscaled.
Value* Hadamard(Builder& b, int64_t order, DType dtype) {
  const double magnitude = order == kWilliamsonOrder ? 1 : 1 / std::sqrt(static_cast<double>(order));
  std::vector<double> elements(order * order, magnitude);
  for (int64_t i = 0; i < order * order; ++i) {
    if (IsNegativeInHadamard(order, i / order, i % order)) elements[i] = -elements[i];
  }
  const int64_t sizes[] = {order, order};
  return Cast(b, b.graph().AddLiteral(TensorType::Of(DType::kF64, sizes), elements.data()), dtype);
}

// The transform's matrix is a Kronecker product of small ones. Each step multiplies along the outermost factor of the
// axis and leaves it innermost, so the last step restores the order.
void LowerHadamardTransform(OpCall& call) {
  constexpr int64_t kMaxFactor = 32;
  Builder& b = call.b;
  Value* x = TensorOfRank(call, 0, 1, kMaxRank);
  if (!b.ok()) return;
  const int64_t length = x->type.size(-1);
  const int64_t power = length % kWilliamsonOrder == 0 ? length / kWilliamsonOrder : length;
  if (!IsFloat(x->type.dtype) || (power & (power - 1)) != 0) {
    b.Fail(BadModel("a Hadamard transform needs floats, and a length of 2^n or 28 * 2^n, not {}", x->type));
    return;
  }
  const Dims sizes = ShapeOf(b, x);
  Dim rows = 1;
  for (size_t axis = 0; axis + 1 < sizes.size(); ++axis) rows = Compute(b, BinaryOp::kMultiply, rows, sizes[axis]);
  Value* y = Cast(b, x, OpMathType(x->type.dtype));
  for (int64_t rest = length; rest > 1;) {
    const int64_t factor = rest > power ? kWilliamsonOrder : std::min(rest, kMaxFactor);
    Value* columns = Transpose(b, Reshape(b, y, {rows, factor, length / factor}), 1, 2);
    y = b.Add(kMatMul, {columns, Hadamard(b, factor, y->type.dtype)}, MatMulAttributes{});
    rest /= factor;
  }
  call.Return(Cast(b, Reshape(b, y, sizes), x->type.dtype));
}

// The arguments are (image[C, H, W], tile_size), and the result is [tiles, C, tile_size, tile_size].
void LowerTileCrop(OpCall& call) {
  Builder& b = call.b;
  Value* image = TensorOfRank(call, 0, 3, 3);
  const int64_t size = call.Int(1);
  if (size < 1) b.Fail(BadModel("a tile cannot have size {}", size));
  const Dim channels = SizeOf(b, image, 0);
  const Dim down = Compute(b, BinaryOp::kFloorDivide, SizeOf(b, image, 1), size);
  const Dim across = Compute(b, BinaryOp::kFloorDivide, SizeOf(b, image, 2), size);
  Value* tiles = Permute(b, Reshape(b, image, {channels, down, size, across, size}), {1, 3, 0, 2, 4});
  call.Return(Reshape(b, tiles, {Compute(b, BinaryOp::kMultiply, down, across), channels, size, size}));
}

void LowerFallback(OpCall& call) { call.Return(call.Tensor(0)); }

constexpr Operator kOperators[] = {
    {"llama::channelwise_gated_delta_rule.out", LowerGatedDeltaRule},
    {"llama::fallback.out", LowerFallback},
    {"llama::fast_hadamard_transform.out", LowerHadamardTransform},
    {"llama::gated_delta_rule.out", LowerGatedDeltaRule},
    {"preprocess::tile_crop.out", LowerTileCrop},
};

}  // namespace

OperatorTable LanguageModelOperators() { return Selected<kOperators>(); }

}  // namespace preheat
