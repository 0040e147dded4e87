#include "kernels/cpu/matmul/packed_gather.h"

#include "kernels/common/tasks.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/unpack_column.h"
#include "kernels/portable/indexing.h"

namespace preheat {
namespace {

// Adds a result with a row of this length for each id.
Status AddRows(const Call& call, DType dtype, int64_t length, Results& results) {
  const Tensor& ids = call.input(0);
  if (ids.dtype != DType::kI64 && ids.dtype != DType::kI32) return Invalid("indices must be int32 or int64");
  if (ids.rank == kMaxRank) return Failure(Code::kUnsupported, "the indices have too many axes");
  TensorType& type = results.Add(dtype, ids.shape());
  type.sizes[type.rank++] = length;
  return Ok();
}

// Checks the ids, and calls read(column, its row of the first result, its row of the last one) for each.
template <typename Read>
Status ForEachId(const Call& call, int64_t columns, bool allow_negative, const Read& read) {
  const Tensor& ids = call.input(0);
  PREHEAT_TRY(CheckIndices(ids, columns, allow_negative));
  const Tensor first = RowsOf(call.output());
  const Tensor last = RowsOf(call.output(call.outputs.size() - 1));
  const StridedWalk walk({&ids, &first, &last});
  ForEachRange(call, walk.element_count(), call.output().size(-1), [&](int64_t begin, int64_t end, std::byte*) {
    walk.ForEachElement(begin, end, [&](const int64_t* at) {
      const auto id = Load<int64_t>(ids, at[0]);
      read(id < 0 ? id + columns : id, first.at(at[1]), last.at(at[2]));
    });
  });
  return Ok();
}

Status InferFloats(const Call& call, Results& results) {
  const auto [tile, n, k, allow_negative] = call.attributes<PackedGatherAttributes>();
  const Tensor& packed = call.input(gemm_input::kWeight);
  PREHEAT_TRY(CheckKey(tile.key()));
  if (!IsSize(n) || !IsSize(k) || packed.rank != 1 || !ComputesInF32(packed.dtype))
    return Invalid("these are not {} packed columns of {} floats", n, k);
  PREHEAT_TRY(CheckPackedSize(call, packed.dtype, PackedFloats(n, k, tile.nr)));
  return AddRows(call, packed.dtype, k, results);
}

Status RunFloats(const Call& call) {
  const auto attributes = call.attributes<PackedGatherAttributes>();
  const Tensor& packed = call.input(gemm_input::kWeight);
  const int64_t nr = attributes.tile.nr;
  return ForEachId(call, attributes.n, attributes.allow_negative != 0, [&](int64_t column, std::byte* row, std::byte*) {
    const std::byte* weights = packed.at(column / nr * PanelFloats(attributes.k, nr) + nr + column % nr);
    CopyRun(weights, nr, row, 1, attributes.k, ElementBytes(packed.dtype));
  });
}

Status InferQuantized(const Call& call, Results& results) {
  const auto weights = call.attributes<QuantizedWeightAttributes>();
  PREHEAT_TRY(CheckQuantizedWeights(call, weights));
  PREHEAT_TRY(AddRows(call, DType::kI8, weights.format.k, results));
  return AddRows(call, DType::kF32, weights.format.groups(), results);
}

Status RunQuantized(const Call& call) {
  const auto attributes = call.attributes<QuantizedPackedGatherAttributes>();
  const WeightFormat& format = attributes.weights.format;
  const WeightLayout layout = attributes.weights.key().layout;
  return ForEachId(
      call, format.n, attributes.allow_negative != 0, [&](int64_t column, std::byte* row, std::byte* scales) {
        const std::byte* panel = call.input(gemm_input::kWeight).at(column / layout.nr * PanelBytes(layout, format));
        UnpackDynamicColumn(layout, format, panel, column % layout.nr, reinterpret_cast<int8_t*>(row),
                            reinterpret_cast<float*>(scales));
      });
}

int LastAxisExceptOfIds(const Call& call, size_t operand) {
  return operand == 0 ? kAnyAxis : LastAxisOfEach(call, operand);
}

// Like every kernel that reads packed weights, these count their multiply-adds, by which a migration finds them.
constexpr Kernel GatherKernel(const char* name) {
  return Kernel(name)
      .Inputs(2)
      .NeedsUnitAxis(LastAxisExceptOfIds)
      .CountsMacs([](const Call& /*call*/) { return int64_t{0}; })
      .CanFail();
}

}  // namespace

constexpr Kernel kPackedGather = GatherKernel("packed_gather")
                                     .Attributes<PackedGatherAttributes>(PREHEAT_TILE_FIELDS " n k allow_negative:b")
                                     .Infer(InferFloats)
                                     .Run(RunFloats);

constexpr Kernel kQuantizedPackedGather =
    GatherKernel("quantized_packed_gather")
        .Attributes<QuantizedPackedGatherAttributes>(PREHEAT_QUANTIZED_WEIGHT_FIELDS " allow_negative:b")
        .Infer(InferQuantized)
        .Run(RunQuantized);

}  // namespace preheat
