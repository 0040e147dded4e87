// The microkernels that Preheat has of its own. Each file in this folder compiles the shared loops for one instruction
// set, with that set's compiler flags, and must call no inline library function: the linker could otherwise give one
// file's instructions to another.
#pragma once

#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/conv/int8_depthwise_microkernels.h"
#include "kernels/cpu/gemm/gemm_args.h"
#include "kernels/cpu/isa/vector_kernels.h"

// For the tables: the address of an object in a build for that architecture, and otherwise null.
#if defined(__x86_64__)
#define ON_X86(...) &__VA_ARGS__
#else
#define ON_X86(...) nullptr
#endif
#if defined(__aarch64__)
#define ON_ARM64(...) &__VA_ARGS__
#else
#define ON_ARM64(...) nullptr
#endif
#if defined(__arm__)
#define ON_ARM32(...) &__VA_ARGS__
#else
#define ON_ARM32(...) nullptr
#endif
#if defined(__aarch64__) || defined(__arm__)
#define ON_ARM(...) &__VA_ARGS__
#else
#define ON_ARM(...) nullptr
#endif

namespace preheat {

// The rows of kBaselineF32Gemm's tile. Without a fused multiply-add the products need a register too, so fewer fit.
#if defined(__aarch64__)
inline constexpr int kBaselineRows = 6;
#else
inline constexpr int kBaselineRows = 5;
#endif

extern const GemmFunctions kBaselineF32Gemm;
extern const GemmFunctions kBaselineGroupedGemm;
void BaselineInt8Depthwise(const Int8DepthwiseArgs& args);

extern const F16Loops kEmulatedF16Loops;
extern const GemmFunctions kEmulatedF16Gemm;
extern const GemmFunctions kAvx2F32Gemm;
extern const GemmFunctions kAvx2Int8Gemm;
extern const GemmFunctions kAvx2DynamicInt8Gemm;
extern const GemmFunctions kAvx2GroupedGemm;
void Avx2Int8Depthwise(const Int8DepthwiseArgs& args);

extern const GemmFunctions kAvx512F32Gemm;
extern const GemmFunctions kAvx512Bf16Gemm;
extern const GemmFunctions kAvx512VnniInt8Gemm;
extern const GemmFunctions kAvx512VnniDynamicInt8Gemm;
extern const GemmFunctions kAvx512VnniGroupedGemm;
void Avx512VnniInt8Depthwise(const Int8DepthwiseArgs& args);

extern const GemmFunctions kDotProductGroupedGemm;
extern const GemmFunctions kI8mmGroupedGemm;
extern const GemmFunctions kNeonF16Gemm;
extern const F16Kernels kNeonF16Kernels;
extern const F16Loops kNeonF16Loops;

}  // namespace preheat
