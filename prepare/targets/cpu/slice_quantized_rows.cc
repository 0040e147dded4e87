#include "prepare/targets/cpu/slice_quantized_rows.h"

#include "kernels/common/operands.h"
#include "kernels/cpu/elementwise/quantize_dynamically.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/views.h"
#include "prepare/graph/ops.h"

namespace preheat {
namespace {

// Builds the slice of `value` from sliced operands, or gives null.
Value* SlicedProduct(Rewriter& b, Value* value, const SliceAttributes& slice, int casts_left) {
  if (const Node* cast = casts_left > 0 ? ExclusiveProducer(value, kCast) : nullptr) {
    Value* inner = SlicedProduct(b, cast->input(0), slice, casts_left - 1);
    return inner != nullptr ? b.AddLike(*cast, {inner})[0] : nullptr;
  }
  const Node* dynamic = ExclusiveProducer(value, kDynamicMatMul);
  const Node* product = dynamic != nullptr ? dynamic : ExclusiveProducer(value, kWeightOnlyMatMul);
  if (product == nullptr) return nullptr;
  const Node* rounding = dynamic != nullptr ? Producer(product->input(0), kQuantizeDynamically) : nullptr;
  if (dynamic != nullptr && (rounding == nullptr || product->input(gemm_input::kRowScales) != rounding->output(1) ||
                             rounding->attributes<ChooseQuantizationAttributes>().first_axis <= slice.axis)) {
    return nullptr;
  }
  Value* x = (rounding != nullptr ? rounding : product)->input(0);
  Value* residual = product->input(gemm_input::kResidual);
  // The last row of a residual is right even if that is broadcast.
  const bool is_last = slice.start == -1 && slice.stop >= value->type.sizes[slice.axis];
  const auto has_the_rows = [&](Value* operand) {
    return operand->type.rank == value->type.rank &&
           (is_last || b.sizes.Of(operand, slice.axis) == b.sizes.Of(x, slice.axis));
  };
  if (!has_the_rows(x) || (residual != nullptr && !has_the_rows(residual))) return nullptr;

  const auto rows_of = [&](Value* whole) { return Slice(b, whole, slice.axis, slice.start, slice.stop, slice.step); };
  Values operands(product->inputs.begin(), product->inputs.begin() + static_cast<ptrdiff_t>(product->operand_count()));
  operands[0] = rows_of(x);
  if (residual != nullptr) operands[gemm_input::kResidual] = rows_of(residual);
  if (rounding != nullptr) {
    const Values rounded = b.AddLike(*rounding, {operands[0]});
    operands[0] = rounded[0];
    operands[gemm_input::kRowScales] = rounded[1];
  }
  return b.AddLike(*product, operands)[0];
}

}  // namespace

Value* SliceQuantizedRows(Rewriter& b, Node& node) {
  if (!node.Is(kSlice) || !node.dynamic_words.empty()) return nullptr;
  const auto slice = node.attributes<SliceAttributes>();
  return slice.axis == node.output()->type.rank - 2 ? SlicedProduct(b, node.input(0), slice, 2) : nullptr;
}

}  // namespace preheat
