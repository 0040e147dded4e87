#include "tasks/image/resample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tasks/image/vectors.h"

namespace preheat::tasks {
namespace {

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
  for (int i = 0; i < kStrip; ++i) {
    const Tap tap = TapOf(columns, first_column + std::min(i, width_ - 1));
    lefts_[i] = tap.first;
    weights_[i] = tap.weight;
  }
  const Component &u = frame.components[1], &v = frame.components[2];
  is_interleaved_ = frame.is_yuv && step_ == 1 && u.pixel_stride == 2 && v.pixel_stride == 2 &&
                    u.row_stride == v.row_stride && (u.first + 1 == v.first || v.first + 1 == u.first);
  is_v_first_ = is_interleaved_ && v.first + 1 == u.first;
  lumas_.Aim(lefts_, frame.width);
  for (int side = 0; side < 2; ++side) {
    int32_t places[kStrip];
    for (int i = 0; i < kStrip; ++i) places[i] = (lefts_[i] + side) & ~1;
    chromas_[side].Aim(places, (frame.width + 1) & ~1);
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

void StripResampler::ReadChromas(int row) {
  const Component &u = frame_.components[1], &v = frame_.components[2];
  const Matrix m = matrix_;
  chroma_row_ = row;
  for (int side = 0; side < 2; ++side) {
    alignas(16) uint16_t pairs[kStrip];
    if (is_interleaved_) chromas_[side].Pick(RowOf(is_v_first_ ? v : u, row), pairs);
    for (int i = 0; !is_interleaved_ && i < kStrip; ++i) {
      const size_t column = (lefts_[i] + side * step_) / 2;
      pairs[i] = Pair(RowOf(u, row)[column * u.pixel_stride], RowOf(v, row)[column * v.pixel_stride]);
    }
    const auto tint = [&](int u_shift, int v_shift) {
      for (int i = 0; i < kStrip; ++i) {
        const auto blue = static_cast<int16_t>((pairs[i] << u_shift & 0xFF00) ^ 0x8000);
        const auto red = static_cast<int16_t>((pairs[i] << v_shift & 0xFF00) ^ 0x8000);
        tints_[side][0][i] = HighProduct(red, m.red_v);
        tints_[side][1][i] = static_cast<int16_t>(HighProduct(blue, m.green_u) + HighProduct(red, m.green_v));
        tints_[side][2][i] = HighProduct(blue, m.blue_u);
      }
    };
    is_v_first_ ? tint(0, 8) : tint(8, 0);
  }
}

// Each pixel is converted and clamped before it is blended, as if the whole frame had been converted first.
void StripResampler::ReadYuv(int row) {
  if (chroma_row_ != row / 2) ReadChromas(row / 2);
  const uint8_t* y = RowOf(frame_.components[0], row);
  alignas(16) uint16_t pairs[kStrip];
  step_ == 1 ? lumas_.Pick(y, pairs) : void(std::fill_n(pairs, kStrip, Pair(y[lefts_[0]], y[lefts_[0]])));
  const auto brightness = [black = matrix_.black, factor = matrix_.y](int luma) {
    const auto above_black = static_cast<uint16_t>(std::max(static_cast<int16_t>(luma - black), int16_t{0}) << 8);
    return static_cast<uint16_t>(uint32_t{above_black} * factor >> 16);
  };
  auto& blended = lines_[row % 2].channels;
  for (int i = 0; i < kStrip; ++i) {
    const uint16_t left = brightness(pairs[i] & 255), right = brightness(pairs[i] >> 8);
    const auto blend = [&](int channel) {
      return Blend(Clamp(left + tints_[0][channel][i]), Clamp(right + tints_[1][channel][i]), weights_[i]);
    };
    blended[0][i] = blend(0);
    blended[1][i] = blend(1);
    blended[2][i] = blend(2);
  }
}

const StripResampler::Line& StripResampler::LineAt(int row) {
  Line& line = lines_[row % 2];
  if (line.row != row) frame_.is_yuv ? ReadYuv(row) : ReadRgb(row, line);
  line.row = row;
  return line;
}

// A row without weight is not read. Scaling by an odd factor, such as from 1080 to 360, has only such pairs.
void StripResampler::Resample(int row, Pixels& pixels) {
  constexpr int kHalf = (1 << kFractionBits) / 2 + 1;  // The extra 1 makes up for products that were rounded down.
  const Tap tap = TapOf(rows_, row);
  CallVectorized([&] {
    const int16_t weight = tap.weight;
    const Line* lines[2] = {};
    for (int i = 0; i < 2; ++i) lines[i] = &LineAt(tap.first + (weight != 0 ? i : 0));
    const Line &upper = *lines[0], &lower = *lines[1];
    Pixels result;
    for (int channel = 0; channel < 3; ++channel) {
      for (int i = 0; i < kStrip; ++i) {
        const int16_t blended = Blend(upper.channels[channel][i], lower.channels[channel][i], weight);
        result.channels[channel][i] = static_cast<uint8_t>(static_cast<int16_t>(blended + kHalf) >> kFractionBits);
      }
    }
    pixels = result;
  });
}

}  // namespace preheat::tasks
