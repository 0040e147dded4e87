#include "kernels/cpu/matmul/integer_matmul.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/unroll.h"

namespace preheat {
namespace {

using Words [[gnu::vector_size(sizeof(Native::Vector))]] = uint32_t;
constexpr int64_t kLanes = Native::kLanes;

template <int kVectors>
[[gnu::always_inline]] inline void MultiplyColumns(const uint32_t* row, const uint32_t* matrix, int64_t stride,
                                                   int64_t depth, uint32_t* to) {
  Words sums[kVectors] = {};
  for (int64_t k = 0; k < depth; ++k) {
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] += row[k] * LoadVector<Words>(matrix + k * stride + v * kLanes);
  }
  PREHEAT_UNROLL
  for (int v = 0; v < kVectors; ++v) StoreVector(to + v * kLanes, sums[v]);
}

void MultiplyRow(const uint32_t* row, const uint32_t* matrix, int64_t stride, int64_t depth, int64_t columns,
                 uint32_t* to) {
  int64_t first = 0;
  for (; first + 4 * kLanes <= columns; first += 4 * kLanes) {
    MultiplyColumns<4>(row, matrix + first, stride, depth, to + first);
  }
  for (; first < columns; first += kLanes) {
    uint32_t sums[kLanes];
    MultiplyColumns<1>(row, matrix + first, stride, depth, sums);
    __builtin_memcpy(to + first, sums, static_cast<size_t>(Least(kLanes, columns - first)) * sizeof(uint32_t));
  }
}

}  // namespace

const IntegerMatMulLoops IntegerMatMulLoops::PREHEAT_NATIVE = {MultiplyRow};

}  // namespace preheat
