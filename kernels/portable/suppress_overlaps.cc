#include "kernels/portable/suppress_overlaps.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/elements.h"

namespace preheat {
namespace {

// The boxes that are kept lie in blocks, so that compilers vectorize the comparison of a box with a whole block.
constexpr int64_t kBlockBoxes = 16;

template <typename T>
struct Block {
  T sides[4][kBlockBoxes];
  T areas[kBlockBoxes];
};

template <typename T>
bool OverlapsAny(const Block<T>& block, const T (&box)[4], T area, T threshold) {
  const auto larger = [](T a, T b) { return a < b ? b : a; };
  const auto smaller = [](T a, T b) { return b < a ? b : a; };
  T widths[kBlockBoxes];
  T heights[kBlockBoxes];
  for (int64_t i = 0; i < kBlockBoxes; ++i) {
    widths[i] = larger(0, smaller(block.sides[2][i], box[2]) - larger(block.sides[0][i], box[0]));
    heights[i] = larger(0, smaller(block.sides[3][i], box[3]) - larger(block.sides[1][i], box[1]));
  }
  int32_t count = 0;
  for (int64_t i = 0; i < kBlockBoxes; ++i) {
    const T shared = widths[i] * heights[i];
    count += shared / (block.areas[i] + area - shared) > threshold ? 1 : 0;
  }
  return count != 0;
}

template <typename T>
void Suppress(const Call& call) {
  using Limits = std::numeric_limits<T>;
  const Tensor& boxes = call.input(0);
  const Tensor& out = call.output();
  // A ratio is above the exact threshold if it is above the threshold rounded down.
  const double exact = std::clamp<double>(call.attributes<SuppressOverlapsAttributes>().threshold, -2, Limits::max());
  auto threshold = static_cast<T>(exact);
  if (threshold > exact) threshold = std::nextafter(threshold, Limits::lowest());

  auto* blocks = reinterpret_cast<Block<T>*>(call.shared_scratch);
  for (int64_t i = 0, kept = 0; i < boxes.sizes[0]; ++i) {
    T box[4];
    LoadRun(boxes, i * boxes.strides[0], boxes.strides[1], 4, box);
    const T area = (box[2] - box[0]) * (box[3] - box[1]);
    const auto overlaps = [&](const Block<T>& block) { return OverlapsAny(block, box, area, threshold); };
    const bool keeps = std::none_of(blocks, blocks + DivideRoundingUp(kept, kBlockBoxes), overlaps);
    out.as<uint8_t>()[i * out.strides[0]] = keeps ? 1 : 0;
    if (!keeps) continue;
    Block<T>& last = blocks[kept / kBlockBoxes];
    const int64_t place = kept++ % kBlockBoxes;
    if (place == 0) {  // A free place has an area of NaN, and so suppresses nothing.
      last = {};
      std::fill_n(last.areas, kBlockBoxes, Limits::quiet_NaN());
    }
    for (int side = 0; side < 4; ++side) last.sides[side][place] = box[side];
    last.areas[place] = area;
  }
}

Status InferSuppressOverlaps(const Call& call, Results& results) {
  const Tensor& boxes = call.input(0);
  if (!IsFloat(boxes.dtype) || IsHalf(boxes.dtype) || boxes.rank != 2 || !call.Agree(boxes.sizes[1], 4)) {
    return Invalid("the boxes must be rows of four f32 or f64 numbers");
  }
  results.Add(DType::kBool, {boxes.sizes, 1});
  return Ok();
}

Scratch SuppressOverlapsScratch(const Call& call) {
  const Tensor& boxes = call.input(0);
  const int64_t block_bytes = boxes.dtype == DType::kF64 ? sizeof(Block<double>) : sizeof(Block<float>);
  return {SaturatingMultiply(DivideRoundingUp(boxes.sizes[0], kBlockBoxes), block_bytes), 0};
}

Status RunSuppressOverlaps(const Call& call) {
  (IsDouble(call.input(0).dtype) ? Suppress<double> : Suppress<float>)(call);
  return Ok();
}

}  // namespace

constexpr Kernel kSuppressOverlaps = Kernel("suppress_overlaps")
                                         .Attributes<SuppressOverlapsAttributes>("threshold:f")
                                         .Inputs(1)
                                         .Infer(InferSuppressOverlaps)
                                         .NeedsScratch(SuppressOverlapsScratch)
                                         .Run(RunSuppressOverlaps);

}  // namespace preheat
