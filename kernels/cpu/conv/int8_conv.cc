// The left matrix has a row for each output pixel. A block of its rows at a time is copied into scratch, unless the
// input already is that matrix. So the taps are adjacent, and a few channels waste no part of a microkernel's depth.
#include "kernels/cpu/conv/int8_conv.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/strided_walk.h"
#include "kernels/cpu/gemm/conv_geometry.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/float_panels.h"

namespace preheat {
namespace {

// A block of weights stays in the level 1 cache while the rows of a block pass it.
constexpr int64_t kWeightBlockBytes = 16 * 1024;
constexpr int64_t kMinTaskWork = 800'000;  // In multiply-adds.
constexpr int64_t kTasksPerWorker = 4;
constexpr int64_t kChunk = Int8Gemm::kConversionStep / 2;

// The two parts of a worker's scratch: a block of gathered rows, and the same converted.
struct RowBlock {
  RowBlock(const Int8Gemm& gemm, int64_t depth)
      : rows(RoundUp(depth <= 128    ? 96
                     : depth <= 2048 ? 54
                                     : 30,
                     gemm.tile.rows)),
        stride(RoundUp(depth, kChunk) + kChunk),  // With room for the last chunk to overshoot.
        gathered_bytes(RoundUp(SaturatingMultiply(rows, stride), kAlignment)),
        bytes(SaturatingMultiply(gathered_bytes, 1 + gemm.converted_bytes)) {}

  int64_t rows;
  int64_t stride;
  int64_t gathered_bytes;
  int64_t bytes;
};

// In whole chunks, so it reads and writes past the end.
void CopyChunks(const int8_t* from, int64_t count, int8_t* to) {
  for (int64_t i = 0; i < count; i += kChunk) std::memcpy(to + i, from + i, kChunk);
}

// One phase of a conv.
class Multiplication {
 public:
  Multiplication(const Call& call, const Int8ConvAttributes& attributes, const RowBlock& block, const Tensor& x,
                 const Phase& phase, const std::byte* panels)
      : gemm_(*FindInt8Gemm(attributes.tile)),
        quantized_(attributes.quantized),
        block_(block),
        phase_(phase),
        x_(x),
        out_(phase.OutputsOf(call.output())),
        x_rows_(RowsOf(x_)),
        out_rows_(RowsOf(out_)),
        pointwise_(IsPointwise(phase, x_, out_) && x_.sizes[4] > 0),
        walk_({&out_rows_, pointwise_ ? &x_rows_ : &kAbsent}, StridedWalk::Order::kRowMajor),
        channels_(x_.sizes[4] / quantized_.conv.groups),
        filters_(out_.sizes[4] / quantized_.conv.groups),
        depth_(std::max<int64_t>(phase.tap_count() * channels_, 1)),
        panels_(panels),
        panel_bytes_(Int8PanelBytes(gemm_.tile, depth_)),
        rows_{walk_.element_count(), gemm_.tile.rows, DivideRoundingUp(walk_.element_count(), block.rows)},
        columns_{filters_, gemm_.tile.columns, 1} {
    if (call.workers == 1) return;
    const int64_t work = SaturatingMultiply(rows_.units() * rows_.unit, SaturatingMultiply(out_.sizes[4], depth_));
    const int64_t wanted = std::min(call.workers * kTasksPerWorker, work / kMinTaskWork);
    while (block_count() < wanted && 2 * columns_.parts <= columns_.units()) columns_.parts *= 2;
    tasks_ = std::max<int64_t>(wanted, 1);
  }

  int64_t packed_bytes() const { return quantized_.conv.groups * columns_.units() * panel_bytes_; }

  void Run(const Call& call) const {
    const Partition blocks{block_count(), 1, std::min(tasks_, block_count())};
    call.ParallelFor(blocks.parts, [&](int64_t task, std::byte* scratch) {
      for (int64_t block = blocks.Start(task); block < blocks.Start(task + 1); ++block) RunBlock(block, scratch);
    });
  }

 private:
  int64_t block_count() const { return quantized_.conv.groups * columns_.parts * rows_.parts; }

  void RunBlock(int64_t block, std::byte* scratch) const {
    const int64_t row_part = block % rows_.parts;
    const int64_t column_part = block / rows_.parts % columns_.parts;
    const int64_t group = block / rows_.parts / columns_.parts;
    int64_t row = rows_.Start(row_part);
    walk_.ForEachRun(row, rows_.Start(row_part + 1), block_.rows, [&](const int64_t* at, int64_t count) {
      const int8_t* left = x_.as<int8_t>() + at[1] + group * channels_;
      int64_t left_stride = walk_.run_stride(1);
      if (!pointwise_) {
        Gather(group, row, count, reinterpret_cast<int8_t*>(scratch));
        left = reinterpret_cast<int8_t*>(scratch);
        left_stride = block_.stride;
      }
      Int8Strip rows{count,
                     0,
                     depth_,
                     reinterpret_cast<const std::byte*>(left),
                     left_stride,
                     panels_ + group * columns_.units() * panel_bytes_,
                     out_.as<int8_t>() + at[0] + group * filters_,
                     walk_.run_stride(0),
                     quantized_.result};
      if (gemm_.convert != nullptr) {
        rows.left = scratch + block_.gathered_bytes;
        rows.left_stride = block_.stride * gemm_.converted_bytes;
        gemm_.convert(left, left_stride, count, depth_, scratch + block_.gathered_bytes, rows.left_stride);
      }
      Multiply(rows, columns_.Start(column_part), columns_.Start(column_part + 1));
      row += count;
    });
  }

  // `rows` is like a strip, but has any number of rows, and points at column 0.
  void Multiply(const Int8Strip& rows, int64_t first_column, int64_t end_column) const {
    const Int8Tile& tile = gemm_.tile;
    const int64_t block_panels = std::max<int64_t>(kWeightBlockBytes / panel_bytes_, 1);
    Int8Strip strip = rows;
    strip.panels += first_column / tile.columns * panel_bytes_;
    for (int64_t column = first_column; column < end_column; column += strip.columns) {
      strip.columns = std::min(block_panels * tile.columns, end_column - column);
      for (int64_t row = 0; row < rows.rows; row += strip.rows) {
        strip.rows = StripRows(rows.rows - row, tile.rows);
        strip.left = rows.left + row * rows.left_stride;
        strip.out = rows.out + row * rows.out_stride + column;
        gemm_.multiply(strip);
      }
      strip.panels += block_panels * panel_bytes_;
    }
  }

  void Gather(int64_t group, int64_t first_row, int64_t count, int8_t* to) const {
    const WindowAxis& deep = phase_.axis(0);
    const WindowAxis& down = phase_.axis(1);
    const int64_t line_depth = phase_.axis(2).taps * channels_;
    for (int64_t done = 0; done < count;) {
      const Pixel pixel = Pixel::Numbered(first_row + done, out_);
      const int64_t length = std::min(count - done, out_.sizes[3] - pixel.at[2]);
      const int8_t* image = x_.as<int8_t>() + pixel.batch * x_.strides[0] + group * channels_;
      int8_t* piece = to + done * block_.stride;
      for (int64_t i = 0; i < deep.taps; ++i) {
        const int64_t z = deep.Position(pixel.at[0], i);
        for (int64_t j = 0; j < down.taps; ++j, piece += line_depth) {
          const int64_t y = down.Position(pixel.at[1], j);
          const bool inside = Within(z, x_.sizes[1]) && Within(y, x_.sizes[2]);
          GatherLine(inside ? image + z * x_.strides[1] + y * x_.strides[2] : nullptr, pixel.at[2], length, piece);
        }
      }
      done += length;
    }
  }

  // Copies what `count` adjacent outputs read of one line, which is null in the padding.
  void GatherLine(const int8_t* line, int64_t first_output, int64_t count, int8_t* to) const {
    const WindowAxis along = phase_.axis(2);
    const int64_t length = line != nullptr ? x_.sizes[3] : 0;
    const int64_t channels = channels_;
    const int64_t pixel_stride = x_.strides[3];
    const int64_t row_stride = block_.stride;
    const bool adjacent = along.dilation == 1 && pixel_stride == channels;
    for (int64_t output = first_output; output < first_output + count; ++output, to += row_stride) {
      const int64_t start = along.Position(output, 0);
      if (adjacent && start >= 0 && start + along.taps <= length) {
        CopyChunks(line + start * channels, along.taps * channels, to);
        continue;
      }
      for (int64_t tap = 0; tap < along.taps; ++tap) {
        if (const int64_t position = start + tap * along.dilation; Within(position, length)) {
          CopyChunks(line + position * pixel_stride, channels, to + tap * channels);
        } else {
          std::memset(to + tap * channels, static_cast<int>(quantized_.input_zero_point), channels);
        }
      }
    }
  }

  const Int8Gemm& gemm_;
  const QuantizedConvAttributes& quantized_;
  const RowBlock& block_;
  const Phase& phase_;
  const Tensor& x_;
  LocalTensor out_;
  Tensor x_rows_;
  Tensor out_rows_;
  bool pointwise_;
  StridedWalk walk_;
  int64_t channels_;  // These two are of a group.
  int64_t filters_;
  int64_t depth_;
  const std::byte* panels_;
  int64_t panel_bytes_;
  Partition rows_;
  Partition columns_;
  int64_t tasks_ = 1;
};

RowBlock BlockOf(const Call& call, const Int8ConvAttributes& attributes) {
  return {*FindInt8Gemm(attributes.tile), DepthOf(attributes.Weight(call.input(0).rank))};
}

Scratch ConvScratch(const Call& call) { return {0, BlockOf(call, call.attributes<Int8ConvAttributes>()).bytes}; }

Status RunConv(const Call& call) {
  PREHEAT_TRY(CheckInt8PanelAlignment(call.input(1)));
  const auto attributes = call.attributes<Int8ConvAttributes>();
  const ConvAttributes& conv = attributes.quantized.conv;
  const LocalTensor weight = attributes.Weight(call.input(0).rank);
  const RowBlock block = BlockOf(call, attributes);
  const int spatial_rank = ActiveSpatialRank(call, weight, conv.window);
  const LocalTensor x = AsVolume(call.input(0), spatial_rank);
  const auto* panels = call.input(1).as<std::byte>();
  for (int64_t index = 0; index < Phase::Count(conv, weight.rank - 2); ++index) {
    const Phase phase(conv, weight, spatial_rank, index);
    const Multiplication multiplication(call, attributes, block, x, phase, panels);
    multiplication.Run(call);
    panels += multiplication.packed_bytes();
  }
  return Ok();
}

}  // namespace

constexpr Kernel kInt8Conv = Kernel("int8_conv")
                                 .Attributes<Int8ConvAttributes>(PREHEAT_INT8_CONV_FIELDS)
                                 .Inputs(2)
                                 .Infer(InferPackedInt8<Int8ConvAttributes>)
                                 .NeedsScratch(ConvScratch)
                                 .NeedsUnitAxis(LastAxisOfEach)
                                 .Run(RunConv)
                                 .CountsMacs(Int8FilterLength<Int8ConvAttributes>);

}  // namespace preheat
