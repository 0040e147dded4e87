// The arithmetic is in 16 bits, in loops of a fixed length, which compilers turn into NEON or SSE2.
#include "tasks/image/resample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace preheat::tasks {
namespace {

constexpr int kStrip = StripResampler::kStrip;
constexpr int kFractionBits = 5;
constexpr int16_t kWhite = 255 << kFractionBits;

// The first of two adjacent pixels, and the weight of the second.
struct Tap {
  int first;
  int16_t weight;
};

Tap TapOf(const AxisMap& map, int index) {
  const double place = std::clamp((index + 0.5) * map.size / map.result_size - 0.5, 0.0, map.size - 1.0);
  const int first = std::min(static_cast<int>(place), std::max(map.size - 2, 0));
  return {map.start + first, static_cast<int16_t>(std::min((place - first) * 32768, 32767.0))};
}

int16_t HighProduct(int16_t a, int16_t b) { return static_cast<int16_t>(a * b >> 16); }
int16_t Clamp(int value) { return std::min(std::max(static_cast<int16_t>(value), int16_t{0}), kWhite); }

int16_t Blend(int16_t first, int16_t second, int16_t weight) {
  return static_cast<int16_t>(first + HighProduct(static_cast<int16_t>((second - first) * 2), weight));
}

// Reads two bytes into one number, with the first in the low half.
uint16_t Pair(uint8_t first, uint8_t second) { return static_cast<uint16_t>(first | second << 8); }
uint16_t AdjacentPair(const uint8_t* bytes) {
  uint16_t pair = 0;
  std::memcpy(&pair, bytes, sizeof(pair));
  return pair;
}

const uint8_t* RowOf(const Component& component, int row) { return component.first + row * component.row_stride; }

}  // namespace

StripResampler::Matrix StripResampler::MatrixOf(preheat_color_space space) {
  const bool is_709 = space == PREHEAT_BT709_LIMITED || space == PREHEAT_BT709_FULL;
  const bool is_full = space == PREHEAT_BT601_FULL || space == PREHEAT_BT709_FULL;
  const double red = is_709 ? 0.2126 : 0.299, blue = is_709 ? 0.0722 : 0.114, green = 1 - red - blue;
  const auto chroma = [&](double factor) {
    return static_cast<int16_t>(std::lround(factor * 8192 * (is_full ? 1 : 255 / 224.0)));
  };
  return {static_cast<int16_t>(is_full ? 0 : 16),
          static_cast<uint16_t>(std::lround(8192 * (is_full ? 1 : 255 / 219.0))),
          chroma(2 * (1 - red)),
          chroma(-2 * (1 - blue) * blue / green),
          chroma(-2 * (1 - red) * red / green),
          chroma(2 * (1 - blue))};
}

StripResampler::StripResampler(const Frame& frame, AxisMap columns, AxisMap rows, int first_column)
    : frame_(frame),
      rows_(rows),
      matrix_(MatrixOf(frame.color_space)),
      width_(std::min(kStrip, columns.result_size - first_column)),
      step_(columns.size > 1 ? 1 : 0) {
  for (int i = 0; i < width_; ++i) {
    const Tap tap = TapOf(columns, first_column + i);
    lefts_[i] = tap.first;
    weights_[i] = tap.weight;
  }
}

void StripResampler::ReadRgb(int row, Line& line) const {
  for (int channel = 0; channel < 3; ++channel) {
    const uint8_t* samples = RowOf(frame_.components[channel], row);
    const size_t stride = frame_.components[channel].pixel_stride, step = step_ * stride;
    alignas(16) uint16_t pairs[kStrip] = {};
    for (int i = 0; i < width_; ++i) pairs[i] = Pair(samples[lefts_[i] * stride], samples[lefts_[i] * stride + step]);
    alignas(16) int16_t blended[kStrip];
    for (int i = 0; i < kStrip; ++i) {
      blended[i] = Blend(static_cast<int16_t>((pairs[i] & 255) << kFractionBits),
                         static_cast<int16_t>(pairs[i] >> 8 << kFractionBits), weights_[i]);
    }
    std::memcpy(line.channels[channel], blended, sizeof(blended));
  }
}

// Each pixel is converted and clamped before it is blended, as if the whole frame had been converted first.
void StripResampler::ReadYuv(int row, Line& line) const {
  const uint8_t* y = RowOf(frame_.components[0], row);
  const uint8_t* u = RowOf(frame_.components[1], row / 2);
  const uint8_t* v = RowOf(frame_.components[2], row / 2);
  const size_t u_stride = frame_.components[1].pixel_stride, v_stride = frame_.components[2].pixel_stride;
  // Android's three planes nearly always overlap like this too.
  const bool is_interleaved = u_stride == 2 && v_stride == 2 && step_ == 1 && (u + 1 == v || v + 1 == u);
  const bool is_v_first = is_interleaved && v + 1 == u;
  alignas(16) uint16_t lumas[kStrip] = {}, left_chromas[kStrip] = {}, right_chromas[kStrip] = {};
  if (is_interleaved) {
    const uint8_t* chromas = is_v_first ? v : u;
    for (int i = 0, count = width_; i < count; ++i) {
      const size_t x = static_cast<uint32_t>(lefts_[i]);
      lumas[i] = AdjacentPair(y + x);
      left_chromas[i] = AdjacentPair(chromas + (x & ~size_t{1}));
      right_chromas[i] = AdjacentPair(chromas + ((x + 1) & ~size_t{1}));
    }
  } else {
    for (int i = 0; i < width_; ++i) {
      const int left = lefts_[i], right = left + step_;
      lumas[i] = Pair(y[left], y[right]);
      left_chromas[i] = Pair(u[left / 2 * u_stride], v[left / 2 * v_stride]);
      right_chromas[i] = Pair(u[right / 2 * u_stride], v[right / 2 * v_stride]);
    }
  }

  // The first chroma makes blue and the second red, or the other way round.
  const Matrix m = matrix_;
  const int16_t first_own = is_v_first ? m.red_v : m.blue_u, first_green = is_v_first ? m.green_v : m.green_u;
  const int16_t second_own = is_v_first ? m.blue_u : m.red_v, second_green = is_v_first ? m.green_u : m.green_v;
  struct Color {
    int16_t first, green, second;
  };
  const auto convert = [=](int16_t luma, uint16_t chromas) {
    const auto above_black = static_cast<uint16_t>(std::max(static_cast<int16_t>(luma - m.black), int16_t{0}) << 8);
    const auto base = static_cast<uint16_t>(uint32_t{above_black} * m.y >> 16);
    const auto first = static_cast<int16_t>(chromas << 8 ^ 0x8000);
    const auto second = static_cast<int16_t>((chromas & 0xFF00) ^ 0x8000);
    return Color{Clamp(base + HighProduct(first, first_own)),
                 Clamp(base + HighProduct(first, first_green) + HighProduct(second, second_green)),
                 Clamp(base + HighProduct(second, second_own))};
  };
  alignas(16) int16_t blended[3][kStrip];
  for (int i = 0; i < kStrip; ++i) {
    const Color left = convert(static_cast<int16_t>(lumas[i] & 255), left_chromas[i]);
    const Color right = convert(static_cast<int16_t>(lumas[i] >> 8), right_chromas[i]);
    blended[0][i] = Blend(left.first, right.first, weights_[i]);
    blended[1][i] = Blend(left.green, right.green, weights_[i]);
    blended[2][i] = Blend(left.second, right.second, weights_[i]);
  }
  for (int i = 0; i < 3; ++i) std::memcpy(line.channels[is_v_first ? i : 2 - i], blended[i], sizeof(blended[i]));
}

const StripResampler::Line& StripResampler::LineAt(int row) {
  Line& line = lines_[row % 2];
  if (line.row != row) frame_.is_yuv ? ReadYuv(row, line) : ReadRgb(row, line);
  line.row = row;
  return line;
}

// A row without weight is not read. Scaling by an odd factor, such as from 1080 to 360, has only such pairs.
void StripResampler::Resample(int row, Pixels& pixels) {
  constexpr int kHalf = (1 << kFractionBits) / 2 + 1;  // The extra 1 makes up for products that were rounded down.
  const Tap tap = TapOf(rows_, row);
  const Line& upper = LineAt(tap.first);
  const Line& lower = tap.weight != 0 ? LineAt(tap.first + 1) : upper;
  Pixels result;
  for (int channel = 0; channel < 3; ++channel) {
    for (int i = 0; i < kStrip; ++i) {
      const int16_t blended = Blend(upper.channels[channel][i], lower.channels[channel][i], tap.weight);
      result.channels[channel][i] = static_cast<uint8_t>(static_cast<int16_t>(blended + kHalf) >> kFractionBits);
    }
  }
  pixels = result;
}

}  // namespace preheat::tasks
