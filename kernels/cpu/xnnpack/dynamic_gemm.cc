// XNNPACK's qd8 microkernels, behind our interface. For each column a panel has 32 bits for the sum of its weights, the
// weights, and f32 bias. Scales are bf16 after each group of weights, or else one f32 before the bias.
#include <algorithm>
#include <cstring>
#include <limits>

#include "kernels/common/half.h"
#include "kernels/cpu/simd/dynamic_sets.h"
#include "kernels/cpu/xnnpack/gemms.h"
#include "runtime/arithmetic.h"
#include "xnnpack/microfnptr.h"
#include "xnnpack/microparams.h"
#include "xnnpack/pack.h"

namespace preheat::dynamic {
namespace {

using Form = DynamicWeights;

constexpr int64_t kWord = 4;
constexpr uint8_t kNibbleZero = 8;

Form FormOf(const WeightFormat& format) {
  return format.bits == 8 ? Form::kBytes : format.groups() == 1 ? Form::kNibbles : Form::kGroupedNibbles;
}

// 4-bit weights are multiplied in pairs.
int64_t EvenDepth(const WeightFormat& format) { return RoundUp(format.depth, 8 / format.bits); }

int64_t PaddedDepth(const XnnpackGemm& gemm, const WeightFormat& format) {
  return RoundUp(format.depth, 8 / format.bits << (gemm.log2_depth + gemm.log2_rotations));
}

int64_t PanelSize(const XnnpackGemm& gemm, const WeightFormat& format) {
  const Form form = FormOf(format);
  const int64_t scale_bytes = form == Form::kGroupedNibbles ? format.groups() * int64_t{sizeof(BFloat16)} : kWord;
  return gemm.columns * (kWord + PaddedDepth(gemm, format) * format.bits / 8 + scale_bytes + kWord);
}

// In place, to what XNNPACK packs from: signed bytes, or two levels to a byte.
void Compact(const WeightFormat& format, const PanelSource& source) {
  uint8_t* to = source.levels;
  for (int64_t column = 0; column < source.columns; ++column) {
    const uint8_t* from = source.levels + column * format.depth;
    if (format.bits == 8) {
      to = std::transform(from, from + format.depth, to, [](uint8_t level) { return level ^ 0x80; });
      continue;
    }
    for (int64_t i = 0; i < format.depth; i += 2) {
      *to++ = static_cast<uint8_t>(from[i] | (i + 1 < format.depth ? from[i + 1] : kNibbleZero) << 4);
    }
  }
}

// Given a zero point of 1 for the input, XNNPACK's packers store the sums that the true one will multiply.
constexpr xnn_qs8_qc4w_packing_params kNibblePacking{1, kNibbleZero};
constexpr xnn_qs8_packing_params kBytePacking{1};

void PackGroups(const XnnpackGemm& gemm, const WeightFormat& format, const PanelSource& source, std::byte* panel) {
  const int64_t groups = format.groups();
  auto* narrow = reinterpret_cast<std::byte*>(source.scales);
  for (int64_t i = 0; i < source.columns * groups; ++i) {
    const BFloat16 scale = BFloat16::From(source.scales[i]);
    std::memcpy(narrow + i * sizeof(scale), &scale, sizeof(scale));
  }
  reinterpret_cast<xnn_packw_gemm_goi_bl_ukernel_fn>(gemm.pack)(
      1, source.columns, format.depth, gemm.columns, 1 << gemm.log2_depth, 1 << gemm.log2_rotations, format.group_size,
      source.levels, nullptr, narrow, panel, gemm.columns * sizeof(BFloat16), gemm.columns * kWord, &kNibblePacking);
  const int64_t weight_bytes = format.group_size / 2;
  for (int64_t i = 0; i < source.columns * groups; ++i) {
    BFloat16 scale{};
    std::memcpy(&scale, narrow + i * sizeof(scale), sizeof(scale));
    scale = BFloat16::From(scale.ToFloat() / 16);  // The microkernels use weights in the high nibble.
    std::byte* scales = panel + gemm.columns * (kWord + i % groups * (weight_bytes + sizeof(scale)) + weight_bytes);
    std::memcpy(scales + i / groups * sizeof(scale), &scale, sizeof(scale));
  }
}

void Pack(const XnnpackGemm& gemm, const WeightFormat& format, const PanelSource& source, std::byte* panel) {
  const Form form = FormOf(format);
  std::byte* bias = panel + PanelSize(gemm, format) - gemm.columns * kWord;
  Compact(format, source);
  if (form == Form::kGroupedNibbles) {
    PackGroups(gemm, format, source, panel);
  } else {
    const auto pack = [&](auto function, auto* levels, auto* packing) {
      function(1, source.columns, EvenDepth(format), gemm.columns, 1 << gemm.log2_depth, 1 << gemm.log2_rotations,
               levels, nullptr, nullptr, panel, 2 * kWord * gemm.columns, packing);
    };
    if (form == Form::kNibbles) {
      pack(reinterpret_cast<xnn_packw_gemm_goi_ukernel_fn>(gemm.pack), source.levels, &kNibblePacking);
    } else if (gemm.pack != nullptr) {
      pack(reinterpret_cast<xnn_packw_gemm_goi_ukernel_fn>(gemm.pack), source.levels, &kBytePacking);
    } else {
      pack(xnn_pack_qs8_gemm_goi_w, reinterpret_cast<int8_t*>(source.levels), &kBytePacking);
    }
    std::memcpy(bias - gemm.columns * kWord, source.scales, source.columns * kWord);
  }
  std::memcpy(bias, source.bias, source.columns * kWord);
}

void Stage(const XnnpackGemm& gemm, const WeightFormat& format, const int8_t* row, std::byte* to) {
  std::memcpy(to, row, format.depth);
  std::memset(to + format.depth, 0, PaddedDepth(gemm, format) - format.depth);
}

// The clamp is left to our own loop, since some of XNNPACK's turn NaN into a bound.
void Multiply(const XnnpackGemm& gemm, const WeightFormat& format, const IntegerStrip& strip) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Form form = FormOf(format);
  union {
    xnn_f32_minmax_params bytes;
    xnn_f32_qc4w_minmax_params nibbles;
    xnn_f32_qb4w_minmax_params groups;
  } params;
  if (form == Form::kBytes)
    reinterpret_cast<xnn_init_f32_minmax_params_fn>(gemm.init)(&params.bytes, -kInfinity, kInfinity);
  if (form == Form::kNibbles) {
    reinterpret_cast<xnn_init_f32_qc4w_minmax_params_fn>(gemm.init)(&params.nibbles, -kInfinity, kInfinity,
                                                                    kNibbleZero);
  }
  if (form == Form::kGroupedNibbles) {
    reinterpret_cast<xnn_init_f32_qb4w_minmax_params_fn>(gemm.init)(&params.groups, -kInfinity, kInfinity, kNibbleZero,
                                                                    format.group_size);
  }
  // A microkernel computes the last row again in place of each that is missing, and may load scales in pairs.
  xnn_qd8_quantization_params scales[kMaxRows + 1];
  for (int64_t row = 0; row <= gemm.rows; ++row) {
    const RowScale& own = strip.scales[std::min(row, strip.rows - 1)];
    scales[row] = {own.zero_point, own.scale};
  }
  const FloatOutput& to = strip.to;
  const bool direct = to.addend == nullptr && to.low == -kInfinity && to.high == kInfinity;
  reinterpret_cast<xnn_dqgemm_ukernel_fn>(strip.rows == 1 ? gemm.one_row : ForThisCore(gemm.all_rows))(
      strip.rows, strip.columns, EvenDepth(format), strip.left, strip.left_stride, strip.panels,
      direct ? to.out : strip.spare, (direct ? to.out_stride : strip.columns) * sizeof(float),
      gemm.columns * sizeof(float), &params, scales);
  if (!direct) BestMicrokernels().deliver(strip.spare, strip.columns, strip.rows, strip.columns, to);
}

// The set for the microkernels at one place in XnnpackDynamicGemms. Without rows if there are none.
template <size_t kIndex>
struct SetAt {
  static const XnnpackGemm& Gemm(const WeightFormat& format) { return XnnpackDynamicGemms(FormOf(format))[kIndex]; }

  template <auto kFunction, typename... Rest>
  static auto Bound(const WeightFormat& format, Rest... rest) {
    return kFunction(Gemm(format), format, rest...);
  }

  static IntegerMicrokernels Make(Form form) {
    if (kIndex >= XnnpackDynamicGemms(form).size()) return {};
    const XnnpackGemm& gemm = XnnpackDynamicGemms(form)[kIndex];
    if (gemm.rows > kMaxRows || gemm.columns > kWidestPanel) return {};
    return {Family::kXnnpack,
            {gemm.rows, gemm.columns},
            Bound<PanelSize>,
            Bound<Pack, const PanelSource&, std::byte*>,
            Bound<PaddedDepth>,
            Bound<Stage, const int8_t*, std::byte*>,
            Bound<Multiply, const IntegerStrip&>,
            nullptr,
            // A byte each for the length of a column's runs, their rotations, and whether nibbles are stored unsigned.
            gemm.log2_depth | gemm.log2_rotations << 8 | (gemm.is_unsigned ? 1 << 16 : 0)};
  }
};

template <Form kForm>
Span<const IntegerMicrokernels> SetsFor() {
  static const IntegerMicrokernels sets[kMaxXnnpackGemms] = {SetAt<0>::Make(kForm), SetAt<1>::Make(kForm),
                                                             SetAt<2>::Make(kForm)};
  size_t count = 0;
  while (count < kMaxXnnpackGemms && sets[count].tile.rows != 0) ++count;
  return {sets, count};
}

}  // namespace

Span<const IntegerMicrokernels> XnnpackSets(const WeightFormat& format) {
  if (format.groups() == 1) return format.bits == 8 ? SetsFor<Form::kBytes>() : SetsFor<Form::kNibbles>();
  const bool fits = format.bits == 4 && format.scale_dtype == DType::kBF16 && format.group_size % 32 == 0;
  Span<const IntegerMicrokernels> sets = fits ? SetsFor<Form::kGroupedNibbles>() : Span<const IntegerMicrokernels>();
#if defined(__x86_64__)
  // Those of four columns load the biases with aligned instructions, which an odd number of groups would upset.
  while (!sets.empty() && sets[sets.size() - 1].tile.columns * format.groups() % 8 != 0)
    sets = sets.subspan(0, sets.size() - 1);
#endif
  return sets;
}

}  // namespace preheat::dynamic
