#include "kernels/cpu/conv/winograd_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/cpu/conv/winograd_points.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

constexpr int64_t kFilters = WinogradWeights::kChunkFilters;
constexpr int kMaxSide = WinogradShape::kMaxSide;
constexpr int kMaxTaps = WinogradShape::kMaxTaps;
using Row = float[kFilters];

// A line of taps is taken for the coefficients of a polynomial. Each finite point holds the polynomial's value there,
// divided by that of the point's Lagrange polynomial. The last point holds the last tap.
struct Factors {
  constexpr Factors(int side, int taps) {
    const double four[] = {0, 1, -1};
    const double six[] = {0, kNearPoint, -kNearPoint, kFarPoint, -kFarPoint};
    const double* points = side == 4 ? four : six;
    for (int i = 0; i < side - 1; ++i) {
      double lagrange[kMaxSide] = {1};
      double value = 1;
      for (int j = 0; j < side - 1; ++j) {
        if (j == i) continue;
        for (int power = side - 1; power >= 0; --power)
          lagrange[power] = (power > 0 ? lagrange[power - 1] : 0) - points[j] * lagrange[power];
        value *= points[i] - points[j];
      }
      const double sign = value < 0 && i == 0 ? -1 : 1;  // The input transform has the first point's this way round.
      double power = 1;
      for (int tap = 0; tap < taps; ++tap, power *= points[i]) {
        to_point[i][tap] = static_cast<float>(sign * power / value);
        if (tap + 1 < taps) to_tap[tap][i] = static_cast<float>(sign * lagrange[tap]);
      }
    }
    to_point[side - 1][taps - 1] = to_tap[taps - 1][side - 1] = 1;
  }

  float to_point[kMaxSide][kMaxSide] = {};
  float to_tap[kMaxSide][kMaxSide] = {};
};

const Factors& FactorsOf(const WinogradShape::Axis& axis) {
  static constexpr Factors kFactors[] = {{1, 1}, {4, 2}, {4, 3}, {6, 3}, {6, 4}, {6, 5}};
  return kFactors[axis.points == 6 ? axis.taps() : axis.taps() - 1];
}

// Sums `count` rows that are `step` rows apart, times their factors.
void Combine(const float* factors, int64_t count, const Row* rows, int64_t step, Row& to) {
  Row sums = {};
  for (int64_t row = 0; row < count; ++row) {
    const float factor = factors[row];
    if (factor == 0) continue;
    for (int64_t i = 0; i < kFilters; ++i) sums[i] += factor * rows[row * step][i];
  }
  std::memcpy(to, sums, sizeof(sums));
}

Status InferPack(const Call& call, Results& results) {
  const auto pack = call.attributes<PackWinogradAttributes>();
  const Tensor& weight = call.input(0);
  PREHEAT_TRY(WinogradShape::Check(weight, pack));
  PREHEAT_TRY(CheckPackOperands(call, weight.sizes[0], pack.nr));
  if (pack.nr > kFilters) return Failure(Code::kUnsupported, "Winograd's panels cannot be {} wide", pack.nr);
  const WinogradShape shape(weight, pack);
  const int64_t floats[] = {WinogradWeights(shape, pack.nr).total_size()};
  results.Add(DType::kF32, floats);
  return Ok();
}

// Room for one chunk's filters as a plain panel.
Scratch PackScratch(const Call& call) {
  return {0, SaturatingMultiply(PanelFloats(ColumnLength(call.input(0)), kFilters), sizeof(float))};
}

// Transforms each piece of each channel. `plain` is one panel, whose rows are in the order of the channels and then of
// the taps.
void TransformPieces(const WinogradShape& shape, const WinogradWeights& layout, const float* plain, float* chunk) {
  const Runs& down = shape.down().pieces;
  const Runs& across = shape.across().pieces;
  const int64_t taps = shape.axes[0].pieces.size * down.size * across.size;
  for (int64_t piece = 0; piece < shape.piece_count; ++piece) {
    const Pixel first = shape.FirstTap(piece);
    const int64_t height = down.LengthFrom(first.at[1]);
    const int64_t width = across.LengthFrom(first.at[2]);
    WinogradWeights::Window window = {};
    for (int64_t channel = 0; channel < shape.channels; ++channel) {
      for (int64_t y = 0; y < height; ++y) {
        for (int64_t x = 0; x < width; ++x) {
          const int64_t line = first.at[0] * down.size + first.at[1] + y * down.step;
          const int64_t tap = line * across.size + first.at[2] + x * across.step;
          const int64_t row = channel * taps + (shape.conv.transposed != 0 ? taps - 1 - tap : tap);
          std::memcpy(window[y][x], plain + (1 + row) * kFilters, sizeof(Row));
        }
      }
      layout.Transform(window, piece * shape.channels + channel, chunk);
    }
  }
}

Status RunPack(const Call& call) {
  const auto pack = call.attributes<PackWinogradAttributes>();
  const Tensor& weight = call.input(0);
  const WinogradShape shape(weight, pack);
  const WinogradWeights layout(shape, pack.nr);
  // Inputs that take the transforms are below 2e19, so with smaller weights than this nothing overflows in f32. Weights
  // of f16 must still fit that type once they are transformed.
  const float limit = weight.dtype == DType::kF16 ? 1e3F : 1e12F;
  call.ParallelFor(layout.chunk_count(), [&](int64_t index, std::byte* scratch) {
    const int64_t matrix = index / layout.chunks_of_group();
    const int64_t in_group = index % layout.chunks_of_group() * kFilters;
    const int64_t first = matrix % shape.conv.groups * shape.filters + in_group;
    const int64_t count = std::min(kFilters, shape.filters - in_group);
    LocalTensor bias(call.input(1));
    if (bias.present()) bias.Slice(0, first, count);
    const Phase phase(shape.conv, weight, weight.rank - 2, matrix / shape.conv.groups);
    LocalTensor filters = shape.Ordered(phase.TapsOf(weight)).Slice(0, first, count);
    filters.InsertAxis(1, shape.channels, weight.stride(-1)).Select(kMaxSpatialRank + 2, 0);
    auto* plain = reinterpret_cast<float*>(scratch);
    PackPanels(filters, bias, kFilters, plain);

    float* chunk = call.output().as<float>() + index * layout.chunk_size();
    std::copy_n(plain, kFilters, chunk);
    for (int64_t panel = kFilters; panel < layout.chunk_size(); panel += layout.panel_size()) {
      std::fill_n(chunk + panel, pack.nr, 0.0F);
    }
    int too_large = 0;
    for (int64_t i = kFilters, end = PanelFloats(ColumnLength(filters), kFilters); i < end; ++i)
      too_large |= !(std::fabs(plain[i]) < limit);
    for (int64_t i = 0; too_large != 0 && i < kFilters; ++i)
      chunk[kFilters + i / pack.nr * layout.panel_size() + i % pack.nr] = 1;
    TransformPieces(shape, layout, plain, chunk);
  });
  return Ok();
}

}  // namespace

WinogradWeights::WinogradWeights(const WinogradShape& shape, int64_t nr)
    : shape_(shape), nr_(nr), panel_size_(PanelFloats(shape.terms(), nr)) {}

template <typename T>
void WinogradWeights::ReadRow(const T* row, int64_t stride, float* filters) const {
  for (int64_t first = 0; first < kFilters; first += nr_, row += stride) {
    if constexpr (std::is_same_v<T, float>) {
      for (int64_t i = 0; i < nr_; i += 4) std::memcpy(filters + first + i, row + i, 4 * sizeof(float));
    } else {
      ConvertToF32(DType::kF16, row, nr_, filters + first);
    }
  }
}

template <typename T>
void WinogradWeights::WriteRow(const float* filters, int64_t stride, T* row) const {
  for (int64_t first = 0; first < kFilters; first += nr_, row += stride) {
    if constexpr (std::is_same_v<T, float>) {
      for (int64_t i = 0; i < nr_; i += 4) std::memcpy(row + i, filters + first + i, 4 * sizeof(float));
    } else {
      ConvertFromF32(filters + first, nr_, DType::kF16, row);
    }
  }
}

void WinogradWeights::Transform(const Window& window, int64_t term, float* chunk) const {
  const int64_t height = shape_.down().taps();
  const int64_t width = shape_.across().taps();
  for (int64_t y = 0, index = 0; y < shape_.down().points; ++y) {
    Row line[kMaxTaps];
    for (int64_t x = 0; x < width; ++x)
      Combine(FactorsOf(shape_.down()).to_point[y], height, &window[0][x], kMaxTaps, line[x]);
    for (int64_t x = 0; x < shape_.across().points; ++x, ++index) {
      Row point;
      Combine(FactorsOf(shape_.across()).to_point[x], width, line, 1, point);
      WriteRow(IsPlain(chunk) ? window[index / width % height][index % width] : point, panel_size_,
               chunk + PointOffset(index) + (1 + term) * nr_);
    }
  }
}

template <typename T>
void WinogradWeights::RecoverWindow(const T* chunk, int64_t term, Window& window) const {
  const auto read = [&](int64_t point, float* to) {
    ReadRow(chunk + PointOffset(point) + (1 + term) * nr_, panel_size_, to);
  };
  const WinogradShape::Axis& down = shape_.down();
  const WinogradShape::Axis& across = shape_.across();
  const int64_t width = across.taps();
  const int64_t taps = down.taps() * width;
  if (IsPlain(chunk)) {
    for (int64_t tap = 0; tap < taps; ++tap) read(tap, window[tap / width][tap % width]);
    return;
  }
  Row lines[kMaxTaps][kMaxSide];
  for (int64_t y = 0; y < down.points; ++y) {
    Row points[kMaxSide];
    for (int64_t x = 0; x < across.points; ++x) read(y * across.points + x, points[x]);
    for (int64_t x = 0; x < width; ++x) Combine(FactorsOf(across).to_tap[x], across.points, points, 1, lines[x][y]);
  }
  Row largest = {};
  for (int64_t tap = 0; tap < taps; ++tap) {
    Row& weights = window[tap / width][tap % width];
    Combine(FactorsOf(down).to_tap[tap / width], down.points, lines[tap % width], 1, weights);
    for (int64_t i = 0; i < kFilters; ++i) largest[i] = std::max(largest[i], std::fabs(weights[i]));
  }
  // What is only rounding error was a zero, which makes NaN of an infinity.
  for (int64_t tap = 0; tap < taps; ++tap) {
    Row& weights = window[tap / width][tap % width];
    for (int64_t i = 0; i < kFilters; ++i) weights[i] = std::fabs(weights[i]) < largest[i] * 0x1p-18F ? 0 : weights[i];
  }
}

template <typename T>
void WinogradWeights::Recover(const T* chunk, int64_t first_term, int64_t count, int64_t height, int64_t width,
                              T* panels) const {
  const int64_t stride = PanelFloats(height * width * count, nr_);
  for (int64_t first = 0; first < kFilters; first += nr_) std::fill_n(panels + first / nr_ * stride, nr_, T{});
  for (int64_t channel = 0; channel < count; ++channel) {
    struct {
      Window window;
      float overread[kMaxLanes];
    } padded;
    RecoverWindow(chunk, first_term + channel, padded.window);
    for (int64_t tap = 0; tap < height * width; ++tap)
      WriteRow(padded.window[tap / width][tap % width], stride, panels + (1 + tap * count + channel) * nr_);
  }
}

template void WinogradWeights::Recover(const float*, int64_t, int64_t, int64_t, int64_t, float*) const;
template void WinogradWeights::Recover(const Float16*, int64_t, int64_t, int64_t, int64_t, Float16*) const;

constexpr Kernel kPackWinograd =
    PackKernel("pack_winograd")
        .Attributes<PackWinogradAttributes>("nr size strided:b piece_taps piece_axes groups transposed:b stride:[3]")
        .Inputs(1, 1)
        .Infer(InferPack)
        .NeedsScratch(PackScratch)
        .Run(RunPack);

}  // namespace preheat
