#include "prepare/targets/cpu/slice_quantized_rows.h"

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
  const auto rows_of = [&](Value* x) -> Value* {
    if (x->type.rank != value->type.rank || b.sizes.Of(x, slice.axis) != b.sizes.Of(value, slice.axis)) return nullptr;
    return Slice(b, x, slice.axis, slice.start, slice.stop, slice.step);
  };
  Values operands(product->inputs.begin(), product->inputs.begin() + static_cast<ptrdiff_t>(product->operand_count()));
  if (product->input(3) != nullptr && (operands[3] = rows_of(operands[3])) == nullptr) return nullptr;
  if (dynamic == nullptr)
    return (operands[0] = rows_of(operands[0])) != nullptr ? b.AddLike(*product, operands)[0] : nullptr;

  const Node* rounding = Producer(operands[0], kQuantizeDynamically);
  if (rounding == nullptr || operands[4] != rounding->output(1) || rounding->input(0)->type.rank != value->type.rank ||
      rounding->attributes<ChooseQuantizationAttributes>().first_axis <= slice.axis) {
    return nullptr;
  }
  const Values rounded =
      b.AddLike(*rounding, {Slice(b, rounding->input(0), slice.axis, slice.start, slice.stop, slice.step)});
  operands[0] = rounded[0];
  operands[4] = rounded[1];
  return b.AddLike(*product, operands)[0];
}

}  // namespace

Value* SliceQuantizedRows(Rewriter& b, Node& node) {
  if (!node.Is(kSlice) || !node.dynamic_words.empty()) return nullptr;
  const auto slice = node.attributes<SliceAttributes>();
  return slice.axis == node.output()->type.rank - 2 ? SlicedProduct(b, node.input(0), slice, 2) : nullptr;
}

}  // namespace preheat
