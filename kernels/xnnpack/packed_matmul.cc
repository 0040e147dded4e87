#include "kernels/xnnpack/packed_matmul.h"

#include "kernels/portable/tasks.h"
#include "kernels/strided_walk.h"
#include "kernels/xnnpack/panels.h"
#include "kernels/xnnpack/product.h"

namespace preheat {
namespace {

Status InferPack(const Call& call, Results& results) {
  const Tensor& b = call.input(0);
  const int64_t width = call.attributes<PackMatMulAttributes>().width;
  if (b.rank < 2) return Invalid("a matrix needs rank 2 or more, not {}", b.rank);
  PREHEAT_TRY(CheckPackOperands(call, b.size(-1), width));
  results.Add(DType::kF32, RowsOf(b).shape()).sizes[b.rank - 2] = PackedFloats(b.size(-1), b.size(-2), width);
  return Ok();
}

Status RunPack(const Call& call) {
  const Tensor& b = call.input(0);
  const int64_t width = call.attributes<PackMatMulAttributes>().width;
  const int64_t sizes[] = {b.size(-1), b.size(-2)};
  const int64_t strides[] = {b.stride(-1), b.stride(-2)};
  const Tensor packed = RowsOf(call.output());
  const Tensor matrices = RowsOf(RowsOf(b));
  const StridedWalk walk({&packed, &matrices});
  if (walk.element_count() == 1) {
    PackPanels(call, {b.data, b.dtype, 2, sizes, strides}, call.input(1), width, packed.as<float>());
    return Ok();
  }
  ForEachRange(call, walk.element_count(), call.output().size(-1), [&](int64_t begin, int64_t end, std::byte*) {
    walk.ForEachElement(begin, end, [&](const int64_t* offsets) {
      PackPanels({b.at(offsets[1]), b.dtype, 2, sizes, strides}, call.input(1), width, packed.as<float>() + offsets[0]);
    });
  });
  return Ok();
}

Status InferPacked(const Call& call, Results& results) {
  const auto attributes = call.attributes<PackedMatMulAttributes>();
  const Tensor& a = call.input(0);
  const Tensor& packed = call.input(1);
  PREHEAT_TRY(CheckTile(attributes.tile));
  if (a.rank < 2 || packed.rank == kMaxRank || !IsSize(attributes.columns)) return Invalid("these are not matrices");
  PREHEAT_TRY(CheckPacked(call, PackedFloats(attributes.columns, a.size(-1), attributes.tile.columns)));
  LocalTensor b(packed);
  b.dtype = a.dtype;
  b.own_sizes[b.rank - 1] = a.size(-1);
  b.InsertAxis(b.rank, attributes.columns);
  return InferUnpacked(call, kMatMul, b, Words<MatMulAttributes>(attributes.matmul), results);
}

Scratch PackedScratch(const Call& call) { return {WidenedBytes(call), Delivery::ScratchBytes(call)}; }

Status RunPacked(const Call& call) {
  const auto attributes = call.attributes<PackedMatMulAttributes>();
  PREHEAT_TRY(CheckPackedAlignment(call.input(1), attributes.tile.columns));
  const LocalTensor a = Widened(call, call.shared_scratch);
  LocalTensor panels(call.input(1));
  panels.own_sizes[panels.rank - 1] = 1;  // This axis now stands for the rows, which share their matrix.
  const Delivery delivery(call, attributes.matmul.activation);
  Multiply(call, *FindMicrokernels(attributes.tile),
           {RowsOf(call.output()), RowsOf(delivery.residual()), kAbsent, panels, RowsOf(a), nullptr, a.size(-1),
            attributes.columns},
           delivery);
  return Ok();
}

}  // namespace

constexpr Kernel kPackMatMul = Kernel("pack_matmul")
                                   .Attributes<PackMatMulAttributes>("width")
                                   .Inputs(1, 1)
                                   .Infer(InferPack)
                                   .NeedsUnitAxis(LastAxisOfResult)
                                   .Run(RunPack)
                                   .Packs();

constexpr Kernel kPackedMatMul =
    Kernel("packed_matmul")
        .Attributes<PackedMatMulAttributes>(PREHEAT_TILE_FIELDS " columns " PREHEAT_UNARY_FIELDS("activation"))
        .Inputs(2, 2)
        .Infer(InferPacked)
        .NeedsScratch(PackedScratch)
        .NeedsUnitAxis(LastAxisOfEach)
        .Run(RunPacked)
        .MayOverwriteInput(3);

}  // namespace preheat
