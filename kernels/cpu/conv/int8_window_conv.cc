#include "kernels/cpu/conv/int8_window_conv.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/gemm/operands.h"
#include "kernels/cpu/gemm/partition.h"

namespace preheat {
namespace {

constexpr int64_t kMaxSegments = 64;
constexpr int64_t kPieceBytes = 96 << 10;
constexpr int64_t kSlackBytes = 2 * kAlignment;  // Converting writes whole vectors.

// A piece need not be larger than a small input with much padding.
int64_t PieceBytes(const Call& call) {
  return std::min(kPieceBytes, SaturatingMultiply(call.input(gemm_input::kX).ElementCount(), 8));
}

// How many inputs lie under the windows of so many outputs. It saturates.
int64_t Extent(const WindowAxis& axis, int64_t outputs) {
  return SaturatingAdd(SaturatingMultiply(outputs - 1, axis.stride),
                       SaturatingAdd(SaturatingMultiply(axis.taps - 1, axis.dilation), 1));
}

// The most outputs whose windows cover at most so many inputs. It may be 0.
int64_t OutputsWithin(const WindowAxis& axis, int64_t inputs) {
  return inputs < Extent(axis, 1) ? 0 : (inputs - Extent(axis, 1)) / axis.stride + 1;
}

// Cuts the result into pieces: rectangles of one image, each of which is a task for each part of the panels.
class WindowConv {
 public:
  WindowConv(const Call& call, const Gemm& gemm, const Phase& phase, int64_t groups, const Tensor& x, const Tensor& out,
             const Tensor& residual)
      : call_(call),
        gemm_(gemm),
        microkernel_(*gemm.microkernel),
        down_(phase.axis(1)),
        along_(phase.axis(2)),
        x_(x),
        out_(out),
        residual_(residual),
        groups_(groups),
        pixel_bytes_(x.sizes[4] * microkernel_.lhs.number_bytes),
        joined_taps_(groups == 1 && along_.dilation == 1 ? along_.taps : 1),
        segment_terms_(joined_taps_ * x.sizes[4] / groups),
        panel_bytes_(PanelBytes(microkernel_.key.layout, gemm.format)),
        group_panels_(DivideRoundingUp(gemm.format.n, microkernel_.nr())),
        columns_{groups * group_panels_ * microkernel_.nr(), microkernel_.nr(), 1} {}

  // Returns false if the microkernel cannot take the windows, or would get only short rows of them.
  bool ChoosePieces() {
    if (segment_terms_ % microkernel_.key.layout.kr != 0 || down_.taps * along_.taps / joined_taps_ > kMaxSegments)
      return false;
    const int64_t mr = microkernel_.mr();
    const int64_t capacity = PieceBytes(call_) / pixel_bytes_;
    // Lines are cut if that is needed for several to share the inputs that they have in common.
    constexpr int64_t kWantedLines = 4;
    const int64_t fitting = OutputsWithin(along_, capacity / Extent(down_, std::min(kWantedLines, out_.sizes[2])));
    if (std::min(fitting, out_.sizes[3]) < mr + mr / 2) return false;

    Partition pixels{Pixel::CountIn(out_), 2 * mr, 1};
    is_shared_ =
        call_.workers > 1 && ShareAmongWorkers(Blocking::Of(microkernel_), gemm_.format.k, call_, pixels, columns_);
    const int64_t share = std::max(pixels.count / pixels.parts, mr);
    xs_ = {out_.sizes[3], mr, 1};
    xs_.parts = DivideRoundingUp(xs_.units(), std::min(fitting, RoundUp(share, mr)) / mr);
    if (fitting >= xs_.count && share >= xs_.count) xs_.parts = 1;
    const int64_t width = xs_.Start(1);
    const int64_t lines =
        std::min(OutputsWithin(down_, capacity / Extent(along_, width)), DivideRoundingUp(share, width));
    ys_ = {out_.sizes[2], 1, DivideRoundingUp(out_.sizes[2], lines)};
    return true;
  }

  void Run() const {
    const int64_t tasks = out_.sizes[0] * ys_.parts * xs_.parts * columns_.parts;
    if (is_shared_)
      return call_.ParallelFor(tasks, [this](int64_t task, std::byte* scratch) { RunTask(task, scratch); });
    for (int64_t task = 0; task < tasks; ++task) RunTask(task, call_.worker_scratch);
  }

 private:
  struct Piece {
    int64_t image;
    int64_t top;
    int64_t lines;
    int64_t left;
    int64_t width;
    RowScale scale;
    std::byte* copy;
  };

  int64_t LineBytes(const Piece& piece) const { return Extent(along_, piece.width) * pixel_bytes_; }

  void RunTask(int64_t task, std::byte* scratch) const {
    const int64_t column_part = task % columns_.parts;
    const int64_t x = task / columns_.parts % xs_.parts;
    const int64_t y = task / columns_.parts / xs_.parts % ys_.parts;
    const int64_t image = task / columns_.parts / xs_.parts / ys_.parts;
    const Tensor& pairs = gemm_.row_scales;
    const RowScale scale = pairs.present() ? ReadRowScale(pairs, image / (out_.sizes[0] / pairs.size(0)))
                                           : RowScale{static_cast<int32_t>(gemm_.input_zero_point), 1};
    const Piece piece{
        image, ys_.Start(y), ys_.Start(y + 1) - ys_.Start(y), xs_.Start(x), xs_.Start(x + 1) - xs_.Start(x),
        scale, scratch};
    CopyInput(piece);
    const int64_t block = std::max<int64_t>(Blocking::Of(microkernel_).weight_bytes / panel_bytes_, 1);
    const int64_t end = columns_.Start(column_part + 1) / microkernel_.nr();
    for (int64_t panel = columns_.Start(column_part) / microkernel_.nr(), count = 0; panel < end; panel += count) {
      count = std::min({block, end - panel, group_panels_ - panel % group_panels_});
      Multiply(piece, panel, count);
    }
  }

  // Converts `count` runs of `length` numbers, and returns their end.
  std::byte* Convert(const std::byte* from, int64_t from_stride, int64_t count, int64_t length, std::byte* to) const {
    const int64_t run_bytes = length * microkernel_.lhs.number_bytes;
    microkernel_.functions->pack_lhs({{0, length}, count, from, from_stride, to, run_bytes});
    return to + count * run_bytes;
  }

  // Each part is written after the one before it, whose last vector may reach into it.
  void CopyInput(const Piece& piece) const {
    constexpr int64_t kPaddingRun = 32;
    std::byte padding[kPaddingRun];
    std::memset(padding, piece.scale.zero_point, sizeof(padding));
    const int64_t channels = x_.sizes[4];
    const auto pad = [&](int64_t pixels, std::byte* to) {
      if (pixels > 0) Convert(padding, 0, DivideRoundingUp(pixels * channels, kPaddingRun), kPaddingRun, to);
      return to + pixels * pixel_bytes_;
    };
    const int64_t first = along_.Position(piece.left, 0);
    const int64_t extent = Extent(along_, piece.width);
    const int64_t before = std::clamp<int64_t>(-first, 0, extent);
    const int64_t inside = std::clamp<int64_t>(x_.sizes[3] - (first + before), 0, extent - before);
    const int64_t joined = x_.strides[3] == channels ? inside : 1;
    std::byte* to = piece.copy;
    for (int64_t y = down_.Position(piece.top, 0), end = y + Extent(down_, piece.lines); y < end; ++y) {
      if (!Within(y, x_.sizes[2]) || inside == 0) {
        to = pad(extent, to);
        continue;
      }
      const std::byte* from = x_.at(Pixel{piece.image, {0, y, first + before}}.OffsetIn(x_));
      to = Convert(from, x_.strides[3], inside / joined, joined * channels, pad(before, to));
      to = pad(extent - before - inside, to);
    }
  }

  // Multiplies the piece by some panels of one group.
  void Multiply(const Piece& piece, int64_t panel, int64_t count) const {
    const int64_t group = panel / group_panels_;
    const int64_t first = panel % group_panels_ * microkernel_.nr();
    const int64_t column = group * gemm_.format.n + first;
    const std::byte* segments[kMaxSegments];
    GemmArgs args;
    args.m = piece.width;
    args.n = std::min(count * microkernel_.nr(), gemm_.format.n - first);
    args.k = segment_terms_;
    args.lhs_stride = along_.stride * pixel_bytes_;
    args.panels = call_.input(gemm_input::kWeight).at(panel * panel_bytes_);
    args.panel_bytes = panel_bytes_;
    args.pointers = segments;
    args.row_scales = &piece.scale;
    for (int64_t line = 0; line < piece.lines; ++line) {
      args.segments = 0;
      for (int64_t i = 0; i < down_.taps; ++i) {
        const std::byte* start =
            piece.copy + (line * down_.stride + i * down_.dilation) * LineBytes(piece) + group * pixel_bytes_ / groups_;
        for (int64_t j = 0; j < along_.taps; j += joined_taps_)
          segments[args.segments++] = start + j * along_.dilation * pixel_bytes_;
      }
      const Pixel pixel{piece.image, {0, piece.top + line, piece.left}};
      if (gemm_.epilogue == nullptr) {
        args.int8_out = {out_.as<int8_t>() + pixel.OffsetIn(out_) + column, out_.strides[3], gemm_.requantization};
        microkernel_.functions->multiply(args);
        continue;
      }
      Epilogue::Rows rows{piece.width, out_.at(pixel.OffsetIn(out_)), out_.strides[3], nullptr, 0};
      if (residual_.present()) {
        rows.residual = residual_.at(pixel.OffsetIn(residual_));
        rows.residual_stride = residual_.strides[3];
      }
      gemm_.epilogue->Block(rows, column, args.n, /*scratch=*/nullptr, [&](const FloatOutput& to) {
        args.out = to;
        microkernel_.functions->multiply(args);
      });
    }
  }

  const Call& call_;
  const Gemm& gemm_;
  const GemmMicrokernel& microkernel_;
  WindowAxis down_;
  WindowAxis along_;
  const Tensor& x_;
  const Tensor& out_;
  const Tensor& residual_;
  int64_t groups_;
  int64_t pixel_bytes_;  // In the copy.
  int64_t joined_taps_;  // Taps that are adjacent in memory make one segment.
  int64_t segment_terms_;
  int64_t panel_bytes_;
  int64_t group_panels_;
  Partition columns_;  // Of all groups, each padded to whole panels.
  Partition xs_ = {};
  Partition ys_ = {};
  bool is_shared_ = false;
};

}  // namespace

int64_t WindowConvWorkerBytes(const Call& call, const GemmMicrokernel& microkernel) {
  return microkernel.lhs.number_bytes != 0 ? PieceBytes(call) + kSlackBytes : 0;
}

bool RunWindowConv(const Call& call, const Gemm& gemm, const Phase& phase, int64_t groups, const Tensor& x,
                   const Tensor& out, const Tensor& residual) {
  const WindowAxis& deep = phase.axis(0);
  const bool is_flat = deep.taps == 1 && deep.start == 0 && x.sizes[1] == 1 && out.sizes[1] == 1;
  if (gemm.microkernel->lhs.number_bytes == 0 || !is_flat || phase.tap_count() < 2 || x.ElementCount() == 0 ||
      out.ElementCount() == 0 || (gemm.epilogue != nullptr && !gemm.epilogue->is_in_place()) ||
      (gemm.row_scales.present() && out.sizes[0] % gemm.row_scales.size(0) != 0)) {
    return false;
  }
  WindowConv conv(call, gemm, phase, groups, x, out, residual);
  if (!conv.ChoosePieces()) return false;
  conv.Run();
  return true;
}

}  // namespace preheat
