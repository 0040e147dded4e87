#include "kernels/cpu/gemm/driver.h"

#include "kernels/common/strided_walk.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/half_weight_loops.h"
#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

enum Operand { kOut, kResidual, kBias, kPanels, kLhs };

// What each row of a block of the left operand needs in scratch. A part that the GEMM does without has no bytes.
struct LhsScratch {
  LhsScratch(const GemmMicrokernel& microkernel, const WeightFormat& format, bool has_im2col)
      : element_bytes(LhsElementBytes(microkernel.key.layout.type)),
        is_indirect(has_im2col && element_bytes > 1 && !microkernel.packs_lhs()),
        patch_bytes(has_im2col && !is_indirect ? Im2col::RowBytes(format.k, element_bytes) : 0),
        packed_bytes(microkernel.packs_lhs() ? microkernel.lhs.row_bytes(microkernel.key.layout, format) : 0),
        scale_bytes(IsDynamic(microkernel.key.layout.type) ? sizeof(RowScale) : 0) {}

  int64_t row_bytes() const { return SaturatingAdd(patch_bytes, packed_bytes) + scale_bytes; }

  int64_t element_bytes;
  bool is_indirect;      // The microkernel gets pointers to pixels, and no patch is copied.
  int64_t patch_bytes;   // The row as im2col copies it.
  int64_t packed_bytes;  // The row as pack_lhs leaves it.
  int64_t scale_bytes;
};

int64_t EpilogueBytes(const Call& call, const GemmMicrokernel& microkernel) {
  return microkernel.key.layout.type == GemmType::kInt8 || microkernel.key.layout.type == GemmType::kF16
             ? 0
             : Epilogue::ScratchBytes(call);
}

// Rows that lie in place may go in memory order, which merges the most axes, unless that would mix matrices.
StridedWalk::Order OrderOfRows(const Gemm& gemm) {
  const bool is_free = gemm.im2col == nullptr && !gemm.row_scales.present() && gemm.panels.ElementCount() == 1;
  return is_free ? StridedWalk::Order::kMemory : StridedWalk::Order::kRowMajor;
}

bool HasHalfPanels(const Gemm& gemm) {
  return gemm.microkernel->key.layout.type == GemmType::kF32 && IsHalf(gemm.panels.dtype);
}

// Whether a microkernel for kBf16 is given the panels of kF32 in bf16, whose rows it needs in pairs.
bool PairsPanels(const Gemm& gemm) {
  return kHasAny<MicrokernelType::kHalf> && gemm.microkernel->key.layout.type == GemmType::kBf16 &&
         gemm.panels.dtype == DType::kBF16;
}

// The loop that takes the microkernel's place if few rows share each matrix of half weights, or null.
HalfWeightLoops::Multiply HalfWeightLoop(const Gemm& gemm, int64_t rows_of_matrix) {
  if (!kHasAny<MicrokernelType::kHalf> || !HasHalfPanels(gemm)) return nullptr;
  if (gemm.im2col != nullptr || gemm.microkernel->packs_lhs()) return nullptr;
  const HalfWeightLoops& loops = HostLoops<HalfWeightLoops>();
  const bool suits = rows_of_matrix <= HalfWeightLoops::kMaxRows && gemm.format.k <= HalfWeightLoops::kMaxTerms &&
                     gemm.microkernel->nr() == loops.nr;
  return !suits ? nullptr : gemm.panels.dtype == DType::kF16 ? loops.f16 : loops.bf16;
}

class Driver {
 public:
  Driver(const Call& call, const Gemm& gemm)
      : gemm_(gemm),
        mr_(gemm.microkernel->mr()),
        nr_(gemm.microkernel->nr()),
        walk_({&gemm.out, &gemm.residual, &gemm.bias, &gemm.panels, &gemm.lhs}, OrderOfRows(gemm)),
        rows_{walk_.element_count(), mr_, 1},
        columns_{gemm.format.n, nr_, 1},
        longest_run_(walk_.run_stride(kPanels) == 0 ? rows_.count : 1),  // Rows of a tile share their matrix.
        half_loop_(HalfWeightLoop(gemm, std::min(longest_run_, rows_.count / gemm.panels.ElementCount()))),
        lhs_(*gemm.microkernel, gemm.format, gemm.im2col != nullptr),
        panel_bytes_(PanelBytes(gemm.microkernel->key.layout, gemm.format)),
        stored_panel_bytes_(gemm.dequantizer != nullptr ? PanelBytes(gemm.dequantizer->key.layout, gemm.format)
                            : HasHalfPanels(gemm)       ? panel_bytes_ / 2
                            : PairsPanels(gemm)         ? panel_bytes_ - nr_ * ElementBytes(DType::kBF16)
                                                        : panel_bytes_),
        takes_whole_runs_(gemm.microkernel->takes_any_rows() &&
                          (gemm.epilogue == nullptr || type() == GemmType::kF16 || gemm.epilogue->is_in_place())),
        block_panels_(takes_whole_runs_ ? columns_.units()
                                        : Epilogue::kBlockCapacity / std::min(rows_.count, mr_) / nr_) {
    if (rows_.count == 1 && gemm.microkernel->uses_sme()) lhs_.packed_bytes = 0;
    const Blocking& blocking = Blocking::Of(*gemm.microkernel);
    // A single tile of rows reads each weight once, and so needs none to stay in a cache.
    if (rows_.count > mr_ || converts()) {
      block_panels_ =
          std::clamp<int64_t>(blocking.weight_bytes / panel_bytes_, 1, gemm.dequantizer != nullptr ? 1 : block_panels_);
    }
    int64_t block_rows = blocking.BlockRows(std::max(lhs_.row_bytes(), (gemm.format.k + 1) * lhs_.element_bytes), mr_);
    if (rows_.count > mr_ && lhs_.row_bytes() == 0 && has_float_panels() && HostCpuFeatures().Has(isa::kNeon)) {
      const int64_t row_elements = gemm.im2col != nullptr ? gemm.im2col->NewElementsPerRow() : gemm.format.k;
      const bool prefers_wide_blocks = gemm.im2col != nullptr || gemm.epilogue->needs_finish();
      const FloatBlocks blocks(CachesOf(HostCpuFeatures(), CurrentCoreKind()), gemm.microkernel->key, gemm.format,
                               {rows_.count, row_elements * lhs_.element_bytes, prefers_wide_blocks});
      block_panels_ = std::min(blocks.panels, Epilogue::kBlockCapacity / mr_ / nr_);
      block_rows = blocks.rows;
    }
    if (lhs_.row_bytes() > 0 || columns_.units() > block_panels_)
      rows_.parts = DivideRoundingUp(rows_.count, block_rows);
    is_shared_ = call.workers > 1 && ShareAmongWorkers(blocking, gemm.format.k, call, rows_, columns_);

    const int64_t room = std::min(block_rows, RoundUp(rows_.count, gemm.microkernel->lhs.is_interleaved ? mr_ : 1));
    packed_at_ = EpilogueBytes(call, *gemm.microkernel);
    patches_at_ = packed_at_ + RoundUp(room * lhs_.packed_bytes, kAlignment);
    scales_at_ = patches_at_ + room * lhs_.patch_bytes;
    converted_at_ = RoundUp(scales_at_ + room * lhs_.scale_bytes, kAlignment);
  }

  void Run(const Call& call) const {
    const int64_t tasks = rows_.parts * columns_.parts;
    if (is_shared_)
      return call.ParallelFor(tasks, [this](int64_t task, std::byte* scratch) { RunTask(task, scratch); });
    for (int64_t task = 0; task < tasks; ++task) RunTask(task, call.worker_scratch);
  }

 private:
  // Rows [begin, end) times columns [first_column, end_column), on one worker.
  struct Block {
    const GemmMicrokernel& microkernel;
    std::byte* scratch;
    int64_t first_column;
    int64_t end_column;
    int64_t begin;
    int64_t end;
  };

  GemmType type() const { return gemm_.microkernel->key.layout.type; }
  bool converts() const {
    return gemm_.dequantizer != nullptr || PairsPanels(gemm_) || (HasHalfPanels(gemm_) && half_loop_ == nullptr);
  }
  // Whether the microkernel reads f32 or f16 weights where they lie.
  bool has_float_panels() const {
    return (type() == GemmType::kF32 || type() == GemmType::kF16) && !converts() && half_loop_ == nullptr;
  }

  // An infinite weight shows whether a tile has skipped padding, so an indirect GEMM must have the same tiles in every
  // partition. TileRows evens out the last three, which therefore stay together.
  int64_t FirstRow(int64_t part) const {
    const int64_t row = rows_.Start(part);
    return lhs_.is_indirect && row < rows_.count ? std::min(row, std::max<int64_t>(rows_.units() - 3, 0) * mr_) : row;
  }

  void RunTask(int64_t task, std::byte* scratch) const {
    const int64_t row_part = task / columns_.parts;
    const int64_t column_part = task % columns_.parts;
    Block block{gemm_.microkernel->ForThisCore(),
                scratch,
                columns_.Start(column_part),
                columns_.Start(column_part + 1),
                FirstRow(row_part),
                FirstRow(row_part + 1)};
    if (block.begin == block.end) return;
    if (!block.microkernel.lhs.is_interleaved) return RunBlock(block);
    // An interleaved tile cannot span two runs of rows, so each run is packed from the start of a tile.
    walk_.ForEachRun(block.begin, block.end, longest_run_, [&](const int64_t* /*offsets*/, int64_t length) {
      block.end = block.begin + length;
      RunBlock(block);
      block.begin = block.end;
    });
  }

  void RunBlock(const Block& block) const {
    if (lhs_.scale_bytes != 0) ReadRowScales(block);
    if (lhs_.patch_bytes + lhs_.packed_bytes != 0) PackRows(block);
    GemmArgs args;
    args.k = gemm_.format.k;
    args.panel_bytes = half_loop_ != nullptr ? stored_panel_bytes_ : panel_bytes_;
    args.format = &gemm_.format;
    args.is_gemv = rows_.count == 1;
    for (int64_t column = block.first_column; column < block.end_column; column += args.n) {
      args.n = std::min(block_panels_ * nr_, block.end_column - column);
      const int64_t panels = DivideRoundingUp(args.n, nr_);
      const int64_t prefetched = has_float_panels() ? panels * panel_bytes_ : 0;
      WeightPrefetcher prefetcher(block.microkernel.key, block.end - block.begin, prefetched, prefetched);
      const std::byte* loaded = nullptr;
      int64_t row = 0;
      walk_.ForEachRun(block.begin, block.end, longest_run_, [&](const int64_t* offsets, int64_t length) {
        const std::byte* stored = gemm_.panels.at(offsets[kPanels]) + column / nr_ * stored_panel_bytes_;
        if (stored != loaded) args.panels = converts() ? Convert(stored, panels, block.scratch) : stored;
        loaded = stored;
        RunTiles(block, offsets, row, length, column, args, prefetcher);
        row += length;
      });
    }
  }

  RowScale* RowScales(const Block& block) const { return reinterpret_cast<RowScale*>(block.scratch + scales_at_); }

  void ReadRowScales(const Block& block) const {
    const int64_t rows_per_pair = rows_.count / gemm_.row_scales.size(0);
    for (int64_t row = block.begin; row < block.end; ++row)
      RowScales(block)[row - block.begin] = ReadRowScale(gemm_.row_scales, row / rows_per_pair);
  }

  void PackRows(const Block& block) const {
    int64_t row = 0;
    walk_.ForEachRun(block.begin, block.end, longest_run_, [&](const int64_t* offsets, int64_t length) {
      PackLhsArgs args{gemm_.format,
                       length,
                       gemm_.lhs.at(offsets[kLhs]),
                       walk_.run_stride(kLhs) * lhs_.element_bytes,
                       block.scratch + packed_at_ + row * lhs_.packed_bytes,
                       lhs_.packed_bytes};
      if (lhs_.patch_bytes != 0) {
        std::byte* patches = block.scratch + patches_at_ + row * lhs_.patch_bytes;
        gemm_.im2col->Copy(block.begin + row, length, gemm_.input_zero_point,
                           lhs_.scale_bytes != 0 ? RowScales(block) + row : nullptr, patches, lhs_.patch_bytes);
        args.from = patches;
        args.from_stride = lhs_.patch_bytes;
      }
      if (lhs_.packed_bytes != 0) block.microkernel.functions->pack_lhs(args);
      row += length;
    });
  }

  const std::byte* Convert(const std::byte* stored, int64_t panels, std::byte* scratch) const {
    auto* floats = reinterpret_cast<float*>(scratch + converted_at_);
    if (gemm_.dequantizer != nullptr) {
      gemm_.dequantizer->functions->dequantize_panel(gemm_.format, stored, floats);
    } else if (PairsPanels(gemm_)) {
      for (; panels > 0; --panels, stored += stored_panel_bytes_, floats += panel_bytes_ / int64_t{sizeof(float)})
        HostLoops<HalfWeightLoops>().pair_rows(stored, gemm_.format.k, floats);
    } else {
      ConvertToF32(gemm_.panels.dtype, stored, panels * panel_bytes_ / int64_t{sizeof(float)}, floats);
    }
    return scratch + converted_at_;
  }

  // Multiplies a run of evenly spaced rows, which starts at this row of the block, by the columns that `args` has.
  void RunTiles(const Block& block, const int64_t* offsets, int64_t first_row, int64_t length, int64_t column,
                GemmArgs& args, WeightPrefetcher& prefetcher) const {
    const int64_t copied_bytes = lhs_.packed_bytes != 0 ? lhs_.packed_bytes : lhs_.patch_bytes;
    args.lhs_stride = copied_bytes != 0 ? copied_bytes : walk_.run_stride(kLhs) * lhs_.element_bytes;
    args.lhs = copied_bytes != 0 ? block.scratch + packed_at_ + first_row * copied_bytes : gemm_.lhs.at(offsets[kLhs]);
    Im2col::Cursor cursor = lhs_.is_indirect ? gemm_.im2col->Seek(block.begin + first_row) : Im2col::Cursor{};
    Epilogue::Rows rows{0,
                        gemm_.out.at(offsets[kOut]),
                        walk_.run_stride(kOut),
                        gemm_.residual.at(offsets[kResidual]),
                        walk_.run_stride(kResidual),
                        offsets[kBias]};
    Epilogue::Rows unfinished = rows;
    const bool needs_finish = gemm_.epilogue != nullptr && gemm_.epilogue->needs_finish();
    const int64_t out_bytes = ElementBytes(gemm_.out.dtype);
    for (int64_t done = 0; done < length; done += args.m) {
      args.m = rows.count = takes_whole_runs_                      ? length
                            : block.microkernel.lhs.is_interleaved ? std::min(length - done, mr_)
                                                                   : TileRows(length - done, mr_);
      if (lhs_.is_indirect) {
        gemm_.im2col->Point(cursor, mr_, block.scratch + packed_at_, args);
        if (walk_.rank() > 1) args.zeros = nullptr;  // With several runs, the tiles depend on the partition.
      }
      if (lhs_.scale_bytes != 0) args.row_scales = RowScales(block) + first_row + done;
      if (gemm_.epilogue == nullptr) {
        args.int8_out = {reinterpret_cast<int8_t*>(rows.out) + column, rows.out_stride, gemm_.requantization};
        block.microkernel.Multiply(args);
      } else {
        prefetcher.Aim(args);
        type() == GemmType::kF16 ? Multiply<Float16>(block, rows, column, args)
                                 : Multiply<float>(block, rows, column, args);
      }
      if (!lhs_.is_indirect) args.lhs += args.m * args.lhs_stride;
      rows.out += args.m * rows.out_stride * out_bytes;
      if (rows.residual != nullptr) rows.residual += args.m * rows.residual_stride * out_bytes;
      if (needs_finish) Finish(unfinished, args, column, done + args.m == length);
    }
  }

  // Adds a tile's rows to those that the epilogue has yet to finish, and finishes them once that is worth a call.
  void Finish(Epilogue::Rows& rows, const GemmArgs& tile, int64_t column, bool is_last) const {
    rows.count += tile.m;
    if (!is_last && rows.count * tile.n < FormulaEpilogue::kEfficientElements) return;
    type() == GemmType::kF16 ? gemm_.epilogue->Finish<Float16>(rows, column, tile.n)
                             : gemm_.epilogue->Finish<float>(rows, column, tile.n);
    rows.out += rows.count * rows.out_stride * ElementBytes(gemm_.out.dtype);
    rows.count = 0;
  }

  template <typename T>
  void Multiply(const Block& block, const Epilogue::Rows& rows, int64_t column, GemmArgs& args) const {
    gemm_.epilogue->Store<T>(rows, column, args.n, block.scratch, [&](const Output<T>& to) {
      OutputOf<T>(args) = to;
      half_loop_ != nullptr ? half_loop_(args) : block.microkernel.Multiply(args);
    });
  }

  const Gemm& gemm_;
  int64_t mr_;
  int64_t nr_;
  StridedWalk walk_;
  Partition rows_;
  Partition columns_;
  int64_t longest_run_;
  HalfWeightLoops::Multiply half_loop_;
  LhsScratch lhs_;
  int64_t panel_bytes_;         // As the microkernel reads a panel.
  int64_t stored_panel_bytes_;  // As the Plan holds it.
  bool takes_whole_runs_;       // One call of the microkernel computes all the tiles of a run of rows.
  int64_t block_panels_;
  bool is_shared_;
  // The worker scratch is the epilogue's, and then the parts at these offsets. If no rows are packed, the patches or
  // the pointers to pixels begin at `packed_at_`.
  int64_t packed_at_;
  int64_t patches_at_;
  int64_t scales_at_;
  int64_t converted_at_;
};

}  // namespace

int64_t GemmWorkerBytes(const Call& call, const GemmMicrokernel& microkernel, const WeightFormat& format, int64_t rows,
                        const Tensor& conv_weight) {
  const LhsScratch lhs(microkernel, format, conv_weight.present());
  const int64_t epilogue_bytes = EpilogueBytes(call, microkernel);
  if (lhs.is_indirect) return SaturatingAdd(epilogue_bytes, Im2col::PointerBytes(conv_weight, microkernel.mr()));
  if (lhs.row_bytes() == 0) return epilogue_bytes;
  // This bounds a block's bytes. Unlike BlockRows times the size of a row, it never grows when K shrinks.
  const Blocking& blocking = Blocking::Of(microkernel);
  const auto bytes_of = [&](int64_t count) { return SaturatingMultiply(count, lhs.row_bytes()); };
  const int64_t block_bytes =
      std::min({bytes_of(RoundUp(rows, microkernel.lhs.is_interleaved ? microkernel.mr() : 1)),
                bytes_of(RoundUp(blocking.max_rows, microkernel.mr())),
                std::max(blocking.lhs_bytes, bytes_of(RoundUp(blocking.min_rows, microkernel.mr())))});
  return SaturatingAdd(epilogue_bytes + 2 * kAlignment, block_bytes);
}

int64_t ConvertedPanelBytes(const WeightLayout& layout, const WeightFormat& format, bool one_at_a_time) {
  const int64_t block_bytes = one_at_a_time ? 0 : Blocking::Of(layout.type).weight_bytes;
  return std::min(PackedBytes(layout, format), std::max(block_bytes, PanelBytes(layout, format)));
}

void RunGemm(const Call& call, const Gemm& gemm) {
  if (gemm.out.ElementCount() != 0 && gemm.format.n != 0) Driver(call, gemm).Run(call);
}

}  // namespace preheat
