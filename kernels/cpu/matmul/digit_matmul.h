// Multiplies floats by quantized weights on an integer microkernel, as accurately as a float GEMM would.
//
// A row is cut into digits: x = s1 d1 + s2 d2 + ..., where each d is a row of int8, and each step s is about 1/254 of
// the one before. The microkernel multiplies the digits as dynamically quantized rows, and their products are added.
// A row gets digits until what is left of it is below the rounding errors of a float sum. That takes three for f32, or
// four with outliers, and two for a half type. Integer products are four to eight times as fast as those of floats,
// and no weight is converted.
//
// A microkernel that multiplies in 16 bits anyway gets wide digits, of up to 16 bits, and so needs one or two fewer.
#pragma once

#include "kernels/cpu/gemm/epilogue.h"
#include "kernels/cpu/gemm/microkernels.h"

namespace preheat {

// The digits that a row of this dtype usually needs at most.
constexpr int64_t UsualDigits(DType dtype) { return IsHalf(dtype) ? 2 : 4; }

// Both take the call of a matmul by one matrix, whose weights have a layout for which IsGrouped holds.
int64_t DigitMatMulWorkerBytes(const Call& call, const GemmMicrokernel& microkernel, const WeightFormat& format);
void RunDigitMatMul(const Call& call, const GemmMicrokernel& microkernel, const WeightFormat& format,
                    const Epilogue& epilogue);

}  // namespace preheat
