// XNNPACK's int8 depthwise microkernels, as functions of Int8DepthwiseArgs.
#pragma once

#include "kernels/cpu/conv/int8_depthwise_microkernels.h"
#include "kernels/cpu/xnnpack/gemm.h"
#include "xnnpack/dwconv.h"

namespace preheat::xnnpack {

template <auto kInit, auto kMicrokernel>
void Int8Depthwise(const Int8DepthwiseArgs& args) {
  const xnn_qs8_qc8w_conv_minmax_params params = Int8Params<kInit>(args.out.requantization);
  for (int64_t i = 0; i < args.outputs; ++i) {
    kMicrokernel(args.channels, 1, const_cast<const int8_t**>(args.taps), args.panels,
                 args.out.data + i * args.out.stride, /*input_stride=*/0, /*output_increment=*/0,
                 /*input_offset=*/i * args.step, /*zero=*/nullptr, &params);
  }
}

}  // namespace preheat::xnnpack
