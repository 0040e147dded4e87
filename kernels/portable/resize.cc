#include "kernels/portable/resize.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/tasks.h"
#include "kernels/portable/resize_axis.h"

namespace preheat {
namespace {

bool Blends(ResizeMode mode) { return mode == ResizeMode::kLinear || mode == ResizeMode::kCubic; }

int64_t Offset(const Tensor& image, int64_t batch, int64_t row, int64_t column, int64_t channel) {
  return batch * image.strides[0] + row * image.strides[1] + column * image.strides[2] + channel * image.strides[3];
}

template <typename Working>
class Resizing {
 public:
  Resizing(const Call& call, const ResizeAttributes& resize)
      : x_(call.input(0)),
        result_(call.output()),
        blends_(Blends(resize.mode)),
        rows_(resize, x_.sizes[1], result_.sizes[1], resize.height_scale),
        columns_(resize, x_.sizes[2], result_.sizes[2], resize.width_scale) {
    if (blends_ && x_.dtype == DType::kU8) {
      rows_.UseFixedPoint();
      columns_.UseFixedPoint();
    }
  }

  void Run(const Call& call) const {
    const int64_t height = result_.sizes[1];
    const int64_t width = result_.sizes[2];
    ForEachRange(call, result_.sizes[0] * height, width * x_.sizes[3], [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t line = begin; line < end; ++line) {
        blends_ ? BlendRow(line / height, line % height) : CopyRow(line / height, line % height);
      }
    });
  }

 private:
  using Taps = typename ResizeAxis<Working>::Taps;

  void CopyRow(int64_t batch, int64_t row) const {
    for (int64_t column = 0; column < result_.sizes[2]; ++column) {
      CopyRun(x_.at(Offset(x_, batch, rows_.Nearest(row), columns_.Nearest(column), 0)), x_.strides[3],
              result_.at(Offset(result_, batch, row, column, 0)), result_.strides[3], x_.sizes[3],
              ElementBytes(x_.dtype));
    }
  }

  void BlendRow(int64_t batch, int64_t row) const {
    const Taps down = rows_.TapsAt(row);
    for (int64_t column = 0; column < result_.sizes[2]; ++column) {
      const Taps across = columns_.TapsAt(column);
      InRuns(x_.sizes[3], [&](int64_t channel, int64_t count) {
        Working blend[kRunCapacity];
        Blend(rows_, down, count, blend, [&](int64_t source_row, Working* line) {
          Blend(columns_, across, count, line, [&](int64_t source_column, Working* values) {
            LoadRun(x_, Offset(x_, batch, source_row, source_column, channel), x_.strides[3], count, values);
          });
        });
        StoreRun(blend, count, result_, Offset(result_, batch, row, column, channel), result_.strides[3]);
      });
    }
  }

  // Sums the runs that fetch(input position, run) loads, each times its weight. A u8 image is rounded after each axis.
  template <typename Fetch>
  void Blend(const ResizeAxis<Working>& axis, const Taps& taps, int64_t count, Working* sums,
             const Fetch& fetch) const {
    std::fill_n(sums, count, 0);
    for (int64_t position = taps.first; position < taps.first + taps.count; ++position) {
      Working run[kRunCapacity];
      fetch(position, run);
      const Working weight = axis.Weight(taps, position);
      for (int64_t i = 0; i < count; ++i) sums[i] += weight * run[i];
    }
    if (x_.dtype != DType::kU8) return;
    for (int64_t i = 0; i < count; ++i) sums[i] = std::clamp<Working>(std::floor(sums[i] + Working{0.5}), 0, 255);
  }

  const Tensor& x_;
  const Tensor& result_;
  bool blends_;
  ResizeAxis<Working> rows_;
  ResizeAxis<Working> columns_;
};

Status RunResize(const Call& call) {
  const auto resize = call.attributes<ResizeAttributes>();
  const DType dtype = call.output().dtype;
  if (Blends(resize.mode) && (dtype == DType::kF64 || dtype == DType::kU8)) {
    Resizing<double>(call, resize).Run(call);
  } else {
    Resizing<float>(call, resize).Run(call);
  }
  return Ok();
}

Status InferAxis(const Call& call, int64_t input_size, int64_t wanted, double scale, int64_t& result_size) {
  constexpr double kMaxScale = 1e12;  // Keeps every position finite as a float.
  if (scale != 0 && !(scale >= 1 / kMaxScale && scale <= kMaxScale)) {
    return Invalid("a scale must be positive, and between 1e-12 and 1e12");
  }
  const double scaled = std::min<double>(static_cast<double>(input_size) * scale, kTooLarge);
  result_size = wanted != 0 ? wanted : static_cast<int64_t>(scaled);
  if ((input_size > 0 && result_size > 0) || call.sizes_are_bounds) return Ok();
  return Invalid("an axis of size {} cannot be resized to size {}", input_size, result_size);
}

}  // namespace

Status InferResize(const Call& call, Results& results) {
  const auto resize = call.attributes<ResizeAttributes>();
  const Tensor& x = call.input(0);
  if (x.rank != 4) return Invalid("the input must have rank 4, not {}", x.rank);
  if (!InRange(resize.mode, ResizeMode::kNearestExact)) return Invalid("there is no resize mode {}", resize.mode);
  if (Blends(resize.mode) && !IsFloat(x.dtype) && x.dtype != DType::kU8) {
    return Invalid("only float and u8 images can be interpolated");
  }
  TensorType& type = results.Add(x.dtype, x.shape());
  PREHEAT_TRY(InferAxis(call, x.sizes[1], resize.height, resize.height_scale, type.sizes[1]));
  return InferAxis(call, x.sizes[2], resize.width, resize.width_scale, type.sizes[2]);
}

constexpr Kernel kResize =
    Kernel("resize").Attributes<ResizeAttributes>(PREHEAT_RESIZE_FIELDS).Inputs(1).Infer(InferResize).Run(RunResize);

}  // namespace preheat
