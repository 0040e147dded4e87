// Looks up embeddings in the packed weights of a matmul, so that a table which serves both is stored once. Each id
// names a column of the weights, and is i32 or i64. An id out of range is an error.
#pragma once

#include "kernels/cpu/gemm/layout_attributes.h"
#include "runtime/kernel.h"

namespace preheat {

// packed_gather(ids[...], packed) gives [..., K], in the dtype of the weights, which are from pack_matmul.
struct PackedGatherAttributes {
  FloatTile tile;
  int64_t n;
  int64_t k;
  int64_t allow_negative;  // Whether a negative id counts from the end.
};
extern const Kernel kPackedGather;

// quantized_packed_gather(ids[...], packed) gives the integers as i8[..., K], and their scales as f32[..., groups]. The
// weights are from pack_dynamic.
struct QuantizedPackedGatherAttributes {
  QuantizedWeightAttributes weights;
  int64_t allow_negative;
};
extern const Kernel kQuantizedPackedGather;

}  // namespace preheat
