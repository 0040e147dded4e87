// Builds a set of microkernels for one instruction set, which `Isa` describes:
//
//   Vector, kLanes    floats, with the arithmetic operators
//   kTileRows         how many rows of two vectors fit in the registers, with three to spare
//   Splat, Load, Store, StoreFirst(to, vector, count), MultiplyAdd(a, b, c), Clamp(x, low, high), Sum, Sqrt
//   Least, Greatest   of (a, b), which give b if the two are equal or either is NaN
//
// `Isa` must be local to its source file. So then is all code made from it, which keeps the linker from giving one
// file's instructions to another. For the same reason the loops call no inline library function.
#pragma once

#include "kernels/cpu/conv/depthwise_loops.h"
#include "kernels/cpu/conv/winograd_loops.h"
#include "kernels/cpu/elementwise/column_loops.h"
#include "kernels/cpu/elementwise/elementwise_loops.h"
#include "kernels/cpu/elementwise/row_loops.h"
#include "kernels/cpu/gemm/float_loops.h"

namespace preheat {

template <typename Isa>
constexpr Microkernels MakeMicrokernels() {
  return {{Isa::kTileRows, 2 * Isa::kLanes},
          GemmLoops<Isa>::Multiply,
          GemmLoops<Isa>::Deliver,
          DepthwiseLoops<Isa>::Convolve,
          {WinogradLoops<Isa, 2>::Input, WinogradLoops<Isa, 2>::Output},
          {WinogradLoops<Isa, 4>::Input, WinogradLoops<Isa, 4>::Output},
          GemmLoops<Isa>::DotRows,
          GemmLoops<Isa>::AddRows};
}

template <typename Isa>
constexpr VectorKernels MakeVectorKernels() {
  return {ElementwiseLoops<Isa>::Map,  ElementwiseLoops<Isa>::Combine, ColumnLoops<Isa>::Fold, RowLoops<Isa>::Fold,
          RowLoops<Isa>::DeviationsOf, RowLoops<Isa>::Standardize,     RowLoops<Isa>::Softmax, ColumnLoops<Isa>::Blend};
}

}  // namespace preheat
