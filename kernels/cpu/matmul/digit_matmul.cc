#include "kernels/cpu/matmul/digit_matmul.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "kernels/common/strided_walk.h"
#include "kernels/cpu/gemm/grouped_panels.h"
#include "kernels/cpu/gemm/operands.h"
#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/matmul/digit_loops.h"
#include "kernels/cpu/simd/baseline.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

// What is left after this many digits is under 2^-95 of the row's largest number.
constexpr int64_t kMaxDigits = 12;
// A batch takes further rows while it has fewer digits than this.
constexpr int64_t kBatchDigits = 96;
constexpr int64_t kBatchCapacity = kBatchDigits + kMaxDigits;
constexpr int64_t kBlockColumns = 128;

enum Operand { kOut, kResidual, kRow };

// Where the parts of the worker scratch lie. The epilogue's comes first.
struct Places {
  Places(const Call& call, const GemmMicrokernel& microkernel, const WeightFormat& format)
      : padded_k(RoundUp(format.k, kAlignment)),
        digit_stride(padded_k * GroupedNumberBytes(microkernel.key.layout, format) + kAlignment),
        packed_stride(microkernel.lhs.row_bytes(microkernel.key.layout, format)),
        batch_digits(std::min(Blocking::Of(microkernel).BlockRows(packed_stride, microkernel.mr()), kBatchDigits)) {
    const int64_t rows = std::min(RowsOf(call.output()).ElementCount(), kBatchDigits);
    const int64_t room = RoundUp(std::min(rows * kMaxDigits, batch_digits + kMaxDigits), microkernel.mr());
    rest = RoundUp(Epilogue::ScratchBytes(call), kAlignment);
    sums = rest + padded_k * int64_t{sizeof(float)};
    digits = sums + room * kBlockColumns * int64_t{sizeof(float)};
    packed = digits + room * digit_stride;
    end = packed + room * packed_stride;
  }

  int64_t padded_k;
  int64_t digit_stride;
  int64_t packed_stride;
  int64_t batch_digits;
  int64_t rest;
  int64_t sums;
  int64_t digits;
  int64_t packed;
  int64_t end;
};

// The largest wide digit with which the sum over a group of 8-bit weights fits in an i32. Rounding may add one to it.
int64_t LargestWideDigit(const WeightFormat& format) {
  return std::min<int64_t>(INT32_MAX / 128 / format.group_size, INT16_MAX - 1) - 1;
}

// Collects the digits of rows, and multiplies them by columns [first_column, end_column) whenever it is full.
class Batch {
 public:
  Batch(const Call& call, const GemmMicrokernel& microkernel, const WeightFormat& format, const Epilogue& epilogue,
        int64_t first_column, int64_t end_column, std::byte* scratch)
      : call_(call),
        microkernel_(microkernel),
        format_(format),
        epilogue_(epilogue),
        places_(call, microkernel, format),
        is_wide_(GroupedNumberBytes(microkernel.key.layout, format) == 2 && loops_.allows_wide_digits),
        first_column_(first_column),
        end_column_(end_column),
        scratch_(scratch) {}

  void Add(const int64_t* offsets) {
    const Tensor& x = call_.input(gemm_input::kX);
    auto* rest = reinterpret_cast<float*>(scratch_ + places_.rest);
    ConvertToF32(x.dtype, x.at(offsets[kRow]), format_.k, rest);
    std::fill(rest + format_.k, rest + places_.padded_k, 0.0F);
    const int64_t first = digit_count_;
    Cut(rest, IsHalf(x.dtype) ? 0x1p-9F : 0x1p-18F);
    rows_[row_count_++] = {offsets[kOut], offsets[kResidual], digit_count_ - first};
    if (digit_count_ >= places_.batch_digits) Flush();
  }

  void Flush() {
    if (row_count_ == 0) return;
    microkernel_.functions->pack_lhs({format_, digit_count_, scratch_ + places_.digits, places_.digit_stride,
                                      scratch_ + places_.packed, places_.packed_stride, is_wide_});
    GemmArgs args;
    args.k = format_.k;
    args.lhs_stride = places_.packed_stride;
    args.panel_bytes = PanelBytes(microkernel_.key.layout, format_);
    args.format = &format_;
    const int64_t nr = microkernel_.nr();
    const int64_t cached = Blocking::Of(microkernel_).weight_bytes / args.panel_bytes * nr;
    const int64_t width = digit_count_ > microkernel_.mr() ? std::clamp(cached, nr, kBlockColumns) : kBlockColumns;
    for (int64_t column = first_column_; column < end_column_; column += args.n) {
      args.n = std::min(width, end_column_ - column);
      args.panels = call_.input(gemm_input::kWeight).at(column / nr * args.panel_bytes);
      MultiplyDigits(args);
      StoreRows(args, column);
    }
    row_count_ = digit_count_ = 0;
  }

 private:
  struct Row {
    int64_t out;
    int64_t residual;
    int64_t digits;
  };

  float* Sums(int64_t digit) const { return reinterpret_cast<float*>(scratch_ + places_.sums) + digit * kBlockColumns; }

  std::byte* NewDigit(float step) {
    steps_[digit_count_] = {0, step};
    return scratch_ + places_.digits + digit_count_++ * places_.digit_stride;
  }

  // Adds digits until the rest is at most `tolerance` times the small numbers of the row, so that outliers cannot drown
  // those. For normally distributed numbers, that is 2^-20 of their deviation in f32, and 2^-11 in a half type.
  void Cut(float* rest, float tolerance) {
    const auto largest_digit = static_cast<float>(is_wide_ ? LargestWideDigit(format_) : INT8_MAX);
    auto [largest, small] = loops_.measure(rest, places_.padded_k);
    if (!std::isfinite(largest)) return CutNonFinite(rest);
    for (int64_t count = 0; count < kMaxDigits; ++count) {
      // A step has 16 significant bits, so that the rest is exact.
      const float step = std::max(BitCast<float>(BitCast<uint32_t>(largest / largest_digit) & ~0xFFU), FLT_MIN);
      largest = loops_.take_digit(rest, places_.padded_k, step, is_wide_, NewDigit(step));
      if (largest <= std::max(tolerance * small, FLT_MIN)) return;
    }
  }

  // Only the numbers that are not finite decide the results of such a row. Each gets a digit, with itself as the step.
  // If there are too many, all results are NaN, as nearly all would be in floats.
  void CutNonFinite(const float* row) {
    for (int64_t k = 0, count = 0; k < format_.k; ++k) {
      if (std::isfinite(row[k])) continue;
      if (count++ == kMaxDigits) {
        steps_[digit_count_ - 1].scale = NAN;
        return;
      }
      std::byte* digits = NewDigit(row[k]);
      std::fill_n(digits, places_.digit_stride, std::byte{0});
      digits[is_wide_ ? 2 * k : k] = std::byte{1};
    }
  }

  void MultiplyDigits(GemmArgs& args) const {
    const int64_t mr = microkernel_.mr();
    for (int64_t done = 0; done < digit_count_; done += args.m) {
      const int64_t left = digit_count_ - done;
      args.m = microkernel_.lhs.is_interleaved ? std::min(left, mr) : TileRows(left, mr);
      args.lhs = scratch_ + places_.packed + done * places_.packed_stride;
      args.row_scales = steps_ + done;
      args.out = {Sums(done), kBlockColumns};
      microkernel_.functions->multiply(args);
    }
  }

  // Adds the products of a row's further digits to those of its first. Each has had the panel's biases added.
  void AddUp(const GemmArgs& args, float* sums, int64_t digits) const {
    const int64_t nr = microkernel_.nr();
    const std::byte* panel = args.panels;
    for (int64_t first = 0; first < args.n; first += nr, panel += args.panel_bytes) {
      for (int64_t i = first; i < std::min(first + nr, args.n); i += Baseline::kLanes) {
        const Baseline::Vector biases = Baseline::Load(reinterpret_cast<const float*>(panel) + nr + (i - first));
        Baseline::Vector small{};
        for (int64_t digit = digits - 1; digit > 0; --digit) {
          small += Baseline::Load(sums + digit * kBlockColumns + i) - biases;
        }
        Baseline::Store(sums + i, Baseline::Load(sums + i) + small);
      }
    }
  }

  void StoreRows(const GemmArgs& args, int64_t column) const {
    const auto store_sums = HostVectorKernels().store_sums;
    float* sums = Sums(0);
    for (const Row& row : Span<const Row>(rows_, row_count_)) {
      AddUp(args, sums, row.digits);
      const Epilogue::Rows to{1, call_.output().at(row.out), 0, epilogue_.residual().at(row.residual), 0};
      epilogue_.Block(to, column, args.n, scratch_,
                      [&](const FloatOutput& out) { store_sums(sums, 0, 1, args.n, out); });
      sums += row.digits * kBlockColumns;
    }
  }

  const Call& call_;
  const GemmMicrokernel& microkernel_;
  const WeightFormat& format_;
  const Epilogue& epilogue_;
  const DigitLoops& loops_ = HostLoops<DigitLoops>();
  Places places_;
  bool is_wide_;
  int64_t first_column_;
  int64_t end_column_;
  std::byte* scratch_;
  size_t row_count_ = 0;
  int64_t digit_count_ = 0;
  Row rows_[kBatchDigits];
  RowScale steps_[kBatchCapacity];
};

}  // namespace

int64_t DigitMatMulWorkerBytes(const Call& call, const GemmMicrokernel& microkernel, const WeightFormat& format) {
  return Places(call, microkernel, format).end;
}

void RunDigitMatMul(const Call& call, const GemmMicrokernel& microkernel, const WeightFormat& format,
                    const Epilogue& epilogue) {
  const Tensor out = RowsOf(call.output());
  const Tensor residual = RowsOf(epilogue.residual());
  const Tensor x = RowsOf(call.input(gemm_input::kX));
  const StridedWalk walk({&out, &residual, &x});
  if (walk.element_count() == 0) return;
  Partition rows{walk.element_count(), 2, 1};
  Partition columns{format.n, microkernel.nr(), 1};
  if (call.workers > 1) ShareAmongWorkers(Blocking::Of(microkernel), 2 * format.k, call, rows, columns);
  call.ParallelFor(rows.parts * columns.parts, [&](int64_t task, std::byte* scratch) {
    const int64_t row_part = task / columns.parts;
    const int64_t column_part = task % columns.parts;
    Batch batch(call, microkernel.ForThisCore(), format, epilogue, columns.Start(column_part),
                columns.Start(column_part + 1), scratch);
    walk.ForEachElement(rows.Start(row_part), rows.Start(row_part + 1), [&](const int64_t* at) { batch.Add(at); });
    batch.Flush();
  });
}

}  // namespace preheat
