// The matmuls of a mixture of experts, in which each row chooses its matrix of weights.
#pragma once

#include "kernels/cpu/matmul/packed_matmul.h"

namespace preheat {

// expert_matmul(x[..., K], packed[E, ...], ids) multiplies each row of x by the matrix that its id names, and gives
// [..., N]. The ids are i32 or i64, and they and the rows of x broadcast to one shape. An id out of range is an error.
// The weights are from pack_matmul. The rows of one expert are multiplied together, as packed_matmul does it.
struct ExpertMatMulAttributes {
  PackedMatMulAttributes each;
  int64_t allow_negative;  // Whether a negative id counts from the end.
};
extern const Kernel kExpertMatMul;

// weight_only_expert_matmul is the same for weight_only_matmul. Its weights are one matrix from pack_dynamic, which has
// the columns of all experts one after another. Each expert has whole panels.
struct WeightOnlyExpertMatMulAttributes {
  WeightOnlyMatMulAttributes all;
  int64_t experts;
  int64_t allow_negative;
};
extern const Kernel kWeightOnlyExpertMatMul;

}  // namespace preheat
