#include "kernels/cpu/gemm/dynamic_gemm.h"

#include <algorithm>

#include "kernels/common/strided_walk.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/pack_dynamic.h"

namespace preheat::dynamic {
namespace {

constexpr size_t kScales = 4;
// A block of staged rows and a block of weights stay in the level 2 cache together.
constexpr int64_t kRowBlockBytes = 192 * 1024;
constexpr int64_t kMaxBlockRows = 128;
constexpr int64_t kWeightBlockBytes = 24 * 1024;
// In weights times strips. Handing a task over costs about as much as a third of this.
constexpr int64_t kMinTaskWork = 48'000;
// Tasks beyond one for each worker even out their speeds, but each starts with nothing prefetched.
constexpr int64_t kAmpleTaskWork = 1'000'000;
constexpr int64_t kTasksPerWorker = 4;

static_assert(kMaxRows * kWidestPanel <= Epilogue::kBlockCapacity);

// A worker's scratch: the Epilogue's, and then the parts at these offsets.
struct Workspace {
  Workspace(const Call& call, const WeightFormat& format, const IntegerMicrokernels& set)
      : row_stride(RoundUp(set.staged_bytes(format), kAlignment)),
        block_rows(std::min(call.output().ElementCount() / format.columns,
                            std::clamp(kRowBlockBytes / row_stride, set.tile.rows, kMaxBlockRows))),
        spare(Epilogue::ScratchBytes(call)),
        scales(2 * spare),
        buffer(scales + RoundUp(block_rows * int64_t{sizeof(RowScale)}, kAlignment)),
        staged(buffer + RoundUp(format.depth, kAlignment)),
        bytes(staged + block_rows * row_stride) {}

  int64_t row_stride;
  int64_t block_rows;
  int64_t spare;
  int64_t scales;
  int64_t buffer;
  int64_t staged;
  int64_t bytes;
};

class Multiplication {
 public:
  Multiplication(const Call& call, const WeightLayout& layout, const LeftRows& left, const Epilogue& epilogue)
      : call_(call),
        format_(layout.format),
        set_(*FindSet(layout)),
        left_(left),
        epilogue_(epilogue),
        workspace_(call, format_, set_),
        out_(RowsOf(call.output())),
        residual_(RowsOf(epilogue.residual())),
        walk_({&out_, &residual_}, StridedWalk::Order::kRowMajor),
        panel_bytes_(set_.panel_bytes(format_)),
        rows_{walk_.element_count(), 1, DivideRoundingUp(walk_.element_count(), workspace_.block_rows)},
        columns_{format_.columns, set_.tile.columns, 1} {
    if (call.workers == 1) return;
    const int64_t work =
        SaturatingMultiply(DivideRoundingUp(rows_.count, set_.tile.rows) * format_.columns, format_.depth);
    const int64_t each = std::clamp<int64_t>(work / kAmpleTaskWork / call.workers, 1, kTasksPerWorker);
    const int64_t wanted = std::min(call.workers * each, work / kMinTaskWork);
    columns_.parts = std::clamp<int64_t>(DivideRoundingUp(wanted, rows_.parts), 1, columns_.units());
  }

  int64_t task_count() const { return rows_.parts * columns_.parts; }

  void RunTask(int64_t task, std::byte* scratch) const {
    const int64_t first_row = rows_.Start(task / columns_.parts);
    const int64_t end_row = rows_.Start(task / columns_.parts + 1);
    const int64_t end_column = columns_.Start(task % columns_.parts + 1);
    Stage(first_row, end_row, scratch);

    const int64_t width = columns_.unit;
    int64_t panels = Epilogue::kBlockCapacity / std::min(end_row - first_row, set_.tile.rows) / width;
    // A single strip reads each weight once, and so needs none to stay.
    if (end_row - first_row > set_.tile.rows) panels = std::clamp<int64_t>(kWeightBlockBytes / panel_bytes_, 1, panels);
    for (int64_t column = columns_.Start(task % columns_.parts); column < end_column; column += panels * width) {
      IntegerStrip strip{0,
                         std::min(panels * width, end_column - column),
                         scratch + workspace_.staged,
                         workspace_.row_stride,
                         reinterpret_cast<const RowScale*>(scratch + workspace_.scales),
                         call_.input(1).at(column / width * panel_bytes_),
                         panel_bytes_,
                         {},
                         reinterpret_cast<float*>(scratch + workspace_.spare)};
      walk_.ForEachRun(first_row, end_row, rows_.count, [&](const int64_t* offsets, int64_t length) {
        MultiplyRun(offsets, length, column, strip, scratch);
      });
    }
  }

 private:
  void Stage(int64_t first_row, int64_t end_row, std::byte* scratch) const {
    const Tensor& pairs = call_.input(kScales);
    const int64_t rows_per_pair = rows_.count / pairs.size(0);
    auto* scales = reinterpret_cast<RowScale*>(scratch + workspace_.scales);
    std::byte* staged = scratch + workspace_.staged;
    for (int64_t row = first_row; row < end_row; ++row, staged += workspace_.row_stride) {
      const float* pair = pairs.as<float>() + row / rows_per_pair * pairs.stride(0);
      const auto zero_point = static_cast<int8_t>(pair[1] > INT8_MIN ? std::min<float>(pair[1], INT8_MAX) : INT8_MIN);
      *scales++ = {zero_point, pair[0]};
      set_.stage(format_, left_.Get(row, zero_point, reinterpret_cast<int8_t*>(scratch + workspace_.buffer)), staged);
    }
  }

  // Leaves the strip at the rows that follow.
  void MultiplyRun(const int64_t* offsets, int64_t length, int64_t column, IntegerStrip& strip,
                   std::byte* scratch) const {
    for (int64_t done = 0; done < length; done += strip.rows) {
      strip.rows = StripRows(length - done, set_.tile.rows);
      std::byte* residual = residual_.present() ? residual_.at(offsets[1] + done * walk_.run_stride(1)) : nullptr;
      const Epilogue::Rows rows{strip.rows, out_.at(offsets[0] + done * walk_.run_stride(0)), walk_.run_stride(0),
                                residual, walk_.run_stride(1)};
      epilogue_.Block(rows, column, strip.columns, scratch, [&](const FloatOutput& to) {
        strip.to = to;
        set_.multiply(format_, strip);
      });
      strip.left += strip.rows * strip.left_stride;
      strip.scales += strip.rows;
    }
  }

  const Call& call_;
  const WeightFormat& format_;
  const IntegerMicrokernels& set_;
  const LeftRows& left_;
  const Epilogue& epilogue_;
  Workspace workspace_;
  Tensor out_;
  Tensor residual_;
  StridedWalk walk_;
  int64_t panel_bytes_;
  Partition rows_;
  Partition columns_;
};

}  // namespace

Status InferProduct(const Call& call, const Kernel& primitive, Span<const int64_t> weight_sizes,
                    Span<const int64_t> primitive_words, Results& results) {
  const auto [layout, dtype] = call.attributes<ProductAttributes>();
  const Tensor& scales = call.input(kScales);
  PREHEAT_TRY(CheckPackedWeights(call.input(1), layout));
  if (call.input(0).dtype != DType::kI8 || !ComputesInF32(dtype)) return Invalid("this takes i8, and gives floats");
  if (scales.dtype != DType::kF32 || scales.rank != 2 || !call.Agree(scales.size(1), 2)) {
    return Invalid("the scales and zero points must be pairs of f32");
  }
  Tensor operands[] = {call.input(0),
                       {nullptr, dtype, static_cast<int>(weight_sizes.size()), weight_sizes.data()},
                       call.input(2),
                       call.input(3)};
  operands[0].dtype = dtype;
  Call real = call;
  real.inputs = operands;
  real.attribute_words = primitive_words;
  PREHEAT_TRY(primitive.infer(real, results));
  if (!results[0].IsValid()) return Invalid("the result would be far too large");
  const int64_t rows = results[0].ElementCount() / layout.format.columns;
  if (rows != 0 && !call.Agree(scales.size(0) == 0 ? 1 : rows % scales.size(0), 0)) {
    return Invalid("{} rows cannot share {} scales", rows, scales.size(0));
  }
  return Ok();
}

Scratch ProductScratch(const Call& call) {
  const WeightLayout layout = call.attributes<ProductAttributes>().layout;
  return {0, Workspace(call, layout.format, *FindSet(layout)).bytes};
}

Status RunProduct(const Call& call, const LeftRows& left, const UnaryAttributes& activation) {
  PREHEAT_TRY(CheckPanelAlignment(call.input(1)));
  const WeightLayout layout = call.attributes<ProductAttributes>().layout;
  const Epilogue epilogue(call, activation);
  const Multiplication multiplication(call, layout, left, epilogue);
  call.ParallelFor(multiplication.task_count(),
                   [&](int64_t task, std::byte* scratch) { multiplication.RunTask(task, scratch); });
  return Ok();
}

}  // namespace preheat::dynamic
