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
    // Inputs that take the transforms are below 2e19, so with smaller weights than this nothing overflows.
    int too_large = 0;
    for (int64_t i = kFilters; i < PanelFloats(ColumnLength(weight), kFilters); ++i)
      too_large |= !(std::fabs(plain[i]) < 1e12F);
    for (int64_t i = 0; too_large != 0 && i < kFilters; ++i)
      chunk[kFilters + i / pack.nr * layout.panel_floats() + i % pack.nr] = 1;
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

void WinogradWeights::ReadRow(const float* row, int64_t stride, float* filters) const {
  for (int64_t first = 0; first < kFilters; first += nr_, row += stride) {
    for (int64_t i = 0; i < nr_; i += 4) std::memcpy(filters + first + i, row + i, 4 * sizeof(float));
  }
}

void WinogradWeights::WriteRow(const float* filters, int64_t stride, float* row) const {
  for (int64_t first = 0; first < kFilters; first += nr_, row += stride) {
    for (int64_t i = 0; i < nr_; i += 4) std::memcpy(row + i, filters + first + i, 4 * sizeof(float));
  }
}

void WinogradWeights::Transform(const Window& window, int64_t channel, float* chunk) const {
  const Factors& factors = FactorsOf(size_);
  for (int64_t y = 0, index = 0; y < size_ + 2; ++y) {
    float line[3][kFilters];
    for (int x = 0; x < 3; ++x) Combine(factors[y], window[0][x], window[1][x], window[2][x], line[x]);
    for (int64_t x = 0; x < size_ + 2; ++x, ++index) {
      float point[kFilters];
      Combine(factors[x], line[0], line[1], line[2], point);
      WriteRow(IsPlain(chunk) ? window[index % 9 / 3][index % 3] : point, panel_floats_,
               chunk + PointOffset(index) + (1 + channel) * nr_);
    }
  }
}

void WinogradWeights::RecoverWindow(const float* chunk, int64_t channel, Window& window) const {
  const auto read = [&](int64_t point, float* to) {
    ReadRow(chunk + PointOffset(point) + (1 + channel) * nr_, panel_floats_, to);
  };
  if (IsPlain(chunk)) {
    for (int tap = 0; tap < 9; ++tap) read(tap, window[tap / 3][tap % 3]);
    return;
  }
  // A line's first and last points hold its ends, and the difference of the next two its middle.
  const int64_t needed[] = {0, 1, 2, size_ + 1};
  const float first = 1 / FactorsOf(size_)[0][0];
  const float middle = 1 / (2 * FactorsOf(size_)[1][1]);
  float points[4][4][kFilters];
  for (int i = 0; i < 16; ++i) read(needed[i / 4] * (size_ + 2) + needed[i % 4], points[i / 4][i % 4]);
  float largest[kFilters] = {};
  for (int x = 0; x < 3; ++x) {
    for (int64_t i = 0; i < kFilters; ++i) {
      const auto tap_of = [&](int y) {
        return x == 0   ? points[y][0][i] * first
               : x == 1 ? (points[y][1][i] - points[y][2][i]) * middle
                        : points[y][3][i];
      };
      const float taps[] = {tap_of(0) * first, (tap_of(1) - tap_of(2)) * middle, tap_of(3)};
      for (int y = 0; y < 3; ++y) largest[i] = std::max(largest[i], std::fabs(window[y][x][i] = taps[y]));
    }
  }
  // What is only rounding error was a zero, which makes NaN of an infinity.
  for (int tap = 0; tap < 9; ++tap) {
    float* weights = window[tap / 3][tap % 3];
    for (int64_t i = 0; i < kFilters; ++i) weights[i] = std::fabs(weights[i]) < largest[i] * 0x1p-20F ? 0 : weights[i];
  }
}

void WinogradWeights::Recover(const float* chunk, int64_t first_channel, int64_t count, float* panels) const {
  constexpr float kZeros[kFilters] = {};
  const int64_t stride = PanelFloats(9 * count, nr_);
  WriteRow(kZeros, stride, panels);
  for (int64_t channel = 0; channel < count; ++channel) {
    Window window;
    RecoverWindow(chunk, first_channel + channel, window);
    for (int tap = 0; tap < 9; ++tap)
      WriteRow(window[tap / 3][tap % 3], stride, panels + (1 + tap * count + channel) * nr_);
  }
}

constexpr Kernel kPackWinograd = PackKernel("pack_winograd")
                                     .Attributes<PackWinogradAttributes>("nr size")
                                     .Inputs(1, 1)
                                     .Infer(InferPack)
                                     .NeedsScratch(PackScratch)
                                     .Run(RunPack);

}  // namespace preheat
