// A resize blends along one axis and then along the other. Blending columns is the costlier step, so it is done on
// whichever of the two images has fewer rows.
#include "kernels/cpu/elementwise/vector_resize.h"

#include <utility>

#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/axis/panels.h"
#include "kernels/cpu/copy/copy_loops.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/image/resize_loops.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/resize_axis.h"

namespace preheat {
namespace {

bool Blends(const ResizeAttributes& resize) {
  return resize.mode == ResizeMode::kLinear || resize.mode == ResizeMode::kCubic;
}

int64_t RowFloats(const Tensor& image) { return RoundUp(image.sizes[2] * image.sizes[3], kAlignment / 4); }

// The rows of the input that are kept after their columns have been blended.
int64_t KeptRows(const Call& call) {
  return std::min<int64_t>(call.attributes<ResizeAttributes>().mode == ResizeMode::kCubic ? 4 : 2,
                           call.input(0).sizes[1]);
}

// With antialiasing, a pixel is a tap of at most 6 others on the side that has fewer, and has at most 6 on the other.
int64_t MostWeights(const Call& call) {
  const bool antialias = call.attributes<ResizeAttributes>().antialias != 0;
  return SaturatingMultiply(call.output().sizes[2] + (antialias ? call.input(0).sizes[2] : 0), antialias ? 6 : 4);
}

// The taps of each column. A worker has two rows as wide as the input, and the kept rows and one more as wide as the
// result.
Scratch ResizeScratch(const Call& call) {
  const int64_t width = call.output().sizes[2];
  if (!Blends(call.attributes<ResizeAttributes>())) return {SaturatingMultiply(width, sizeof(int64_t)), 0};
  const int64_t floats = SaturatingAdd(SaturatingMultiply(RowFloats(call.input(0)), 2),
                                       SaturatingMultiply(RowFloats(call.output()), KeptRows(call) + 1));
  return {SaturatingAdd(SaturatingMultiply(width, sizeof(ColumnTaps)),
                        SaturatingMultiply(MostWeights(call), sizeof(float))),
          SaturatingMultiply(floats, sizeof(float))};
}

class Resizing {
 public:
  explicit Resizing(const Call& call)
      : call_(call),
        resize_(call.attributes<ResizeAttributes>()),
        x_(call.input(0)),
        result_(call.output()),
        height_(result_.sizes[1]),
        width_(result_.sizes[2]),
        channels_(result_.sizes[3]),
        rows_(resize_, x_.sizes[1], height_, resize_.height_scale),
        columns_(resize_, x_.sizes[2], width_, resize_.width_scale) {}

  // A row that has the same source as the one above it is a copy of that one.
  void PickNearest() const {
    auto* indices = reinterpret_cast<int64_t*>(call_.shared_scratch);
    for (int64_t column = 0; column < width_; ++column) indices[column] = columns_.Nearest(column);
    const int64_t bytes = ElementBytes(x_.dtype);
    const int64_t step = result_.strides[2];
    ForEachRows([&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
      const std::byte* last_source = nullptr;
      std::byte* last_row = nullptr;
      for (int64_t line = begin; line < end; ++line) {
        const std::byte* source = RowOf(x_, line / height_, rows_.Nearest(line % height_));
        std::byte* row = RowOf(result_, line / height_, line % height_);
        if (source == last_source && step == channels_) {
          CopyRun(last_row, 1, row, 1, width_ * channels_, bytes);
        } else {
          HostLoops<CopyLoops>().gather(
              {source, 0, row, step * bytes, indices, 1, x_.strides[2] * bytes, width_, channels_ * bytes});
        }
        last_source = source;
        last_row = row;
      }
    });
  }

  void Blend() const {
    FillTaps();
    const bool rows_first = resize_.antialias != 0 || height_ <= x_.sizes[1];
    ForEachRows([&](int64_t begin, int64_t end, std::byte* scratch) {
      Buffers buffers{reinterpret_cast<float*>(scratch), RowFloats(x_), RowFloats(result_)};
      for (int64_t line = begin; line < end; ++line) {
        const Patch row(RowOf(result_, line / height_, line % height_), result_.dtype, result_.strides[2], 1);
        float* to = IsDense(result_) ? row.panel().data : buffers.Result();
        const Taps taps = rows_.TapsAt(line % height_);
        rows_first ? BlendRowsFirst(line / height_, taps, buffers, to)
                   : BlendColumnsFirst(line / height_, taps, buffers, to);
        if (!IsDense(result_)) StorePanel({to, channels_}, width_, channels_, row);
      }
    });
  }

 private:
  using Taps = ResizeAxis<float>::Taps;

  struct Buffers {
    float* Loaded() const { return data; }
    float* Sum() const { return data + input_floats; }
    float* Result() const { return data + 2 * input_floats; }
    float* Kept(int64_t slot) const { return Result() + (slot + 1) * result_floats; }

    float* data;
    int64_t input_floats;
    int64_t result_floats;
    int64_t kept_rows[ResizeLoops::kMaxRows] = {-1, -1, -1, -1};  // These are counted through the whole batch.
  };

  static std::byte* RowOf(const Tensor& image, int64_t batch, int64_t row) {
    return image.at(batch * image.strides[0] + row * image.strides[1]);
  }
  bool IsDense(const Tensor& image) const { return image.dtype == DType::kF32 && image.strides[2] == channels_; }
  ColumnTaps* column_taps() const { return reinterpret_cast<ColumnTaps*>(call_.shared_scratch); }

  // A task has at least 16 rows, since it begins with none kept.
  template <typename Body>
  void ForEachRows(const Body& body) const {
    ForEachRange(call_, result_.sizes[0] * height_, std::min<int64_t>(width_ * channels_, 1024), body);
  }

  void FillTaps() const {
    auto* weights = reinterpret_cast<float*>(column_taps() + width_);
    for (int64_t column = 0, room = MostWeights(call_); column < width_; ++column) {
      const Taps taps = columns_.TapsAt(column);
      const int64_t count = std::min(taps.count, room);
      column_taps()[column] = {taps.first * channels_, count, weights};
      for (int64_t i = 0; i < count; ++i) *weights++ = columns_.Weight(taps, taps.first + i);
      room -= count;
    }
  }

  const float* FetchRow(int64_t batch, int64_t row, const Buffers& buffers) const {
    const Patch patch(RowOf(x_, batch, row), x_.dtype, x_.strides[2], 1);
    if (IsDense(x_)) return patch.panel().data;
    LoadPanel(patch, x_.sizes[2], channels_, {buffers.Loaded(), channels_});
    return buffers.Loaded();
  }

  // The sum so far is the first row of each later step. Rows that have to be loaded are added one at a time.
  void BlendRowsFirst(int64_t batch, const Taps& taps, const Buffers& buffers, float* to) const {
    const int64_t length = x_.sizes[2] * channels_;
    const float* rows[ResizeLoops::kMaxRows];
    float weights[ResizeLoops::kMaxRows];
    int64_t count = 0;
    for (int64_t i = 0; i < taps.count; ++i) {
      rows[count] = FetchRow(batch, taps.first + i, buffers);
      weights[count++] = rows_.Weight(taps, taps.first + i);
      const bool is_last = i == taps.count - 1;
      if (is_last ? count == 1 && weights[0] == 1 : IsDense(x_) && count < ResizeLoops::kMaxRows) continue;
      loops_.blend_rows(rows, weights, std::exchange(count, 1), length, buffers.Sum());
      rows[0] = buffers.Sum();
      weights[0] = 1;
    }
    if (count == 0) return static_cast<void>(std::fill_n(to, width_ * channels_, 0));
    loops_.blend_columns(rows[0], column_taps(), width_, channels_, to);
  }

  void BlendColumnsFirst(int64_t batch, const Taps& taps, Buffers& buffers, float* to) const {
    const float* rows[ResizeLoops::kMaxRows];
    float weights[ResizeLoops::kMaxRows];
    const int64_t slots = KeptRows(call_);
    const int64_t count = std::min(taps.count, slots);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = taps.first + i;
      const int64_t number = batch * x_.sizes[1] + row;
      float* kept = buffers.Kept(row % slots);
      if (std::exchange(buffers.kept_rows[row % slots], number) != number) {
        loops_.blend_columns(FetchRow(batch, row, buffers), column_taps(), width_, channels_, kept);
      }
      rows[i] = kept;
      weights[i] = rows_.Weight(taps, row);
    }
    loops_.blend_rows(rows, weights, count, width_ * channels_, to);
  }

  const ResizeLoops& loops_ = HostLoops<ResizeLoops>();
  const Call& call_;
  ResizeAttributes resize_;
  const Tensor& x_;
  const Tensor& result_;
  int64_t height_;
  int64_t width_;
  int64_t channels_;
  ResizeAxis<float> rows_;
  ResizeAxis<float> columns_;
};

Status InferVectorResize(const Call& call, Results& results) {
  return (Blends(call.attributes<ResizeAttributes>()) ? InferAsReplacedInFloats : InferAsReplaced)(call, results);
}

Status RunResize(const Call& call) {
  if (Blends(call.attributes<ResizeAttributes>())) {
    Resizing(call).Blend();
  } else if (call.input(0).ExtentBytes() <= INT32_MAX) {
    Resizing(call).PickNearest();
  } else {
    return kResize.run(call);
  }
  return Ok();
}

}  // namespace

constexpr Kernel kVectorResize = Kernel("vector_resize")
                                     .Replaces(kResize)
                                     .Attributes<ResizeAttributes>(PREHEAT_RESIZE_FIELDS)
                                     .Inputs(1)
                                     .Infer(InferVectorResize)
                                     .Run(RunResize)
                                     .NeedsScratch(ResizeScratch)
                                     .NeedsUnitAxis(LastAxisOfEach);

}  // namespace preheat
