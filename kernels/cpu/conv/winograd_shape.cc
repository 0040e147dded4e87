#include "kernels/cpu/conv/winograd_shape.h"

namespace preheat {
namespace {

// Writes out the fields that a whole window leaves at zero.
PackWinogradAttributes Completed(const Tensor& weight, const PackWinogradAttributes& packing) {
  if (!packing.pieces.is_whole()) return packing;
  const int64_t stride = packing.is_folded != 0 ? 2 : 1;
  return {packing.nr, packing.size,    packing.is_folded, {DivideRoundingUp(weight.sizes[1], stride), 3}, 1,
          0,          {stride, stride}};
}

bool IsTransformed(const WinogradPieces& pieces, int axis) { return axis >= 0 && (pieces.axes >> axis & 1) != 0; }

}  // namespace

PackWinogradAttributes PackWinogradAttributes::For(const ConvAttributes& conv, int64_t nr, int64_t size,
                                                   WinogradPieces pieces) {
  const int64_t* stride = conv.window.stride;
  if (pieces.is_whole()) return {nr, size, stride[0] == 2 ? 1 : 0};
  return {nr, size, 0, pieces, conv.groups, conv.transposed, {stride[0], stride[1], stride[2]}};
}

Status WinogradShape::Check(const Tensor& weight, const PackWinogradAttributes& given) {
  if (given.size != 2 && given.size != 4)
    return Failure(Code::kUnsupported, "there are no Winograd tiles of size {}", given.size);
  PREHEAT_TRY(CheckSpatialRank(weight));
  if (given.pieces.is_whole() ? weight.rank != 4 || weight.sizes[1] != weight.sizes[2] : given.is_folded != 0)
    return Invalid("the window must be a square in one piece");
  const auto [nr, size, is_folded, pieces, groups, transposed, stride] = Completed(weight, given);
  if (groups < 1 || weight.sizes[0] % groups != 0)
    return Invalid("{} filters cannot form {} groups", weight.sizes[0], groups);
  if (pieces.axes < 1 || pieces.axes >= std::min(1 << (weight.rank - 2), 7))
    return Invalid("one or two of the spatial axes must be transformed");
  if (pieces.taps < size / 2 + 1 || pieces.taps > size + 1)
    return Invalid("these tiles do not suit pieces of {} taps", pieces.taps);
  for (int axis = 0; axis < weight.rank - 2; ++axis) {
    const int64_t window = weight.sizes[1 + axis];
    const int64_t least = IsTransformed(pieces, axis) ? pieces.taps : 1;
    if (stride[axis] < 1 || !IsSize(stride[axis]) || DivideRoundingUp(window, stride[axis]) < least ||
        (transposed != 0 && window % stride[axis] != 0)) {
      return Invalid("these pieces do not suit a window of {} with a stride of {}", window, stride[axis]);
    }
  }
  const WinogradShape shape(weight, given);
  if (shape.phases > Phase::kMaxPhases || SaturatingMultiply(shape.piece_count, shape.reads_of_piece()) > kMaxReads)
    return Failure(Code::kUnsupported, "the window has too many pieces");
  return Ok();
}

Status WinogradShape::Check(const Tensor& weight, const PackWinogradAttributes& packing, const ConvAttributes& conv) {
  PREHEAT_TRY(Check(weight, packing));
  const PackWinogradAttributes own = Completed(weight, packing);
  bool suits = conv.groups == own.groups && conv.transposed == own.transposed;
  for (int axis = 0; axis < weight.rank - 2; ++axis) {
    const int64_t stride = conv.window.stride[axis];
    const bool may_be_dilated = conv.transposed == 0 && (stride == 1 || !IsTransformed(own.pieces, axis));
    suits &= stride == own.stride[axis] && (may_be_dilated || conv.window.dilation[axis] == 1);
  }
  return suits ? Ok() : Invalid("these pieces do not suit the conv's groups, strides or dilations");
}

WinogradShape::WinogradShape(const Tensor& weight, const PackWinogradAttributes& given)
    : is_folded(given.is_folded != 0), channels(weight.size(-1)) {
  const PackWinogradAttributes packing = Completed(weight, given);
  const int spatial_rank = weight.rank - 2;
  conv.groups = packing.groups;
  conv.transposed = packing.transposed;
  std::copy_n(packing.stride, spatial_rank, conv.window.stride);
  std::fill_n(conv.window.dilation, spatial_rank, 1);
  phases = Phase::Count(conv, spatial_rank);
  filters = weight.sizes[0] / conv.groups;
  const Phase phase(conv, weight, spatial_rank, 0);
  Axis* next = axes;
  for (const bool is_transformed : {false, true}) {
    for (int source = 0; source < kMaxSpatialRank; ++source) {
      if (IsTransformed(packing.pieces, source - kMaxSpatialRank + spatial_rank) != is_transformed) continue;
      const WindowAxis& window = phase.axis(source);
      *next = is_transformed ? Axis{source, packing.size + 2, {window.taps, window.stride, packing.pieces.taps}}
                             : Axis{source, 1, {window.taps}};
      piece_count = SaturatingMultiply(piece_count, next++->pieces.count());
    }
  }
}

Pixel WinogradShape::FirstTap(int64_t piece) const {
  Pixel tap{};
  for (int axis = kMaxSpatialRank - 1; axis >= 0; --axis) {
    const Runs& pieces = axes[axis].pieces;
    tap.at[axis] = pieces.First(piece % pieces.count());
    piece /= pieces.count();
  }
  return tap;
}

int64_t WinogradShape::TileCount(const Tensor& out, const ConvAttributes& given) const {
  int64_t count = out.sizes[0];
  for (const Axis& axis : axes) {
    const int own = axis.source - kMaxSpatialRank + out.rank - 2;
    if (own < 0) continue;
    const int64_t size = DivideRoundingUp(out.sizes[1 + own], given.transposed != 0 ? given.window.stride[own] : 1);
    count *= Runs{size, given.window.dilation[own], axis.outputs()}.count();
  }
  return count;
}

LocalTensor WinogradShape::Ordered(const Tensor& volume) const {
  LocalTensor ordered(volume);
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    ordered.own_sizes[1 + axis] = volume.sizes[1 + axes[axis].source];
    ordered.own_strides[1 + axis] = volume.strides[1 + axes[axis].source];
  }
  return ordered;
}

}  // namespace preheat
