// What the fused conv chains in floats and in int8 have in common.
#pragma once

#include <algorithm>

#include "kernels/common/operands.h"
#include "kernels/cpu/gemm/partition.h"

namespace preheat {

// Runs the shape rule of one of a chain's convs alone. `type` is that conv's input, and becomes its result.
template <typename Attributes>
Status InferStage(const Call& chain, const Kernel& kernel, const Attributes& attributes, size_t weight,
                  TensorType& type, const Tensor& residual = kAbsent) {
  const LocalTensor x(type, nullptr);
  const Tensor inputs[] = {x, chain.input(weight), kAbsent, residual};
  const Words<Attributes> words(attributes);
  Call stage = chain;
  stage.kernel = &kernel;
  stage.inputs = {inputs, residual.present() ? gemm_input::kResidual + 1 : gemm_input::kWeight + 1};
  stage.attribute_words = words;
  Results results;
  PREHEAT_TRY(InferResults(stage, results));
  type = results[0];
  return Ok();
}

// The multiply-adds for one element of a chain's result. The first conv gives `height` x `width` pixels of `channels`,
// each a sum of `first_terms`.
inline int64_t StripMacs(const Call& call, int64_t height, int64_t width, int64_t channels, int64_t first_terms,
                         int64_t depthwise_taps) {
  const Tensor& out = call.output();
  const auto number = [](int64_t count) { return static_cast<double>(count); };
  const double pixels = number(height) * number(width) / number(std::max<int64_t>(out.sizes[1] * out.sizes[2], 1));
  const double each_channel = pixels * number(first_terms) + number(depthwise_taps) +
                              number(call.input(strip_input::kLast).present() ? out.sizes[3] : 0);
  return static_cast<int64_t>(
      std::min(each_channel * number(channels) / number(std::max<int64_t>(out.sizes[3], 1)), number(kMaxBytes)));
}

// Calls run(begin, end, worker's scratch) for bands of the result's lines, which are counted through all images. Each
// band computes the first conv's lines at its edges again, so only unequal workers get thin ones.
template <typename Run>
void ForEachBand(const Call& call, const Run& run) {
  constexpr int64_t kMinBandLines = 14;
  constexpr int64_t kMinThinBandLines = 4;
  const int64_t lines = call.output().sizes[0] * call.output().sizes[1];
  Partition bands{lines, 1, 1};
  if (call.workers > 1) {
    const int64_t each = std::clamp<int64_t>(lines / (call.workers * kMinBandLines), 1, 4);
    bands.parts = std::min(lines, std::clamp(lines / kMinThinBandLines, call.workers * each, TasksWanted(call, each)));
  }
  call.ParallelFor(bands.parts,
                   [&](int64_t band, std::byte* scratch) { run(bands.Start(band), bands.Start(band + 1), scratch); });
}

}  // namespace preheat
