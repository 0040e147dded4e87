// The frame is resized as it lies. Rotating and mirroring only change the steps by which the result is written, and
// normalizing and converting to the dtype are one table for each channel.
#include "tasks/image/fill.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "tasks/common/failure.h"
#include "tasks/common/halves.h"
#include "tasks/image/resample.h"
#include "tasks/image/vectors.h"

namespace preheat::tasks {
namespace {

// An axis of the input tensor. Its stride counts elements.
struct ImageAxis {
  int size;
  ptrdiff_t stride;
};

struct Canvas {
  ImageAxis channels, rows, columns;
};

Canvas CanvasOf(const preheat_value& input, int layout) {
  const int rank = input.rank;
  if (input.kind != PREHEAT_TENSOR || input.data == nullptr || input.sizes == nullptr || rank < 3 || rank > 4)
    RefuseArgument("the input must be a tensor with data, and with 3 or 4 axes");
  if (rank == 4 && input.sizes[0] != 1) RefuseArgument("the input must hold one image, not ", input.sizes[0]);
  ImageAxis axes[3];
  uint64_t elements = 1;
  for (int64_t i = 2, dense = 1; i >= 0; dense *= axes[i--].size) {
    const int64_t size = input.sizes[rank - 3 + i];
    const int64_t stride = input.strides != nullptr ? input.strides[rank - 3 + i] : dense;
    if (size < 1 || size > kMaxImageSize || stride < 0 || stride > INT32_MAX)
      RefuseArgument("an axis of the input has the size ", size, " and the stride ", stride);
    axes[i] = {static_cast<int>(size), static_cast<ptrdiff_t>(stride)};
    elements += (size - 1) * stride;
  }
  const size_t element_bytes = preheat_dtype_bytes(input.dtype);
  if (input.bytes != 0 && input.bytes < elements * element_bytes)
    RefuseArgument("the input has ", input.bytes, " bytes, but needs ", elements * element_bytes);
  if (element_bytes > 0 && reinterpret_cast<uintptr_t>(input.data) % element_bytes != 0)
    RefuseArgument("the input is not aligned for its dtype");

  if (layout < PREHEAT_INFER_LAYOUT || layout > PREHEAT_CHANNELS_LAST) RefuseArgument("there is no layout ", layout);
  const auto is_channels = [](const ImageAxis& axis) { return axis.size == 1 || axis.size == 3; };
  const bool is_first = layout == PREHEAT_INFER_LAYOUT ? is_channels(axes[0]) : layout == PREHEAT_CHANNELS_FIRST;
  const Canvas canvas = is_first ? Canvas{axes[0], axes[1], axes[2]} : Canvas{axes[2], axes[0], axes[1]};
  if (!is_channels(canvas.channels)) RefuseArgument("the input must have 1 or 3 channels, not ", canvas.channels.size);
  return canvas;
}

// Where an axis of the frame goes.
struct Placement {
  AxisMap map;
  bool goes_across;  // It becomes the input's columns.
  bool is_reversed;
  int offset;  // Where its pixels begin in the input.
};

// Fits the rotated frame, whose sizes are `sizes`, into the `room` of the input. Index 0 is across.
void Fit(int fit, const int (&sizes)[2], const int (&room)[2], Placement (&placements)[2]) {
  if (fit < PREHEAT_STRETCH || fit > PREHEAT_LETTERBOX) RefuseArgument("there is no fit ", fit);
  const double scales[] = {static_cast<double>(room[0]) / sizes[0], static_cast<double>(room[1]) / sizes[1]};
  const auto round = [](double size, int most) { return std::clamp(static_cast<int>(std::lround(size)), 1, most); };
  for (int i = 0; i < 2; ++i) {
    AxisMap& map = placements[i].map = {0, sizes[i], room[i]};
    if (fit == PREHEAT_CROP) map.size = round(room[i] / std::max(scales[0], scales[1]), sizes[i]);
    if (fit == PREHEAT_LETTERBOX) map.result_size = round(sizes[i] * std::min(scales[0], scales[1]), room[i]);
    const int before = (sizes[i] - map.size) / 2;
    map.start = placements[i].is_reversed ? sizes[i] - map.size - before : before;
    placements[i].offset = (room[i] - map.result_size) / 2;
  }
}

struct Geometry {
  Geometry(const Frame& frame, const preheat_image_options& options, const Canvas& canvas) {
    if (options.rotation % 90 != 0) RefuseArgument("the rotation must be a multiple of 90, not ", options.rotation);
    const int turns = (options.rotation / 90 % 4 + 4) % 4;
    const bool is_sideways = turns % 2 != 0;
    Placement placements[] = {{{}, true, (turns == 1 || turns == 2) != (options.mirror != 0), 0},
                              {{}, false, turns >= 2, 0}};
    const int sizes[] = {is_sideways ? frame.height : frame.width, is_sideways ? frame.width : frame.height};
    Fit(options.fit, sizes, {canvas.columns.size, canvas.rows.size}, placements);
    x = placements[is_sideways ? 1 : 0];
    y = placements[is_sideways ? 0 : 1];
  }

  const Placement& across() const { return x.goes_across ? x : y; }
  const Placement& down() const { return x.goes_across ? y : x; }

  Placement x, y;
};

// Gives one row of the transform.
void Invert(const Placement& placement, float& by_x, float& by_y, float& constant) {
  const AxisMap& map = placement.map;
  const double slope = (placement.is_reversed ? -1.0 : 1.0) * map.size / map.result_size;
  by_x = static_cast<float>(placement.goes_across ? slope : 0);
  by_y = static_cast<float>(placement.goes_across ? 0 : slope);
  constant = static_cast<float>(map.start + (placement.is_reversed ? map.size : 0) - slope * placement.offset);
}

template <typename Element>
class Painter {
 public:
  // `convert` takes a normalized value to an element.
  template <typename Convert>
  Painter(const preheat_image_options& options, const Canvas& canvas, void* data, const Convert& convert)
      : options_(options), canvas_(canvas), data_(static_cast<Element*>(data)) {
    for (int channel = 0; channel < canvas.channels.size; ++channel) {
      const float mean = options.mean[channel], deviation = options.std[channel] != 0 ? options.std[channel] : 1;
      if (!std::isfinite(mean) || !std::isfinite(deviation)) RefuseArgument("mean and std must be finite");
      for (int pixel = 0; pixel < 256; ++pixel)
        tables_[channel][pixel] = convert((static_cast<float>(pixel) / 255 - mean) / deviation);
      factors_[channel] = 1 / (255 * deviation);
      offsets_[channel] = -mean / deviation;
      for (int pixel = 0; pixel < 256; ++pixel)
        has_formula_ = has_formula_ && (kIsFloat || tables_[channel][pixel] == pixel);
    }
  }

  void Paint(const Frame& frame, const Geometry& geometry) const {
    Pad(geometry);
    Element* origin = data_;
    const ptrdiff_t x_step = StepOf(geometry.x, origin), y_step = StepOf(geometry.y, origin);
    for (int x = 0; x < geometry.x.map.result_size; x += kStrip) {
      StripResampler strip(frame, geometry.x.map, geometry.y.map, x);
      for (int y = 0; y < geometry.y.map.result_size; y += kBand) {
        StripResampler::Pixels band[kBand];
        const int height = std::min(kBand, geometry.y.map.result_size - y);
        Element* out = origin + x * x_step + y * y_step;
        for (int i = 0; i < height; ++i) {
          if (x_step == 1) PrefetchRow(out + i * y_step, strip.width());
          strip.Resample(y + i, band[i]);
        }
        // Each write goes along a row of the input, which is a column of the band if the frame is turned sideways.
        const auto* pixels = reinterpret_cast<const uint8_t*>(band);
        for (int i = 0; geometry.x.goes_across && i < height; ++i)
          WriteRow(band[i], strip.width(), out + i * y_step, x_step);
        for (int i = 0; !geometry.x.goes_across && i < strip.width(); ++i)
          Write<sizeof(band[0])>(pixels + i, height, out + i * x_step, y_step);
      }
    }
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<Element, float>;
  static constexpr int kBand = 32;  // How many rows of a strip are resampled before they are written.
  static constexpr int kRun = 32;   // How many pixels the vector loops write at a time.

  // Also moves `origin` to where the axis begins.
  ptrdiff_t StepOf(const Placement& placement, Element*& origin) const {
    const ptrdiff_t stride = placement.goes_across ? canvas_.columns.stride : canvas_.rows.stride;
    origin += stride * (placement.offset + (placement.is_reversed ? placement.map.result_size - 1 : 0));
    return placement.is_reversed ? -stride : stride;
  }

  // A strip's rows in the planes of the input are too short and too far apart for the hardware to foresee.
  [[gnu::always_inline]] void PrefetchRow(const Element* out, int count) const {
    constexpr int kLine = 64 / sizeof(Element);
    for (int channel = 0; channel < canvas_.channels.size; ++channel) {
      for (int i = 0; i < count; i += kLine) __builtin_prefetch(out + channel * canvas_.channels.stride + i, 1, 2);
    }
  }

  // Computes whole runs of adjacent pixels instead of looking them up, which vectorizes, and gives how many it wrote.
  template <int kStep>
  int WriteRuns(const StripResampler::Pixels& pixels, int count, Element* out) const {
    const ptrdiff_t channel_stride = canvas_.channels.stride;
    const int first = options_.bgr != 0 ? 2 : 0;
    CallVectorized([&] {
      for (int start = 0; start + kRun <= count; start += kRun) {
        Element planes[3][kRun], mixed[kRun][3];
        for (int channel = 0; channel < 3; ++channel) {
          const uint8_t* run = pixels.channels[std::abs(first - channel)] + start;
          const float factor = factors_[channel], offset = offsets_[channel];
          for (int i = 0; i < kRun; ++i)
            planes[channel][i] = kIsFloat ? static_cast<Element>(run[i] * factor + offset) : run[i];
          if (kStep == 1) std::memcpy(out + start + channel * channel_stride, planes[channel], sizeof(planes[channel]));
        }
        if (kStep == 1) continue;
        for (int i = 0; i < kRun; ++i) {
          mixed[i][0] = planes[0][i];
          mixed[i][1] = planes[1][i];
          mixed[i][2] = planes[2][i];
        }
        std::memcpy(out + 3 * start, mixed, sizeof(mixed));
      }
    });
    return count / kRun * kRun;
  }

  void WriteRow(const StripResampler::Pixels& pixels, int count, Element* out, ptrdiff_t step) const {
    int done = 0;
    if (has_formula_ && canvas_.channels.size == 3 && step == 1) done = WriteRuns<1>(pixels, count, out);
    if (has_formula_ && canvas_.channels.size == 3 && step == 3 && canvas_.channels.stride == 1)
      done = WriteRuns<3>(pixels, count, out);
    if (done < count) Write<1>(reinterpret_cast<const uint8_t*>(&pixels) + done, count - done, out + done * step, step);
  }

  // `first` points to the red of a pixel in StripResampler::Pixels, and the next pixel is kPixelStep further on.
  template <size_t kPixelStep>
  void Write(const uint8_t* first, int count, Element* out, ptrdiff_t step) const {
    const uint8_t *green = first + kStrip, *last = green + kStrip;
    const size_t end = count * kPixelStep;
    ptrdiff_t place = 0;
    if (canvas_.channels.size == 1) {  // Grey has the weights of BT.601.
      for (size_t i = 0; i < end; i += kPixelStep, place += step)
        out[place] = tables_[0][(19595 * first[i] + 38470 * green[i] + 7471 * last[i] + 32768) >> 16];
      return;
    }
    if (options_.bgr != 0) std::swap(first, last);
    const ptrdiff_t channel = canvas_.channels.stride;
    for (size_t i = 0; i < end; i += kPixelStep, place += step) {
      const Element values[] = {tables_[0][first[i]], tables_[1][green[i]], tables_[2][last[i]]};
      out[place] = values[0];
      out[place + channel] = values[1];
      out[place + 2 * channel] = values[2];
    }
  }

  void FillColumns(Element* row, int start, int end, Element value) const {
    const ptrdiff_t stride = canvas_.columns.stride;
    for (; stride == 1 && start + kRun <= end; start += kRun) std::fill_n(row + start, kRun, value);
    for (; start < end; ++start) row[start * stride] = value;
  }

  void Pad(const Geometry& geometry) const {
    const Placement &across = geometry.across(), &down = geometry.down();
    for (int row = 0; row < canvas_.rows.size; ++row) {
      const bool is_covered = row >= down.offset && row < down.offset + down.map.result_size;
      const int gap_start = is_covered ? across.offset : 0;
      const int gap_end = is_covered ? across.offset + across.map.result_size : 0;
      for (int channel = 0; channel < canvas_.channels.size; ++channel) {
        Element* out = data_ + row * canvas_.rows.stride + channel * canvas_.channels.stride;
        const Element padding = tables_[channel][options_.padding[channel]];
        FillColumns(out, 0, gap_start, padding);
        FillColumns(out, gap_end, canvas_.columns.size, padding);
      }
    }
  }

  const preheat_image_options& options_;
  Canvas canvas_;
  Element* data_;
  Element tables_[3][256];
  // An f32 element is also pixel * factor + offset, and an integer one may just be the pixel.
  bool has_formula_ = true;
  float factors_[3] = {};
  float offsets_[3] = {};
};

// Gives the bits of a quantized value.
template <typename Integer>
auto Quantizer(const preheat_image_options& options) {
  using Limits = std::numeric_limits<Integer>;
  if (!(options.scale >= 0) || std::isinf(options.scale)) RefuseArgument("the scale must be above 0");
  const bool is_plain = options.scale == 0;
  const double scale = is_plain ? 1.0 / 255 : options.scale;
  const double zero = !is_plain ? options.zero_point : sizeof(Integer) == 1 ? Limits::min() : 0;
  return [=](float value) {
    const double number = std::clamp<double>(std::nearbyint(value / scale) + zero, Limits::min(), Limits::max());
    return static_cast<std::make_unsigned_t<Integer>>(static_cast<Integer>(number));
  };
}

}  // namespace

preheat_transform FillImage(const preheat_frame& frame, const preheat_image_options& options,
                            const preheat_value& input) {
  const Frame source(frame);
  const Canvas canvas = CanvasOf(input, options.layout);
  const Geometry geometry(source, options, canvas);
  const auto paint = [&](const auto& convert) {
    Painter<decltype(convert(0.0F))>(options, canvas, input.data, convert).Paint(source, geometry);
  };
  switch (input.dtype) {
    case PREHEAT_F32:
      paint([](float value) { return value; });
      break;
    case PREHEAT_F16:
    case PREHEAT_BF16:
      paint(input.dtype == PREHEAT_F16 ? ToFloat16 : ToBFloat16);
      break;
    case PREHEAT_U8:
      paint(Quantizer<uint8_t>(options));
      break;
    case PREHEAT_I8:
      paint(Quantizer<int8_t>(options));
      break;
    case PREHEAT_I16:
      paint(Quantizer<int16_t>(options));
      break;
    default:
      RefuseArgument("the input must be f32, f16, bf16, u8, i8 or i16, not ", preheat_dtype_name(input.dtype));
  }
  preheat_transform transform = {};
  Invert(geometry.x, transform.xx, transform.xy, transform.x0);
  Invert(geometry.y, transform.yx, transform.yy, transform.y0);
  return transform;
}

}  // namespace preheat::tasks
