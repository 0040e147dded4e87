#include "kernels/portable/roi_align.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/tasks.h"

namespace preheat {
namespace {

// Limits a bin's samples along one axis, and so the time that a region of an absurd size can take.
constexpr int64_t kMaxSamples = 4096;

// The two pixels between which a sample lies along one axis, as offsets in x, and their weights.
template <typename T>
struct Neighbours {
  int64_t offsets[2];
  T weights[2];
};

// How a region is divided along its height (axis 0) or its width (axis 1).
template <typename T>
class Division {
 public:
  Division(const Call& call, const T (&region)[5], int axis)
      : size_(call.input(0).sizes[axis + 1]), stride_(call.input(0).strides[axis + 1]) {
    const auto roi = call.attributes<RoiAlignAttributes>();
    const T shift = roi.aligned != 0 ? 0.5 : 0;
    start_ = region[2 - axis] * static_cast<T>(roi.scale) - shift;
    const T extent = region[4 - axis] * static_cast<T>(roi.scale) - shift - start_;
    bin_ = (roi.aligned != 0 ? extent : std::max<T>(extent, 1)) / static_cast<T>(call.output().sizes[axis + 1]);
    samples = roi.samples > 0 ? roi.samples
              : bin_ > 0      ? static_cast<int64_t>(std::ceil(std::min<T>(bin_, kMaxSamples + 1)))
                              : 0;
  }

  // Returns false if the sample is outside of the image.
  bool Locate(int64_t bin, int64_t sample, Neighbours<T>& found) const {
    const T position = start_ + static_cast<T>(bin) * bin_ + (static_cast<T>(sample) + T{0.5}) * bin_ / samples;
    if (!(position >= -1 && position <= static_cast<T>(size_)) || size_ == 0) return false;
    const T inside = std::clamp<T>(position, 0, static_cast<T>(size_ - 1));
    const int64_t low = std::min(static_cast<int64_t>(inside), size_ - 1);
    const T fraction = inside - static_cast<T>(low);
    found = {{low * stride_, std::min(low + 1, size_ - 1) * stride_}, {1 - fraction, fraction}};
    return true;
  }

  int64_t samples;

 private:
  int64_t size_;
  int64_t stride_;
  T start_;
  T bin_;
};

// Adds one sample to `count` sums. It works in whole groups, which compilers vectorize, and so may read past the last
// channel.
template <typename T>
void AddSample(const T* image, const Neighbours<T>& y, const Neighbours<T>& x, int64_t count, T* __restrict sums) {
  constexpr int64_t kGroup = 4;
  const T* pixels[] = {image + y.offsets[0] + x.offsets[0], image + y.offsets[0] + x.offsets[1],
                       image + y.offsets[1] + x.offsets[0], image + y.offsets[1] + x.offsets[1]};
  const T weights[] = {y.weights[0] * x.weights[0], y.weights[0] * x.weights[1], y.weights[1] * x.weights[0],
                       y.weights[1] * x.weights[1]};
  for (int64_t first = 0; first < count; first += kGroup) {
    for (int64_t i = 0; i < kGroup; ++i) {
      const int64_t c = first + i;
      sums[c] +=
          weights[0] * pixels[0][c] + weights[1] * pixels[1][c] + weights[2] * pixels[2][c] + weights[3] * pixels[3][c];
    }
  }
}

template <typename T>
void PoolRegion(const Call& call, const T (&region)[5], T* pooled) {
  const Tensor& out = call.output();
  const T* image = call.input(0).as<T>() + static_cast<int64_t>(region[0]) * call.input(0).strides[0];
  const Division<T> rows(call, region, 0);
  const Division<T> columns(call, region, 1);
  const auto divisor = static_cast<T>(std::max<int64_t>(rows.samples * columns.samples, 1));
  for (int64_t row = 0; row < out.sizes[1]; ++row) {
    for (int64_t column = 0; column < out.sizes[2]; ++column) {
      InRuns(out.sizes[3], [&](int64_t first, int64_t count) {
        T sums[kRunCapacity] = {};
        Neighbours<T> y;
        Neighbours<T> x;
        for (int64_t i = 0; i < rows.samples; ++i) {
          if (!rows.Locate(row, i, y)) continue;
          for (int64_t j = 0; j < columns.samples; ++j) {
            if (columns.Locate(column, j, x)) AddSample(image + first, y, x, count, sums);
          }
        }
        T* bin = pooled + row * out.strides[1] + column * out.strides[2] + first * out.strides[3];
        for (int64_t c = 0; c < count; ++c) bin[c * out.strides[3]] = sums[c] / divisor;
      });
    }
  }
}

template <typename T>
Status PoolRegions(const Call& call) {
  const Tensor& regions = call.input(1);
  const Tensor& out = call.output();
  const int64_t images = call.input(0).sizes[0];
  const auto load = [&](int64_t i, T* region) {
    LoadRun(regions, i * regions.strides[0], regions.strides[1], 5, region);
  };
  for (int64_t i = 0; i < regions.sizes[0]; ++i) {
    T region[5];
    load(i, region);
    if (!(region[0] > -1 && region[0] < static_cast<double>(images))) {
      return Invalid("region {} lies in none of the {} images", i, images);
    }
    if (std::max(Division<T>(call, region, 0).samples, Division<T>(call, region, 1).samples) > kMaxSamples) {
      return Invalid("a bin of region {} has more than {} samples along one axis", i, kMaxSamples);
    }
  }
  ForEachRange(call, out.sizes[0], out.ElementCount() / out.sizes[0] * 4, [&](int64_t begin, int64_t end, std::byte*) {
    for (int64_t i = begin; i < end; ++i) {
      T region[5];
      load(i, region);
      PoolRegion(call, region, out.as<T>() + i * out.strides[0]);
    }
  });
  return Ok();
}

Status InferRoiAlign(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  const Tensor& regions = call.input(1);
  const auto roi = call.attributes<RoiAlignAttributes>();
  if (!IsFloat(x.dtype) || IsHalf(x.dtype) || regions.dtype != x.dtype) {
    return Invalid("the images and the regions must both be f32 or f64");
  }
  if (x.rank != 4 || regions.rank != 2 || !call.Agree(regions.sizes[1], 5)) {
    return Invalid("the images must have rank 4, and the regions must be rows of five numbers");
  }
  const int64_t sizes[] = {regions.sizes[0], roi.height, roi.width, x.sizes[3]};
  results.Add(x.dtype, sizes);
  return Ok();
}

int ChannelsOfImages(const Call& /*call*/, size_t operand) { return operand == 0 ? 3 : kAnyAxis; }

Status RunRoiAlign(const Call& call) {
  return (IsDouble(call.input(0).dtype) ? PoolRegions<double> : PoolRegions<float>)(call);
}

}  // namespace

constexpr Kernel kRoiAlign = Kernel("roi_align")
                                 .Attributes<RoiAlignAttributes>("height width scale:f samples aligned:b")
                                 .Inputs(2)
                                 .Infer(InferRoiAlign)
                                 .NeedsUnitAxis(ChannelsOfImages)
                                 .Run(RunRoiAlign)
                                 .CanFail();

}  // namespace preheat
