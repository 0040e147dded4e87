#include "kernels/cpu/gemm/driver.h"

#include <algorithm>

#include "kernels/common/strided_walk.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/float_panels.h"

namespace preheat {
namespace {

// A block of weights stays in the level 2 cache, beside the next one, while rows stream past it.
constexpr int64_t kWeightBlockFloats = 128 * 1024 / sizeof(float);
// The rows that meet one block of weights after another. They should stay in some cache too, yet be enough to pay for
// fetching the weights.
constexpr int64_t kRowBlockFloats = 256 * 1024 / sizeof(float);
constexpr int64_t kMinBlockRows = 256;
// Handing a task over costs about as much as a tenth of this many multiply-adds.
constexpr int64_t kMinTaskWork = 400'000;
constexpr int64_t kTasksPerWorker = 4;

enum Operand { kOut, kResidual, kBias, kPanels, kLeft };

class Multiplication {
 public:
  Multiplication(const Call& call, const Microkernels& microkernels, const Product& product, const Epilogue& epilogue)
      : microkernels_(microkernels),
        product_(product),
        epilogue_(epilogue),
        walk_({&product.out, &product.residual, &product.bias, &product.panels, &product.left},
              product.patches != nullptr ? StridedWalk::Order::kRowMajor : StridedWalk::Order::kMemory),
        panel_floats_(PanelFloats(microkernels.PanelRows(product.depth), tile().columns)),
        block_panels_(Epilogue::kBlockCapacity / kMaxTileRows / tile().columns),
        own_scratch_(Epilogue::ScratchBytes(call)),
        rows_{walk_.element_count(), tile().rows, 1},
        columns_{product.columns, tile().columns, 1} {
    // A single strip reads each weight once, and so needs none to stay.
    if (rows_.count > tile().rows || widens()) {
      block_panels_ = std::clamp<int64_t>(kWeightBlockFloats / panel_floats_, 1, block_panels_);
    }
    if (columns_.units() > block_panels_) {
      const int64_t block_rows = std::max(kRowBlockFloats / (product.depth + 1), kMinBlockRows);
      rows_.parts = DivideRoundingUp(rows_.count, block_rows);
    }
    if (call.workers > 1) Share(call.workers);
  }

  int64_t task_count() const { return rows_.parts * columns_.parts; }

  void RunTask(int64_t task, std::byte* scratch) const {
    const int64_t first_row = rows_.Start(task / columns_.parts);
    const int64_t end_row = rows_.Start(task / columns_.parts + 1);
    const int64_t first_column = columns_.Start(task % columns_.parts);
    const int64_t end_column = columns_.Start(task % columns_.parts + 1);
    const int64_t step = block_panels_ * tile().columns;
    // Rows with different weights cannot share a strip.
    const int64_t longest_run = walk_.run_stride(kPanels) == 0 ? rows_.count : 1;
    for (int64_t column = first_column; column < end_column; column += step) {
      const int64_t columns = std::min(step, end_column - column);
      const int64_t block_floats = DivideRoundingUp(columns, tile().columns) * panel_floats_;
      WeightPrefetcher prefetcher(tile(), end_row - first_row, widens() ? 0 : block_floats);
      Strip strip;
      strip.columns = columns;
      const std::byte* loaded = nullptr;
      int64_t row = first_row;
      walk_.ForEachRun(first_row, end_row, longest_run, [&](const int64_t* offsets, int64_t length) {
        const std::byte* block = product_.panels.at(offsets[kPanels] + column / tile().columns * panel_floats_);
        if (block != loaded) strip.panels = LoadBlock(block, block_floats, scratch);
        loaded = block;
        MultiplyRun(offsets, row, length, column, strip, prefetcher, scratch);
        row += length;
      });
    }
  }

 private:
  const Tile& tile() const { return microkernels_.tile; }
  bool widens() const { return product_.panels.dtype != DType::kF32; }

  // Halves the longer side of the tasks, so that the operand which several workers must read is the smaller one.
  void Share(int workers) {
    // A short strip takes about as long as a full one, since it waits for its weights.
    const int64_t work = SaturatingMultiply(rows_.units() * rows_.unit * columns_.count, product_.depth + 1);
    const int64_t wanted = std::min(workers * kTasksPerWorker, work / kMinTaskWork);
    // Unless the weights are the bulk, a worker does best with the rows that it has just written itself.
    const int64_t row_floats = product_.depth + columns_.count;
    if (SaturatingMultiply(product_.depth, columns_.count) / 2 <= SaturatingMultiply(rows_.count, row_floats)) {
      rows_.parts = std::max(rows_.parts, std::min({int64_t{workers}, wanted, rows_.units()}));
    }
    while (task_count() < wanted) {
      const bool rows_can = 2 * rows_.parts <= rows_.units();
      const bool columns_can = 2 * columns_.parts <= columns_.units();
      if (!rows_can && !columns_can) return;
      const bool rows_longer = rows_.count / rows_.parts >= columns_.count / columns_.parts;
      (rows_can && (rows_longer || !columns_can) ? rows_ : columns_).parts *= 2;
    }
  }

  const float* LoadBlock(const std::byte* block, int64_t count, std::byte* scratch) const {
    if (!widens()) return reinterpret_cast<const float*>(block);
    auto* wide = reinterpret_cast<float*>(scratch + own_scratch_);
    ConvertToF32(product_.panels.dtype, block, count, wide);
    return wide;
  }

  // For a strip whose columns and panels are set.
  void MultiplyRun(const int64_t* offsets, int64_t first_row, int64_t length, int64_t column, Strip& strip,
                   WeightPrefetcher& prefetcher, std::byte* scratch) const {
    strip.depth = product_.depth;
    strip.left_stride = walk_.run_stride(kLeft);
    strip.panel_stride = panel_floats_;
    strip.is_only_row = rows_.count == 1;
    Epilogue::Rows rows{0,
                        product_.out.at(offsets[kOut]),
                        walk_.run_stride(kOut),
                        product_.residual.at(offsets[kResidual]),
                        walk_.run_stride(kResidual),
                        offsets[kBias]};
    const int64_t element_bytes = ElementBytes(product_.out.dtype);
    const Patches* patches = product_.patches;
    Patches::Cursor cursor = patches != nullptr ? patches->Seek(first_row) : Patches::Cursor{};
    for (int64_t done = 0; done < length; done += strip.rows) {
      strip.rows = rows.count = StripRows(length - done, tile().rows);
      if (patches != nullptr) {
        patches->Gather(cursor, scratch + own_scratch_, strip);
      } else {
        strip.left = product_.left.as<float>() + offsets[kLeft] + done * strip.left_stride;
      }
      prefetcher.Aim(strip);
      epilogue_.Block(rows, column, strip.columns, scratch, [&](const FloatOutput& to) {
        strip.to = to;
        microkernels_.multiply(strip);
      });
      rows.out += rows.count * rows.out_stride * element_bytes;
      if (rows.residual != nullptr) rows.residual += rows.count * rows.residual_stride * element_bytes;
    }
  }

  const Microkernels& microkernels_;
  const Product& product_;
  const Epilogue& epilogue_;
  StridedWalk walk_;
  int64_t panel_floats_;
  int64_t block_panels_;
  int64_t own_scratch_;
  Partition rows_;
  Partition columns_;
};

}  // namespace

Tensor RowsOf(const Tensor& tensor) {
  return {tensor.data, tensor.dtype, tensor.rank - 1, tensor.sizes, tensor.strides};
}

WeightPrefetcher::WeightPrefetcher(const Tile& tile, int64_t rows, int64_t block_floats)
    : step_(DivideRoundingUp(tile.columns * int64_t{sizeof(float)}, DivideRoundingUp(rows, tile.rows))),
      share_(block_floats / tile.columns * step_),
      offset_(block_floats * int64_t{sizeof(float)}) {
  // With many strips the first one's wait hardly counts. With one, the hardware's prefetcher does as well.
  if (rows > 2 * kMinBlockRows || rows <= tile.rows || block_floats == 0) step_ = share_ = offset_ = 0;
}

int64_t WidenedBlockBytes(const Tensor& packed, int64_t depth) {
  if (packed.dtype == DType::kF32) return 0;
  const int64_t block_floats = std::max(kWeightBlockFloats, PanelFloats(depth, kMaxTileColumns));
  return std::min(packed.size(-1), block_floats) * int64_t{sizeof(float)};
}

void Multiply(const Call& call, const Microkernels& microkernels, const Product& product, const Epilogue& epilogue) {
  const Multiplication multiplication(call, microkernels, product, epilogue);
  call.ParallelFor(multiplication.task_count(),
                   [&](int64_t task, std::byte* scratch) { multiplication.RunTask(task, scratch); });
}

}  // namespace preheat
