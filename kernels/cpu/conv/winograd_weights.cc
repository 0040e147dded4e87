#include "kernels/cpu/conv/winograd_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/common/local_tensor.h"
#include "kernels/cpu/conv/winograd_points.h"
#include "kernels/cpu/gemm/float_panels.h"

namespace preheat {
namespace {

constexpr int64_t kFilters = WinogradWeights::kChunkFilters;
constexpr int kMaxPoints = 6;

// Point i of a line of three weights is their sum with the factors in row i.
using Factors = float[kMaxPoints][3];

constexpr double kA = kNearPoint;
constexpr double kB = kFarPoint;
constexpr double kNear = 1 / (2 * kA * kA * (kA * kA - kB * kB));
constexpr double kFar = 1 / (2 * kB * kB * (kB * kB - kA * kA));
constexpr Factors kFactorsOf2 = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
// clang-format off
constexpr Factors kFactorsOf4 = {{1 / (kA * kA * kB * kB), 0, 0},
                                 {kNear, kNear * kA, kNear * kA * kA},
                                 {kNear, -kNear * kA, kNear * kA * kA},
                                 {kFar, kFar * kB, kFar * kB * kB},
                                 {kFar, -kFar * kB, kFar * kB * kB},
                                 {0, 0, 1}};
// clang-format on

const Factors& FactorsOf(int64_t size) { return size == 2 ? kFactorsOf2 : kFactorsOf4; }

void Combine(const float (&factors)[3], const float* first, const float* second, const float* third,
             float* __restrict to) {
  const float a = factors[0];
  const float b = factors[1];
  const float c = factors[2];
  for (int64_t i = 0; i < kFilters; ++i) to[i] = a * first[i] + c * third[i] + b * second[i];
}

Status InferPack(const Call& call, Results& results) {
  const auto pack = call.attributes<PackWinogradAttributes>();
  const Tensor& weight = call.input(0);
  PREHEAT_TRY(WinogradWeights::Check(weight, pack.size));
  PREHEAT_TRY(CheckPackOperands(call, weight.sizes[0], pack.nr));
  if (pack.nr > kFilters) return Failure(Code::kUnsupported, "Winograd's panels cannot be {} wide", pack.nr);
  const int64_t floats[] = {WinogradWeights(weight, pack.size, pack.nr).total_floats()};
  results.Add(DType::kF32, floats);
  return Ok();
}

// Room for one chunk's filters as a plain panel.
Scratch PackScratch(const Call& call) {
  return {0, SaturatingMultiply(PanelFloats(ColumnLength(call.input(0)), kFilters), sizeof(float))};
}

Status RunPack(const Call& call) {
  const auto pack = call.attributes<PackWinogradAttributes>();
  const Tensor& weight = call.input(0);
  const WinogradWeights layout(weight, pack.size, pack.nr);
  // The channels are put before the taps, so that each window comes out in one piece.
  const int64_t sizes[] = {weight.sizes[0], weight.sizes[3], 3, 3};
  const int64_t strides[] = {weight.strides[0], weight.strides[3], weight.strides[1], weight.strides[2]};
  call.ParallelFor(layout.chunk_count(), [&](int64_t index, std::byte* scratch) {
    const int64_t first = index * kFilters;
    const int64_t count = std::min(kFilters, weight.sizes[0] - first);
    LocalTensor bias(call.input(1));
    if (bias.present()) bias.Slice(0, first, count);
    auto* plain = reinterpret_cast<float*>(scratch);
    PackPanels(LocalTensor({weight.data, weight.dtype, 4, sizes, strides}).Slice(0, first, count), bias, kFilters,
               plain);

    float* chunk = call.output().as<float>() + index * layout.chunk_floats();
    std::copy_n(plain, kFilters, chunk);
    for (int64_t panel = kFilters; panel < layout.chunk_floats(); panel += layout.panel_floats()) {
      std::fill_n(chunk + panel, pack.nr, 0.0F);
    }
    const auto* windows = reinterpret_cast<const WinogradWeights::Window*>(plain + kFilters);
    for (int64_t channel = 0; channel < weight.sizes[3]; ++channel) layout.Transform(windows[channel], channel, chunk);
  });
  return Ok();
}

}  // namespace

Status WinogradWeights::Check(const Tensor& weight, int64_t size) {
  if (weight.rank != 4 || weight.sizes[1] != 3 || weight.sizes[2] != 3) return Invalid("the window must be 3 by 3");
  return size == 2 || size == 4 ? Ok() : Failure(Code::kUnsupported, "there are no Winograd tiles of size {}", size);
}

WinogradWeights::WinogradWeights(const Tensor& weight, int64_t size, int64_t nr)
    : size_(size),
      nr_(nr),
      chunk_count_(DivideRoundingUp(weight.sizes[0], kChunkFilters)),
      panel_floats_(PanelFloats(weight.sizes[3], nr)) {}

void WinogradWeights::Transform(const Window& window, int64_t channel, float* chunk) const {
  const Factors& factors = FactorsOf(size_);
  float* to = chunk + PointOffset(0) + (1 + channel) * nr_;
  for (int64_t y = 0; y < size_ + 2; ++y) {
    float line[3][kFilters];
    for (int x = 0; x < 3; ++x) Combine(factors[y], window[0][x], window[1][x], window[2][x], line[x]);
    for (int64_t x = 0; x < size_ + 2; ++x) {
      float point[kFilters];
      Combine(factors[x], line[0], line[1], line[2], point);
      for (int64_t first = 0; first < kFilters; first += nr_, to += panel_floats_) {
        for (int64_t i = 0; i < nr_; i += 4) std::memcpy(to + i, point + first + i, 4 * sizeof(float));
      }
    }
  }
}

void WinogradWeights::Recover(const float* chunk, int64_t channel, Window& window) const {
  const Factors& factors = FactorsOf(size_);
  const int64_t points = size_ + 2;
  // A line's first and last points hold its ends, and the difference of the next two its middle.
  const auto recover_line = [&](const auto& point, int tap) -> float {
    if (tap == 1) return (point(1) - point(2)) / (2 * factors[1][1]);
    return tap == 0 ? point(0) / factors[0][0] : point(points - 1);
  };
  for (int64_t filter = 0; filter < kFilters; ++filter) {
    const float* first = chunk + PointOffset(0) + filter / nr_ * panel_floats_ + (1 + channel) * nr_ + filter % nr_;
    const int64_t step = point_floats();
    float largest = 0;
    for (int tap = 0; tap < 9; ++tap) {
      float& weight = window[tap / 3][tap % 3][filter];
      weight = recover_line(
          [&](int64_t y) { return recover_line([&](int64_t x) { return first[(y * points + x) * step]; }, tap % 3); },
          tap / 3);
      largest = std::max(largest, std::fabs(weight));
    }
    // What is only rounding error was a zero, which makes NaN of an infinity.
    for (int tap = 0; tap < 9; ++tap) {
      float& weight = window[tap / 3][tap % 3][filter];
      if (std::fabs(weight) < largest * 0x1p-20F) weight = 0;
    }
  }
}

constexpr Kernel kPackWinograd = Kernel("pack_winograd")
                                     .Attributes<PackWinogradAttributes>("nr size")
                                     .Inputs(1, 1)
                                     .Infer(InferPack)
                                     .NeedsScratch(PackScratch)
                                     .NeedsUnitAxis(LastAxisOfResult)
                                     .Run(RunPack)
                                     .Packs();

}  // namespace preheat
