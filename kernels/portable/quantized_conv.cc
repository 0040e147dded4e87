#include "kernels/portable/quantized_conv.h"

#include <algorithm>

#include "kernels/common/tasks.h"
#include "kernels/portable/quantize.h"

namespace preheat {
namespace {

// One call of quantized_conv, padded to three spatial axes.
class Convolution {
 public:
  Convolution(const Call& call, const QuantizedConvAttributes& attributes)
      : x_(WithThreeSpatialAxes(call.input(0))),
        weight_(WithThreeSpatialAxes(call.input(1))),
        result_(WithThreeSpatialAxes(call.output())),
        bias_(call.input(2)),
        multipliers_(call.input(3)),
        window_(WithThreeSpatialAxes(attributes.conv.window, call.input(0).rank - 2)),
        transposed_(attributes.conv.transposed != 0),
        group_filters_(weight_.sizes[0] / attributes.conv.groups),
        taps_(Pixel::CountIn(weight_) / weight_.sizes[0]),
        zero_point_(static_cast<int32_t>(attributes.input_zero_point)),
        requantize_(attributes.result) {}

  void Run(const Call& call) const {
    ForEachRange(call, Pixel::CountIn(result_), weight_.ElementCount(), [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t number = begin; number < end; ++number) {
        const Pixel pixel = Pixel::Numbered(number, result_);
        InRuns(weight_.sizes[0], [&](int64_t first, int64_t count) { RunFilters(pixel, first, count); });
      }
    });
  }

 private:
  uint32_t Dot(const int8_t* x, const int8_t* weights) const {
    uint32_t sum = 0;
    for (int64_t channel = 0; channel < weight_.sizes[4]; ++channel) {
      sum += static_cast<uint32_t>((x[channel * x_.strides[4]] - zero_point_) * weights[channel * weight_.strides[4]]);
    }
    return sum;
  }

  void RunFilters(const Pixel& pixel, int64_t first, int64_t count) const {
    uint32_t sums[kRunCapacity];
    for (int64_t i = 0; i < count; ++i) sums[i] = bias_.as<uint32_t>()[(first + i) * bias_.strides[0]];
    for (int64_t number = 0; number < taps_; ++number) {
      const Pixel tap = Pixel::Numbered(number, weight_);
      const int64_t source = SourceOffset(x_, window_, transposed_, pixel, tap);
      if (source == kOutside) continue;
      for (int64_t filter = first; filter < first + count; ++filter) {
        sums[filter - first] +=
            Dot(x_.as<int8_t>() + source + filter / group_filters_ * weight_.sizes[4] * x_.strides[4],
                weight_.as<int8_t>() + tap.OffsetIn(weight_) + filter * weight_.strides[0]);
      }
    }
    int8_t* out = result_.as<int8_t>() + pixel.OffsetIn(result_);
    for (int64_t filter = first; filter < first + count; ++filter) {
      const auto sum = static_cast<float>(static_cast<int32_t>(sums[filter - first]));
      out[filter * result_.strides[4]] = requantize_(sum * multipliers_.as<float>()[filter * multipliers_.strides[0]]);
    }
  }

  LocalTensor x_;
  LocalTensor weight_;
  LocalTensor result_;
  const Tensor& bias_;
  const Tensor& multipliers_;
  Window window_;
  bool transposed_;
  int64_t group_filters_;
  int64_t taps_;
  int32_t zero_point_;
  Requantizer requantize_;
};

Status Infer(const Call& call, Results& results) {
  PREHEAT_TRY(InferQuantizedConv(call, call.input(1), call.attributes<QuantizedConvAttributes>(), results));
  return CheckBiasAndMultipliers(call.input(2), call.input(3), call.input(1).sizes[0]);
}

Status Run(const Call& call) {
  PREHEAT_TRY(CheckScales(call.input(3)));
  Convolution(call, call.attributes<QuantizedConvAttributes>()).Run(call);
  return Ok();
}

}  // namespace

Status InferQuantizedConv(const Call& call, const Tensor& weight, const QuantizedConvAttributes& attributes,
                          Results& results) {
  if (call.input(0).dtype != DType::kI8) return Invalid("the input must be i8");
  if (!IsInt8(attributes.input_zero_point)) {
    return Invalid("the zero point {} is not an int8", attributes.input_zero_point);
  }
  PREHEAT_TRY(CheckRequantization(attributes.result));
  const Tensor inputs[] = {call.input(0), weight};
  const Words<ConvAttributes> words(attributes.conv);
  Call plain = call;
  plain.inputs = inputs;
  plain.attribute_words = words;
  return InferConv(plain, results);
}

Status CheckBiasAndMultipliers(const Tensor& bias, const Tensor& multipliers, int64_t filters) {
  const auto fits = [&](const Tensor& vector, DType dtype) {
    return vector.dtype == dtype && vector.rank == 1 && vector.sizes[0] == filters;
  };
  if (fits(bias, DType::kI32) && fits(multipliers, DType::kF32)) return Ok();
  return Invalid("each of the {} filters needs an i32 bias and an f32 multiplier", filters);
}

constexpr Kernel kQuantizedConv = Kernel("quantized_conv")
                                      .Attributes<QuantizedConvAttributes>(PREHEAT_QUANTIZED_CONV_FIELDS)
                                      .Inputs(4)
                                      .Infer(Infer)
                                      .Run(Run)
                                      .CanFail();

}  // namespace preheat
