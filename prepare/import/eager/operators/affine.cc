// torchao's operators, which quantize a tensor in blocks that each have a scale and a zero point, and those of
// quantized_decomposed that are special cases of them.
#include "kernels/portable/copy.h"
#include "kernels/portable/views.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/quantization.h"

namespace preheat::eager {
namespace {

// A tensor with its axes split, so that each either counts blocks or runs within one.
struct Blocks {
  Blocks(CompositeCall& call, size_t block_size_argument) {
    Builder& b = call.b;
    shape = ShapeOf(b, call.Tensor(0));
    const Dims block = call.GetDims(block_size_argument);
    if (block.size() != shape.size()) call.Fail(BadModel("the blocks do not have the rank of the tensor"));
    Dims split;
    for (size_t axis = 0; axis < shape.size() && b.ok(); ++axis) {
      const Dim& size = shape[axis];
      const bool is_whole =
          !block[axis].known() || (size.known() && size.estimate != 1 && block[axis].Is(size.estimate));
      if (!is_whole && block[axis].estimate < 1) call.Fail(BadModel("a block cannot be empty"));
      counts.push_back(is_whole ? 1 : block[axis].Is(1) ? size : Compute(b, BinaryOp::kFloorDivide, size, block[axis]));
      if (!is_whole) {
        split.push_back(counts.back());
        parameter_shape.push_back(counts.back());
      }
      if (is_whole || !block[axis].Is(1)) {
        inner_axes.push_back(static_cast<int64_t>(split.size()));
        split.push_back(is_whole ? size : block[axis]);
        parameter_shape.emplace_back(1);
      }
    }
    is_split = split.size() != shape.size();
    x = is_split ? Reshape(b, call.Tensor(0), split) : call.Tensor(0);
  }

  Value* Joined(Builder& b, Value* y) const { return is_split ? Reshape(b, y, shape) : y; }

  // Returns the scale and zero point of arguments 2 and 3, in shapes that broadcast to x.
  Affine AffineOf(CompositeCall& call) const {
    Affine affine{call.Tensor(2), call.OptionalTensor(3)};
    if (affine.zero_point != nullptr && affine.zero_point->type.ElementCount() == 0) affine.zero_point = nullptr;
    for (Value** parameter : {&affine.scale, &affine.zero_point}) {
      if (*parameter == nullptr) continue;
      Value* chosen = ChosenBefore(*parameter);
      *parameter = chosen != nullptr ? chosen : Reshape(call.b, *parameter, parameter_shape);
    }
    return affine;
  }

  // Returns the result of choose_quantization that a parameter is a cast or a reshape of, if it is for these blocks.
  // The passes look for that pattern. A half scale so regains the bits that its cast dropped.
  Value* ChosenBefore(Value* parameter) const {
    for (const Kernel* kernel : {&kCast, &kReshape}) {
      if (const Node* node = Producer(parameter, *kernel)) parameter = node->input(0);
    }
    const Node* choose = Producer(parameter, kChooseQuantization);
    const bool fits = choose != nullptr && SameShape(choose->input(0)->type.shape(), x->type.shape()) &&
                      choose->attributes<ChooseQuantizationAttributes>().first_axis == FirstInnerAxis();
    return fits ? parameter : nullptr;
  }

  // Returns the axis from which on all axes run within a block, or -1 if there is no such axis.
  int64_t FirstInnerAxis() const {
    const int64_t first = x->type.rank - static_cast<int64_t>(inner_axes.size());
    return !inner_axes.empty() && inner_axes[0] == first ? first : -1;
  }

  Value* x;
  Dims shape;            // The shape before the split.
  Dims counts;           // The number of blocks along each axis of that.
  Dims parameter_shape;  // The shape of x, with 1 for its inner axes.
  Axes inner_axes;
  bool is_split;
};

// Reads a dtype and the optional ends of the range that follow it.
QuantizeAttributes RangeAt(CompositeCall& call, size_t i) {
  DType dtype = call.ScalarType(i);
  if (!IsInteger(dtype) || ElementBytes(dtype) > 4) {
    call.Fail(Unsupported("quantizing to {} is not supported", dtype));
    dtype = DType::kI8;
  }
  return {dtype, call.IsNone(i + 1) ? QuantizedMin(dtype) : call.Int(i + 1),
          call.IsNone(i + 2) ? QuantizedMax(dtype) : call.Int(i + 2), 0};
}

Datum LowerQuantizeAffine(CompositeCall& call) {
  const Blocks blocks(call, 1);
  const Affine affine = blocks.AffineOf(call);
  return Datum::Tensor(blocks.Joined(call.b, Quantize(call.b, blocks.x, affine, RangeAt(call, 4))));
}

Datum LowerDequantizeAffine(CompositeCall& call) {
  const Blocks blocks(call, 1);
  const Affine affine = blocks.AffineOf(call);
  return Datum::Tensor(blocks.Joined(call.b, Dequantize(call.b, blocks.x, affine, call.ScalarType(7))));
}

Datum LowerChooseAffine(CompositeCall& call) {
  Builder& b = call.b;
  const Blocks blocks(call, 2);
  const QuantizeAttributes range = RangeAt(call, 3);
  const DType dtype = blocks.x->type.dtype;
  const double smallest_normal = dtype == DType::kF16 ? 0x1p-14 : 0x1p-126;
  const double least = call.IsNone(6) ? smallest_normal : call.Double(6);
  const bool is_asymmetric = call.String(1) == "ASYMMETRIC";
  Values chosen;
  if (is_asymmetric && blocks.FirstInnerAxis() >= 0) {
    chosen = b.AddAll(kChooseQuantization, {blocks.x},
                      ChooseQuantizationAttributes{blocks.FirstInnerAxis(), range.min, range.max, least, 0});
  } else {
    const Datum both = call.Evaluate("chosen_affine(x, axes, mapping_type, range[0], range[1], least)",
                                     {{"x", Datum::Tensor(blocks.x)},
                                      {"axes", call.Integers({blocks.inner_axes.begin(), blocks.inner_axes.end()})},
                                      {"range", call.Integers({range.min, range.max})},
                                      {"least", Datum::Number(b.Real(least, DType::kF64))}});
    chosen = {call.TensorIn(call.Item(both, 0)), call.TensorIn(call.Item(both, 1))};
  }
  Dims sizes = blocks.counts;
  if (!call.Bool(9)) {
    sizes = blocks.parameter_shape;
    for (size_t i = blocks.inner_axes.size(); i-- > 0;) sizes.erase(sizes.begin() + blocks.inner_axes[i]);
  }
  const auto result = [&](size_t i, DType otherwise) {
    return Datum::Tensor(
        Cast(b, Reshape(b, chosen[i], sizes), call.IsNone(7 + i) ? otherwise : call.ScalarType(7 + i)));
  };
  return Datum::List({result(0, dtype), result(1, is_asymmetric ? DType::kI32 : dtype)});
}

constexpr Definition kDefinitions[] = {
    {"torchao::quantize_affine(input, block_size, scale, zero_point, output_dtype, quant_min=None, quant_max=None)",
     LowerQuantizeAffine},
    {"torchao::dequantize_affine(input, block_size, scale, zero_point, input_dtype, quant_min=None, quant_max=None, "
     "output_dtype=float32)",
     LowerDequantizeAffine},
    {"torchao::choose_qparams_affine(input, mapping_type, block_size, target_dtype, quant_min=None, quant_max=None, "
     "eps=None, scale_dtype=None, zero_point_dtype=None, keepdim=False) -> 2",
     LowerChooseAffine},
    {"own::chosen_affine(x, axes, mapping, least, most, eps)",
     "low = clamp_max(amin(x, axes), 0); high = clamp_min(amax(x, axes), 0);"
     "scale = clamp_min(mapping == 'ASYMMETRIC' ? (high - low) / (most - least) :"
     "  mapping == 'SYMMETRIC' ? maximum(neg(low), high) / ((most - least) / 2) :"
     "  mapping == 'SYMMETRIC_NO_CLIPPING_ERR' ? maximum(low / least, high / most) :"
     "  refuse('there is no such mapping'), eps);"
     "[scale, mapping == 'ASYMMETRIC' ? clamp(least - round(low / scale), least, most) :"
     "  trunc(full_like(scale, (most + least + 1) / 2))]"},

    {"own::groups_of(x, group_size)",
     "repeated(1, rank(x) - 1) + [group_size > size(x, -1) ? size(x, -1) : group_size]"},
    {"quantized_decomposed::quantize_per_channel_group(input, scales, zero_points, quant_min, quant_max, dtype, "
     "group_size=128)",
     "torchao::quantize_affine(input, groups_of(input, group_size), scales, zero_points, dtype, quant_min, quant_max)"},
    {"quantized_decomposed::dequantize_per_channel_group(input, scales, zero_points, quant_min, quant_max, dtype, "
     "group_size=128, output_dtype=float32)",
     "torchao::dequantize_affine(input, groups_of(input, group_size), scales, zero_points, dtype, None, None,"
     "  output_dtype)"},
    {"quantized_decomposed::choose_qparams_symmetric.tensor(input, quant_min, quant_max, eps, dtype) -> 2",
     "r = chosen_affine(input, [], 'SYMMETRIC', quant_min, quant_max, eps);"
     "[to(reshape(r[0], [1]), float64), full([1], dtype == uint8 ? 128 : 0, int64)]"},
    {"quantized_decomposed::choose_qparams_per_token(input, dtype) -> 2",
     "scales = clamp_min(opmath(amax(abs(input), [-1], True)), 1e-5) / 127; [scales, zeros_like(scales)]"},
};

}  // namespace

Definitions AffineDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
