#include "kernels/portable/conv.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

// Rearranges a transposed convolution's weight from PyTorch's [C, O / groups, taps...] to the kernel's [O, taps..., C /
// groups].
Value* FiltersFirst(Builder& b, Value* weight, const Dim& groups) {
  if (groups.Is(1)) return MoveAxis(b, weight, 0, -1);
  Dims sizes = ShapeOf(b, weight);
  const Dim channels = Compute(b, BinaryOp::kFloorDivide, sizes[0], groups);
  const Dim filters = Compute(b, BinaryOp::kMultiply, sizes[1], groups);
  Dims grouped = sizes;
  grouped[0] = channels;
  grouped.insert(grouped.begin(), groups);
  sizes.erase(sizes.begin());
  sizes[0] = filters;
  sizes.push_back(channels);
  return Reshape(b, ChannelsLast(b, Reshape(b, weight, grouped)), sizes);
}

// The arguments are (input, weight, bias?, stride, padding, dilation, transposed, output_padding, groups).
void LowerConvolution(OpCall& call) {
  Builder& b = call.b;
  Value* x = TensorOfRank(call, 0, 3, kMaxSpatialRank + 2);
  Value* weight = TensorOfRank(call, 1, x->type.rank, x->type.rank);
  const Dim groups = call.GetDim(8);
  if (groups.known() && groups.estimate < 1) b.Fail(BadModel("there cannot be {} groups", groups.estimate));
  if (!b.ok()) return;

  const int spatial_rank = x->type.rank - 2;
  const bool transposed = call.Bool(6);
  const Dims stride = SpatialDims(call, 3, spatial_rank);
  const Dims padding = SpatialDims(call, 4, spatial_rank);
  const Dims dilation = SpatialDims(call, 5, spatial_rank);
  const Dims output_padding = transposed ? SpatialDims(call, 7, spatial_rank) : Dims();
  Dynamic<ConvAttributes> conv;
  conv.transposed = transposed ? 1 : 0;
  conv.Set(conv.groups, groups);
  for (int axis = 0; axis < spatial_rank; ++axis) {
    conv.Set(conv.window.stride[axis], stride[axis]);
    conv.Set(conv.window.dilation[axis], dilation[axis]);
    conv.Set(conv.window.pad_before[axis], padding[axis]);
    conv.Set(conv.window.pad_after[axis],
             transposed ? Compute(b, BinaryOp::kSubtract, padding[axis], output_padding[axis]) : padding[axis]);
  }
  weight = transposed ? FiltersFirst(b, weight, groups) : ChannelsLast(b, weight);
  const auto convolve = [&](Value* image, Value* filters, Value* bias) {
    return b.Add(kConv, {image, filters, bias}, conv);
  };
  call.Return(ChannelsFirst(b, MultiplyAddParts(b, ChannelsLast(b, x), weight, call.OptionalTensor(2), convolve)));
}

constexpr Operator kOperators[] = {
    {"aten::_convolution.out", LowerConvolution},
    {"aten::convolution.out", LowerConvolution},
};

}  // namespace

OperatorTable ConvolutionOperators() { return Selected<kOperators>(); }

}  // namespace preheat
