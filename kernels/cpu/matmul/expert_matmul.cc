#include "kernels/cpu/matmul/expert_matmul.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/elements.h"
#include "kernels/common/strided_walk.h"
#include "kernels/portable/indexing.h"

namespace preheat {
namespace {

constexpr size_t kIds = 2;
// This many rows pay for fetching an expert's weights.
constexpr int64_t kBatchRows = 96;

// What the two kernels differ in.
struct Experts {
  template <typename Attributes>
  void SetMatMul(const Kernel& kernel, const Attributes& attributes) {
    matmul = &kernel;
    word_count = WordCount<Attributes>();
    std::memcpy(words, &attributes, sizeof(attributes));
  }

  int64_t count = 0;
  int64_t columns = 0;
  bool allow_negative = false;
  LocalTensor first;   // The packed weights of the first expert.
  int64_t stride = 0;  // From those to the next expert's, in elements.
  const Kernel* matmul = nullptr;
  int64_t words[kMaxAttributeWords];
  size_t word_count = 0;
};

using FindExperts = Status (*)(const Call&, Experts&);

Status FindFloatExperts(const Call& call, Experts& experts) {
  const auto [each, allow_negative] = call.attributes<ExpertMatMulAttributes>();
  const Tensor& packed = call.input(gemm_input::kWeight);
  if (packed.rank != 2) return Invalid("the packed experts must have rank 2, not {}", packed.rank);
  experts.count = packed.size(0);
  experts.columns = each.n;
  experts.allow_negative = allow_negative != 0;
  experts.first = LocalTensor(packed).Select(0, 0);
  experts.stride = packed.stride(0);
  experts.SetMatMul(kPackedMatMul, each);
  return Ok();
}

Status FindQuantizedExperts(const Call& call, Experts& experts) {
  auto [each, count, allow_negative] = call.attributes<WeightOnlyExpertMatMulAttributes>();
  WeightFormat& format = each.weights.format;
  PREHEAT_TRY(CheckQuantizedWeights(call, each.weights));
  if (count < 1 || format.n % count != 0 || format.n / count % each.weights.tile.nr != 0)
    return Invalid("{} experts cannot have whole panels of {} columns", count, format.n);
  experts.count = count;
  experts.columns = format.n /= count;
  experts.allow_negative = allow_negative != 0;
  experts.stride = PackedBytes(each.weights.key().layout, format);
  experts.first = LocalTensor(call.input(gemm_input::kWeight)).Slice(0, 0, experts.stride);
  experts.SetMatMul(kWeightOnlyMatMul, each);
  return Ok();
}

// The matmul of some rows by the weights of one expert. Its operands lie at the start of the shared scratch.
class Batch {
 public:
  Batch(const Call& outer, const Experts& experts, int64_t rows) : call(outer) {
    const Tensor& x = outer.input(gemm_input::kX);
    const int64_t x_sizes[] = {rows, x.size(-1)};
    const int64_t out_sizes[] = {rows, experts.columns};
    const auto bytes_of = [&](int64_t length) {
      return RoundUp(SaturatingMultiply(rows * ElementBytes(x.dtype), length), kAlignment);
    };
    const auto scratch_at = [&](int64_t offset) {
      return outer.shared_scratch ? outer.shared_scratch + offset : nullptr;
    };
    operand_bytes = SaturatingAdd(bytes_of(x.size(-1)), bytes_of(experts.columns));
    x_rows = LocalTensor(TensorType::Of(x.dtype, x_sizes), scratch_at(0));
    out_rows = LocalTensor(TensorType::Of(x.dtype, out_sizes), scratch_at(bytes_of(x.size(-1))));
    inputs[gemm_input::kX] = static_cast<const Tensor&>(x_rows);
    inputs[gemm_input::kWeight] = static_cast<const Tensor&>(experts.first);
    call.kernel = experts.matmul;
    call.inputs = inputs;
    call.outputs = {&out_rows, 1};
    call.attribute_words = {experts.words, experts.word_count};
    call.shared_scratch = scratch_at(operand_bytes);
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  LocalTensor x_rows;
  LocalTensor out_rows;
  Tensor inputs[2];
  Call call;
  int64_t operand_bytes;
};

// The rows of an expert form a linked list.
struct Row {
  int64_t x_offset;
  int64_t out_offset;
  const Row* next;
};

Status InferExperts(const Call& call, Results& results, FindExperts find) {
  const Tensor& x = call.input(gemm_input::kX);
  const Tensor& ids = call.input(kIds);
  if (x.rank == 0 || ids.rank == kMaxRank) return Invalid("the rows cannot have rank {}, and ids {}", x.rank, ids.rank);
  if (ids.dtype != DType::kI64 && ids.dtype != DType::kI32) return Invalid("indices must be int32 or int64");
  Experts experts;
  PREHEAT_TRY(find(call, experts));
  if (!IsSize(experts.columns)) return Invalid("a matrix cannot have {} columns", experts.columns);
  Results of_batch;
  PREHEAT_TRY(InferResults(Batch(call, experts, 1).call, of_batch));
  TensorType& type = results.Add(x.dtype, RowsOf(x).shape());
  PREHEAT_TRY(BroadcastWith(call, ids.shape(), type));
  type.sizes[type.rank++] = experts.columns;
  return Ok();
}

int64_t BatchRows(const Call& call) { return std::min(RowsOf(call.output()).ElementCount(), kBatchRows); }

// The lists of rows follow this much of the shared scratch.
Scratch BatchScratch(const Call& call, const Experts& experts) {
  const Batch batch(call, experts, BatchRows(call));
  Scratch scratch = ScratchOf(batch.call);
  scratch.shared_bytes = SaturatingAdd(scratch.shared_bytes, batch.operand_bytes);
  return scratch;
}

Scratch ExpertScratch(const Call& call, FindExperts find) {
  Experts experts;
  if (!find(call, experts).ok()) return {};
  Scratch scratch = BatchScratch(call, experts);
  const int64_t list_bytes = SaturatingAdd(SaturatingMultiply(experts.count, sizeof(const void*)),
                                           SaturatingMultiply(RowsOf(call.output()).ElementCount(), sizeof(Row)));
  scratch.shared_bytes = SaturatingAdd(scratch.shared_bytes, list_bytes);
  return scratch;
}

// Puts each row of the result into the list of its expert.
void ListRows(const Call& call, const Experts& experts, Row* rows, const Row** lists) {
  const Tensor out = RowsOf(call.output());
  const Tensor x = RowsOf(call.input(gemm_input::kX));
  const Tensor& ids = call.input(kIds);
  std::fill_n(lists, experts.count, nullptr);
  StridedWalk({&out, &x, &ids}).ForEachElement(0, out.ElementCount(), [&](const int64_t* at) {
    const auto id = Load<int64_t>(ids, at[2]);
    const Row*& list = lists[id < 0 ? id + experts.count : id];
    *rows = {at[1], at[0], list};
    list = rows++;
  });
}

// Multiplies the first rows of an expert's list, and removes them from it.
Status RunBatch(const Call& call, const Experts& experts, int64_t expert, const Row*& list) {
  const Row* rows[kBatchRows];
  int64_t count = 0;
  for (; list != nullptr && count < kBatchRows; list = list->next) rows[count++] = list;
  Batch batch(call, experts, count);
  batch.inputs[gemm_input::kWeight].data = experts.first.at(expert * experts.stride);
  const Tensor& x = call.input(gemm_input::kX);
  const int64_t bytes = ElementBytes(x.dtype);
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(batch.x_rows.at(i * x.size(-1)), x.at(rows[i]->x_offset), x.size(-1) * bytes);
  PREHEAT_TRY(RunKernel(batch.call));
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(call.output().at(rows[i]->out_offset), batch.out_rows.at(i * experts.columns), experts.columns * bytes);
  return Ok();
}

Status RunExperts(const Call& call, FindExperts find) {
  Experts experts;
  PREHEAT_TRY(find(call, experts));
  auto* rows = reinterpret_cast<Row*>(call.shared_scratch + BatchScratch(call, experts).shared_bytes);
  auto* lists = reinterpret_cast<const Row**>(rows + RowsOf(call.output()).ElementCount());
  PREHEAT_TRY(CheckIndices(call.input(kIds), experts.count, experts.allow_negative));
  ListRows(call, experts, rows, lists);
  for (int64_t expert = 0; expert < experts.count; ++expert) {
    while (lists[expert] != nullptr) PREHEAT_TRY(RunBatch(call, experts, expert, lists[expert]));
  }
  return Ok();
}

int LastAxisExceptOfIds(const Call& call, size_t operand) {
  return operand == kIds ? kAnyAxis : LastAxisOfEach(call, operand);
}

template <FindExperts kFind>
constexpr Kernel ExpertKernel(const char* name) {
  return Kernel(name)
      .Inputs(3)
      .Infer([](const Call& call, Results& results) { return InferExperts(call, results, kFind); })
      .NeedsScratch([](const Call& call) { return ExpertScratch(call, kFind); })
      .NeedsUnitAxis(LastAxisExceptOfIds)
      .Run([](const Call& call) { return RunExperts(call, kFind); })
      .CountsMacs([](const Call& call) { return call.input(gemm_input::kX).size(-1); })
      .CanFail();
}

}  // namespace

constexpr Kernel kExpertMatMul = ExpertKernel<FindFloatExperts>("expert_matmul")
                                     .Attributes<ExpertMatMulAttributes>(PREHEAT_TILE_FIELDS " n " PREHEAT_UNARY_FIELDS(
                                         "activation") " allow_negative:b");

constexpr Kernel kWeightOnlyExpertMatMul =
    ExpertKernel<FindQuantizedExperts>("weight_only_expert_matmul")
        .Attributes<WeightOnlyExpertMatMulAttributes>(
            PREHEAT_QUANTIZED_WEIGHT_FIELDS
            " float_tile:[2] " PREHEAT_UNARY_FIELDS("activation") " experts allow_negative:b");

}  // namespace preheat
