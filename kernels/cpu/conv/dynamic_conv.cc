#include "kernels/cpu/conv/dynamic_conv.h"

#include <algorithm>

#include "kernels/cpu/gemm/epilogue.h"

namespace preheat {
namespace {

// A row is the pixels under the window, with the zero point for padding.
class WindowRows final : public dynamic::LeftRows {
 public:
  WindowRows(const Call& call, const DynamicConvAttributes& attributes)
      : x_(WithThreeSpatialAxes(call.input(0))),
        out_(WithThreeSpatialAxes(call.output())),
        window_(WithThreeSpatialAxes(attributes.conv.window, call.input(0).rank - 2)) {
    std::copy_n(attributes.taps, call.input(0).rank - 2, taps_);
  }

  const int8_t* Get(int64_t row, int8_t zero_point, int8_t* buffer) const override {
    const Pixel pixel = Pixel::Numbered(row, out_);
    Gather(pixel, 0, pixel.batch * x_.stride(0), true, zero_point, buffer);
    return buffer;
  }

 private:
  // Appends the taps of this axis and those within it.
  int8_t* Gather(const Pixel& pixel, int axis, int64_t offset, bool inside, int8_t zero_point, int8_t* to) const {
    if (axis == kMaxSpatialRank) {
      return inside ? std::copy_n(x_.as<int8_t>() + offset, x_.size(-1), to) : std::fill_n(to, x_.size(-1), zero_point);
    }
    for (int64_t tap = 0; tap < taps_[axis]; ++tap) {
      const int64_t at =
          pixel.at[axis] * window_.stride[axis] + tap * window_.dilation[axis] - window_.pad_before[axis];
      const bool hits = inside && at >= 0 && at < x_.size(axis + 1);
      to = Gather(pixel, axis + 1, hits ? offset + at * x_.stride(axis + 1) : 0, hits, zero_point, to);
    }
    return to;
  }

  LocalTensor x_;
  LocalTensor out_;
  Window window_;
  int64_t taps_[kMaxSpatialRank] = {1, 1, 1};
};

Status Infer(const Call& call, Results& results) {
  const auto attributes = call.attributes<DynamicConvAttributes>();
  const dynamic::WeightFormat& format = attributes.product.layout.format;
  const Tensor& x = call.input(0);
  PREHEAT_TRY(CheckSpatialRank(x));
  if (attributes.conv.groups != 1 || attributes.conv.transposed != 0) {
    return Invalid("this conv has one group, and is not transposed");
  }
  int64_t sizes[kMaxSpatialRank + 2] = {format.columns};
  int64_t taps = 1;
  for (int axis = 1; axis < x.rank - 1; ++axis) {
    sizes[axis] = attributes.taps[axis - 1];
    taps = SaturatingMultiply(taps, sizes[axis]);
  }
  if (taps == 0 || format.depth % taps != 0) return Invalid("{} taps do not divide a depth of {}", taps, format.depth);
  sizes[x.rank - 1] = format.depth / taps;
  return dynamic::InferProduct(call, kConv, {sizes, static_cast<size_t>(x.rank)},
                               Words<ConvAttributes>(attributes.conv), results);
}

Status Run(const Call& call) {
  const auto attributes = call.attributes<DynamicConvAttributes>();
  return RunProduct(call, WindowRows(call, attributes), attributes.conv.activation);
}

}  // namespace

constexpr Kernel kDynamicConv =
    Kernel("dynamic_conv")
        .Attributes<DynamicConvAttributes>(PREHEAT_DYNAMIC_PRODUCT_FIELDS " taps:[3] " PREHEAT_CONV_FIELDS)
        .Inputs(2, 3)
        .Infer(Infer)
        .NeedsScratch(dynamic::ProductScratch)
        .NeedsUnitAxis(LastAxisOfEach)
        .Run(Run)
        .CountsMacs(
            [](const Call& call) { return call.attributes<DynamicConvAttributes>().product.layout.format.depth; })
        .MayOverwriteInput(3);

}  // namespace preheat
