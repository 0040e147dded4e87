#include "kernels/cpu/matmul/unpacked_matmul.h"

#include <algorithm>

#include "kernels/common/tasks.h"
#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/microkernels.h"
#include "kernels/cpu/gemm/operands.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/portable/matmul.h"

namespace preheat {
namespace {

// A step computes up to so many results, and adds up to so many terms to each.
constexpr int64_t kMaxResults = 1024;
constexpr int64_t kMaxTerms = 1024;
// The rows of a matrix that are added at once. They are read side by side, so the prefetcher must follow them all.
constexpr int64_t kAddedRows = 16;
constexpr int64_t kTinySide = 4;

bool IsTiny(const Tensor& a, const Tensor& b) {
  return a.dtype == DType::kF32 && std::max({a.size(-2), a.size(-1), b.size(-1)}) <= kTinySide;
}

// Some vectors of `terms` elements each, in an operand. All three numbers count elements.
struct Vectors {
  const Tensor& tensor;
  int64_t offset;
  int64_t stride;
  int64_t term_stride;
};

// Multiplies the first vector of `one` with `count` vectors of `many`.
void MultiplyVectors(const Vectors& one, const Vectors& many, int64_t count, int64_t terms, float* sums) {
  const VectorKernels& loops = HostVectorKernels();
  std::fill_n(sums, RoundUp(count, kMaxLanes), 0.0F);
  for (int64_t first = 0; first < terms; first += kMaxTerms) {
    const int64_t length = std::min(kMaxTerms, terms - first);
    float vector[kMaxTerms + kMaxLanes];
    LoadRun(one.tensor, one.offset + first * one.term_stride, one.term_stride, length, vector);
    const int64_t start = many.offset + first * many.term_stride;
    const DType dtype = many.tensor.dtype;
    float products[kMaxResults];
    if (many.term_stride == 1) {
      loops.dot_rows(vector, {many.tensor.at(start), dtype, many.stride, count, length}, products);
    } else if (many.stride == 1) {
      std::fill_n(products, RoundUp(count, kMaxLanes), 0.0F);
      for (int64_t row = 0; row < length; row += kAddedRows) {
        const std::byte* rows = many.tensor.at(start + row * many.term_stride);
        loops.add_rows(vector + row, {rows, dtype, many.term_stride, std::min(kAddedRows, length - row), count},
                       products);
      }
    } else {
      for (int64_t i = 0; i < count; ++i) {
        float other[kMaxTerms + kMaxLanes];
        LoadRun(many.tensor, start + i * many.stride, many.term_stride, length, other);
        loops.dot_rows(vector, {reinterpret_cast<std::byte*>(other), DType::kF32, 0, 1, length}, products + i);
      }
    }
    for (int64_t i = 0; i < count; ++i) sums[i] += products[i];
  }
}

// Computes sums[row * kTinySide + column] in f32.
void MultiplyTiny(const Vectors& a, const Vectors& b, int64_t rows, int64_t columns, int64_t terms, float* sums) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* left = a.tensor.as<float>() + a.offset + row * a.stride;
    for (int64_t column = 0; column < columns; ++column) {
      const float* right = b.tensor.as<float>() + b.offset + column * b.stride;
      float sum = 0;
      for (int64_t k = 0; k < terms; ++k) sum += left[k * a.term_stride] * right[k * b.term_stride];
      sums[row * kTinySide + column] = sum;
    }
  }
}

Status InferUnpackedMatMul(const Call& call, Results& results) {
  if (!ComputesInF32(call.input(gemm_input::kX).dtype)) return Invalid("takes only f32, f16 and bf16");
  const Tensor& b = call.input(gemm_input::kWeight);
  if (b.dtype != call.input(gemm_input::kX).dtype) return Invalid("the operands must have one dtype");
  return InferUnpacked(call, InferMatMul, b, Words<MatMulAttributes>(call.attributes<MatMulAttributes>()), results);
}

// Only the epilogue needs adjacent elements.
int UnitAxis(const Call& call, size_t operand) {
  return operand <= gemm_input::kWeight ? kAnyAxis : LastAxisOfEach(call, operand);
}

Status RunUnpackedMatMul(const Call& call) {
  const Tensor& a = call.input(gemm_input::kX);
  const Tensor& b = call.input(gemm_input::kWeight);
  const Tensor& out = call.output();
  const Epilogue epilogue(call, call.attributes<MatMulAttributes>().activation);
  const Tensor& residual = epilogue.residual();
  const Tensor matrices[] = {RowsOf(RowsOf(out)), RowsOf(RowsOf(residual)), RowsOf(RowsOf(a)), RowsOf(RowsOf(b))};
  const StridedWalk walk({&matrices[0], &matrices[1], &matrices[2], &matrices[3]});
  const auto store_sums = HostVectorKernels().store_sums;
  // A matrix of results is cut into blocks: a tiny one is one block, and any other has parts of its rows or its column.
  const bool is_tiny = IsTiny(a, b);
  const int64_t terms = a.size(-1);
  const int64_t block_rows = is_tiny ? kTinySide : out.size(-1) == 1 ? kMaxResults : 1;
  const int64_t work = std::min(block_rows, out.size(-2)) * std::min(kMaxResults, out.size(-1)) * terms;
  const int64_t across = DivideRoundingUp(out.size(-1), kMaxResults);
  const int64_t blocks = DivideRoundingUp(out.size(-2), block_rows) * across;
  ForEachRange(call, walk.element_count() * blocks, work, [&](int64_t begin, int64_t end, std::byte* scratch) {
    int64_t row = begin % blocks / across * block_rows;
    int64_t column = begin % across * kMaxResults;
    walk.ForEachElement(begin / blocks, DivideRoundingUp(end, blocks), [&](const int64_t* at) {
      for (; row < out.size(-2); row += block_rows, column = 0) {
        for (; column < out.size(-1) && begin < end; column += kMaxResults, ++begin) {
          const int64_t rows = std::min(block_rows, out.size(-2) - row);
          const int64_t columns = std::min(kMaxResults, out.size(-1) - column);
          const Vectors left{a, at[2] + row * a.stride(-2), a.stride(-2), a.stride(-1)};
          const Vectors right{b, at[3] + column * b.stride(-1), b.stride(-1), b.stride(-2)};
          float sums[kMaxResults + kMaxLanes];
          if (is_tiny) {
            MultiplyTiny(left, right, rows, columns, terms, sums);
          } else {
            MultiplyVectors(rows == 1 ? left : right, rows == 1 ? right : left, rows * columns, terms, sums);
          }
          const Epilogue::Rows block{rows, out.at(at[0] + row * out.stride(-2)), out.stride(-2),
                                     residual.at(at[1] + row * residual.stride(-2)), residual.stride(-2)};
          epilogue.Block(block, column, columns, scratch,
                         [&](const FloatOutput& to) { store_sums(sums, is_tiny ? kTinySide : 1, rows, columns, to); });
        }
        if (begin == end) return;
      }
      row = 0;
    });
  });
  return Ok();
}

}  // namespace

bool IsNotWorthPacking(const Tensor& a, const Tensor& b, const Tensor& result) {
  // The steps of a sum are added one after another.
  if (a.size(-1) > kMaxTerms * kMaxPlainSum) return false;
  const bool is_read_once = RowsOf(result).ElementCount() <= RowsOf(RowsOf(b)).ElementCount();
  return is_read_once || b.size(-1) == 1 || (IsTiny(a, b) && RowsOf(RowsOf(b)).ElementCount() > 1);
}

constexpr Kernel kUnpackedMatMul =
    WithFormula(FloatGemmKernel("unpacked_matmul")
                    .Attributes<MatMulAttributes>(PREHEAT_UNARY_FIELDS("activation"))
                    .Infer(InferUnpackedMatMul)
                    .NeedsUnitAxis(UnitAxis)
                    .NeedsScratch([](const Call& call) {
                      return Scratch{0, Epilogue::ScratchBytes(call)};
                    })
                    .Run(RunUnpackedMatMul)
                    .CountsMacs([](const Call& call) { return call.input(gemm_input::kX).size(-1); }));

}  // namespace preheat
