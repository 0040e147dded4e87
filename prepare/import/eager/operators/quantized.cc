// The operators that know about quantization. Each is spelled as its float operator between dequantize and quantize,
// which the passes turn into integer kernels. Any other operator gets that treatment from operators.cc.
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/eager/operators/quantized_tensor.h"
#include "prepare/import/operators/movement.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/quantization.h"

namespace preheat::eager {
namespace {

QuantizedType TypeAt(CompositeCall& call, size_t i) {
  const int64_t number = call.Int(i);
  for (const QuantizedType type : {QuantizedType::kQInt8, QuantizedType::kQUInt8, QuantizedType::kQInt32}) {
    if (number == static_cast<int64_t>(type)) return type;
  }
  call.Fail(Unsupported("quantizing to scalar type {} is not supported", number));
  return QuantizedType::kQInt8;
}

Datum LowerQuantizePerTensor(CompositeCall& call) {
  const auto scalar = [&](size_t i) { return Reshape(call.b, Operand::Of(call, i).value, {}); };
  Value* scale = Convert(call.b, scalar(1), DType::kF64);
  return Quantized(call.b, call.Tensor(0), {TypeAt(call, 3), scale, scalar(2)});
}

Datum LowerQuantizePerChannel(CompositeCall& call) {
  Value* x = call.Tensor(0);
  return Quantized(call.b, x, {TypeAt(call, 4), call.Tensor(1), call.Tensor(2), call.Axis(3, x)});
}

Datum LowerDequantize(CompositeCall& call) {
  return call[0].quantization ? Datum::Tensor(RealsOf(call.b, call[0])) : call.Evaluate("to(self, float32)");
}

Datum LowerIntegers(CompositeCall& call) {
  Builder& b = call.b;
  Value* x = call.Tensor(0);
  if (AsInPyTorch(b, call[0]).type != QuantizedType::kQUInt8 || x->type.dtype == DType::kU8) return Datum::Tensor(x);
  return Datum::Tensor(
      Cast(b, Binary(b, BinaryOp::kAdd, Cast(b, x, DType::kI16), b.Integer(128, DType::kI16)), DType::kU8));
}

// Returns a quantized tensor's [scale, zero point, axis].
Datum LowerParameters(CompositeCall& call) {
  const Quantization parameters = AsInPyTorch(call.b, call[0]);
  return Datum::List(
      {Datum::Tensor(parameters.scale), Datum::Tensor(parameters.zero_point), call.Integer(parameters.axis)});
}

// Rounds to 8 bits over the range of the whole tensor. The argument reduce_range is ignored, as it is by PyTorch on
// phones.
Datum LowerRounded(CompositeCall& call) {
  Builder& b = call.b;
  const Affine chosen = ChoosePerToken(b, call.Tensor(0), 0);
  const QuantizeAttributes range{DType::kI8, QuantizedMin(DType::kI8), QuantizedMax(DType::kI8), 0};
  return Datum::Tensor(Dequantize(b, Quantize(b, call.Tensor(0), chosen, range), chosen, DType::kF32));
}

// Dequantizes only the rows that are asked for.
Datum LowerRows(CompositeCall& call) {
  Builder& b = call.b;
  Datum rows = call.Evaluate("quantized::embedding_bag_unpack(weight)");
  if (!rows.quantization || rows.quantization->axis != 0)
    return call.Fail(BadModel("a table must be quantized by rows"));
  Value* indices = Flatten(b, call.Tensor(1));
  for (Value** table : {&rows.value, &rows.quantization->scale, &rows.quantization->zero_point}) {
    if ((*table)->type.rank > 0) *table = Take(b, *table, 0, indices);
  }
  return Datum::Tensor(RealsOf(b, rows));
}

#define PREHEAT_RESULT "output_scale, output_zero_point"

constexpr Definition kDefinitions[] = {
    {"quantize_per_tensor quantize_per_tensor.tensor_qparams(self, scale, zero_point, dtype)", LowerQuantizePerTensor},
    {"quantize_per_channel(self, scales, zero_points, axis, dtype)", LowerQuantizePerChannel},
    {"dequantize.self dequantize.tensor(self)", LowerDequantize},
    {"dequantize.tensors dequantize.list(tensors)", "map(tensors, 'dequantize(x)')"},
    {"int_repr(self)", LowerIntegers},
    {"own::parameters(self)", LowerParameters},
    {"q_scale(self)", "number(parameters(self)[0])"},
    {"q_zero_point(self)", "number(parameters(self)[1])"},
    {"q_per_channel_scales(self)", "parameters(self)[0]"},
    {"q_per_channel_zero_points(self)", "parameters(self)[1]"},
    {"q_per_channel_axis(self)", "parameters(self)[2]"},
    {"_make_per_tensor_quantized_tensor(self, scale, zero_point)",
     "quantize_per_tensor((to(self, float32) - zero_point) * scale, scale, zero_point,"
     "  dtype(self) == uint8 ? quint8 : dtype(self) == int8 ? qint8 : qint32)"},
    {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine.tensor_qparams(self, scale, zero_point, "
     "quant_min, quant_max)",
     "(clamp(round(self * (1 / scale)) + zero_point, quant_min, quant_max) - zero_point) * scale"},
    {"fake_quantize_per_channel_affine(self, scale, zero_point, axis, quant_min, quant_max)",
     "x = fake_quantize_per_tensor_affine(movedim.int(self, axis, -1), scale, zero_point, quant_min, quant_max);"
     "movedim.int(x, -1, axis)"},

    // Quantizes y to the type of `like`.
    {"own::as(y, like, scale, zero_point)", "quantize_per_tensor(y, scale, zero_point, dtype(like))"},
    {"own::rounded(x)", LowerRounded},

    {"own::packed_linear(x, packed)", "s = quantized::linear_unpack(packed); linear(x, dequantize(s[0]), s[1])"},
    {"quantized::linear(X, W_prepack, Y_scale_i, Y_zero_point_i)",
     "as(packed_linear(dequantize(X), W_prepack), X, Y_scale_i, Y_zero_point_i)"},
    {"quantized::linear_relu(X, W_prepack, Y_scale_i, Y_zero_point_i)",
     "as(relu(packed_linear(dequantize(X), W_prepack)), X, Y_scale_i, Y_zero_point_i)"},
    {"quantized::linear_dynamic(X, W_prepack, reduce_range=False)", "packed_linear(rounded(X), W_prepack)"},
    {"quantized::linear_relu_dynamic(X, W_prepack, reduce_range=False)", "relu(packed_linear(rounded(X), W_prepack))"},
    {"quantized::matmul(qa, qb, scale, zero_point)",
     "as(matmul(dequantize(qa), dequantize(qb)), qa, scale, zero_point)"},

    // PyTorch packs a 1-D convolution as a 2-D one.
    {"own::packed_conv(x, packed)",
     "s = conv_state(packed); w = dequantize(s[0]); flat = rank(x) == 3;"
     "y = convolve(flat ? unsqueeze(x, 2) : x, rank(w) == 3 ? unsqueeze(w, 2) : w, s[1], s[2], s[3], s[4], s[7], s[5], "
     "s[6]);"
     "flat ? reshape(y, [size(y, 0), size(y, 1), size(y, 3)]) : y"},
    {"quantized::conv1d quantized::conv2d.new quantized::conv3d.new quantized::conv_transpose1d "
     "quantized::conv_transpose2d quantized::conv_transpose3d(qx, packed_weight, " PREHEAT_RESULT ")",
     "as(packed_conv(dequantize(qx), packed_weight), qx, " PREHEAT_RESULT ")"},
    {"quantized::conv1d_relu quantized::conv2d_relu.new quantized::conv3d_relu.new(qx, packed_weight, " PREHEAT_RESULT
     ")",
     "as(relu(packed_conv(dequantize(qx), packed_weight)), qx, " PREHEAT_RESULT ")"},
    {"quantized::conv2d quantized::conv3d(qx, weight, stride, padding, dilation, groups, " PREHEAT_RESULT ")",
     "quantized::conv2d.new(qx, weight, " PREHEAT_RESULT ")"},
    {"quantized::conv2d_relu quantized::conv3d_relu(qx, weight, stride, padding, dilation, groups, " PREHEAT_RESULT ")",
     "quantized::conv2d_relu.new(qx, weight, " PREHEAT_RESULT ")"},
    {"quantized::conv1d_dynamic quantized::conv2d_dynamic quantized::conv3d_dynamic(qx, packed_weight, "
     "reduce_range=False)",
     "rounded(packed_conv(rounded(qx), packed_weight))"},

    {"quantized::add(qa, qb, scale, zero_point)", "as(dequantize(qa) + dequantize(qb), qa, scale, zero_point)"},
    {"quantized::add_relu(qa, qb, scale, zero_point)",
     "as(relu(dequantize(qa) + dequantize(qb)), qa, scale, zero_point)"},
    {"quantized::mul(qa, qb, scale, zero_point)", "as(dequantize(qa) * dequantize(qb), qa, scale, zero_point)"},
    {"quantized::mul_relu(qa, qb, scale, zero_point)",
     "as(relu(dequantize(qa) * dequantize(qb)), qa, scale, zero_point)"},
    // Adding a scalar shifts the zero point, and widens the range if the zero point would fall outside it.
    {"quantized::add_scalar quantized::add.Scalar quantized::add_scalar.Tensor(qa, b)",
     "s = q_scale(qa); least = dtype(qa) == quint8 ? 0 : -128; most = least + 255;"
     "steps = number(to(round(scalar_tensor(number(b) / s, float64)), int64)); z = q_zero_point(qa) - steps;"
     "y = dequantize(qa) + steps * s;"
     "z < least ? as(y, qa, (most - z) / 255 * s, least) : z > most ? as(y, qa, (z - least) / 255 * s, most) : as(y, "
     "qa, s, z)"},
    {"quantized::add_scalar_relu quantized::add_relu.Scalar quantized::add_scalar_relu.Tensor(qa, b)",
     "relu(quantized::add_scalar(qa, b))"},
    // Multiplying by a scalar changes only the scale, and mirrors the integers if the scalar is negative.
    {"quantized::mul_scalar quantized::mul.Scalar quantized::mul_scalar.Tensor(qa, b)",
     "c = number(b); y = dequantize(qa) * c; s = q_scale(qa) * c; z = q_zero_point(qa);"
     "c > 0 ? as(y, qa, s, z) : c < 0 ? as(y, qa, 0 - s, (dtype(qa) == quint8 ? 255 : -1) - z) : as(y, qa, 1.0, 0)"},
    {"quantized::mul_scalar_relu quantized::mul_relu.Scalar quantized::mul_scalar_relu.Tensor(qa, b)",
     "relu(quantized::mul_scalar(qa, b))"},
    {"quantized::cat(qx, dim, scale, zero_point)",
     "as(cat(dequantize.list(qx), dim), qx[0], scale == None ? q_scale(qx[0]) : scale,"
     "  zero_point == None ? q_zero_point(qx[0]) : zero_point)"},
    {"quantized::cat_relu(qx, dim, scale, zero_point)", "relu(quantized::cat(qx, dim, scale, zero_point))"},

    {"quantized::relu6(qx, inplace=False)", "relu6(qx)"},
    {"quantized::clamp(qx, min=None, max=None)", "clamp(qx, min, max)"},
    {"quantized::threshold(qx, threshold, value)", "threshold(qx, threshold, value)"},
    {"quantized::hardswish(input, " PREHEAT_RESULT ")", "as(hardswish(dequantize(input)), input, " PREHEAT_RESULT ")"},
    {"quantized::sigmoid(qx, " PREHEAT_RESULT ")", "as(sigmoid(dequantize(qx)), qx, " PREHEAT_RESULT ")"},
    {"quantized::elu(self, " PREHEAT_RESULT ", alpha=1, scale=1, input_scale=1)",
     "as(elu(dequantize(self), alpha, scale, input_scale), self, " PREHEAT_RESULT ")"},
    {"quantized::celu(self, " PREHEAT_RESULT ", alpha=1)",
     "as(celu(dequantize(self), alpha), self, " PREHEAT_RESULT ")"},
    {"quantized::leaky_relu(qx, negative_slope, inplace, " PREHEAT_RESULT ")",
     "as(leaky_relu(dequantize(qx), negative_slope), qx, " PREHEAT_RESULT ")"},
    {"quantized::prelu(qx, weight, " PREHEAT_RESULT ")",
     "as(prelu(dequantize(qx), dequantize(weight)), qx, " PREHEAT_RESULT ")"},
    {"quantized::softmax(qx, dim, " PREHEAT_RESULT ")", "as(softmax(dequantize(qx), dim), qx, " PREHEAT_RESULT ")"},
    {"quantized::dropout(self, " PREHEAT_RESULT ", p=0.5, training=False)",
     "as(dropout(dequantize(self), p, training), self, " PREHEAT_RESULT ")"},
    {"quantized::max_pool1d(qx, kernel_size, stride, padding, dilation, ceil_mode)",
     "max_pool1d(qx, kernel_size, stride, padding, dilation, ceil_mode)"},
    {"quantized::max_pool2d quantized_max_pool2d(qx, kernel_size, stride=[], padding=[0], dilation=[1], "
     "ceil_mode=False)",
     "max_pool2d(qx, kernel_size, stride, padding, dilation, ceil_mode)"},

    {"quantized::batch_norm quantized::batch_norm1d quantized::batch_norm2d quantized::batch_norm3d "
     "quantized_batch_norm(qx, weight, bias, mean, var, eps, " PREHEAT_RESULT ")",
     "as(batch_norm(dequantize(qx), weight, bias, mean, var, False, 0.0, eps, False), qx, " PREHEAT_RESULT ")"},
    {"quantized::batch_norm_relu quantized::batch_norm1d_relu quantized::batch_norm2d_relu "
     "quantized::batch_norm3d_relu(qx, weight, bias, mean, var, eps, " PREHEAT_RESULT ")",
     "relu(quantized::batch_norm(qx, weight, bias, mean, var, eps, " PREHEAT_RESULT "))"},
    {"quantized::layer_norm(input, normalized_shape, weight, bias, eps, " PREHEAT_RESULT ")",
     "as(layer_norm(dequantize(input), normalized_shape, weight, bias, eps), input, " PREHEAT_RESULT ")"},
    {"quantized::group_norm(input, num_groups, weight, bias, eps, " PREHEAT_RESULT ")",
     "as(group_norm(dequantize(input), num_groups, weight, bias, eps), input, " PREHEAT_RESULT ")"},
    {"quantized::instance_norm(input, weight, bias, eps, " PREHEAT_RESULT ")",
     "quantized::group_norm(input, size(input, 1), weight, bias, eps, " PREHEAT_RESULT ")"},

    {"own::rows(weight, indices)", LowerRows},
    {"quantized::embedding_byte(weight, indices, pruned_weights=False)",
     "y = rows(weight, indices); reshape(y, size(indices) + [size(y, 1)])"},
    // PyTorch's quantized embedding bag sums the rows whatever the mode says.
    {"quantized::embedding_bag_byte(weight, indices, offsets=None, scale_grad_by_freq=False, mode=0, "
     "pruned_weights=False, per_sample_weights=None, compressed_indices_mapping=None, include_last_offset=False)",
     "starts = rank(indices) == 2 ? arange(size(indices, 0)) * size(indices, 1) : offsets;"
     "pruned_weights ? refuse('pruned tables are not supported') :"
     "bags(rows(weight, indices), starts, 0, per_sample_weights ? flatten(per_sample_weights) : None, "
     "include_last_offset)"},
};

}  // namespace

Definitions QuantizedDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
