// XNNPACK's qd8 microkernels, behind our interface. For each column a panel has 32 bits for the sum of its weights, the
// weights, and f32 bias. Scales are bf16 after each group of weights, or else one f32 before the bias.
#include <algorithm>
#include <cstring>
#include <limits>

#include "kernels/half.h"
#include "kernels/xnnpack/dynamic/sets.h"
#include "kernels/xnnpack/hardware.h"
#include "runtime/arithmetic.h"
#include "xnnpack/config.h"
#include "xnnpack/microparams.h"
#include "xnnpack/pack.h"

#if defined(__x86_64__) || defined(__i386__)
#include <cpuinfo.h>
#endif

namespace preheat::dynamic {
namespace {

enum Form { kBytes, kNibbles, kGroupedNibbles };

constexpr int64_t kWord = 4;
constexpr uint8_t kNibbleZero = 8;

Form FormOf(const WeightFormat& format) {
  return format.bits == 8 ? kBytes : format.groups() == 1 ? kNibbles : kGroupedNibbles;
}

const xnn_gemm_config* ConfigOf(Form form) {
  return form == kBytes     ? xnn_init_qd8_f32_qc8w_gemm_config()
         : form == kNibbles ? xnn_init_qd8_f32_qc4w_gemm_config()
                            : xnn_init_qd8_f32_qb4w_gemm_config();
}

// 4-bit weights are multiplied in pairs.
int64_t EvenDepth(const WeightFormat& format) { return RoundUp(format.depth, 8 / format.bits); }

int64_t PaddedDepth(const WeightFormat& format) {
  const xnn_gemm_config& config = *ConfigOf(FormOf(format));
  return RoundUp(format.depth, 8 / format.bits << (config.log2_kr + config.log2_sr));
}

int64_t PanelSize(const WeightFormat& format) {
  const Form form = FormOf(format);
  const int64_t scale_bytes = form == kGroupedNibbles ? format.groups() * int64_t{sizeof(BFloat16)} : kWord;
  return ConfigOf(form)->nr * (kWord + PaddedDepth(format) * format.bits / 8 + scale_bytes + kWord);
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

void PackGroups(const WeightFormat& format, const xnn_gemm_config& config, const PanelSource& source,
                std::byte* panel) {
  const int64_t groups = format.groups();
  auto* narrow = reinterpret_cast<std::byte*>(source.scales);
  for (int64_t i = 0; i < source.columns * groups; ++i) {
    const BFloat16 scale = BFloat16::From(source.scales[i]);
    std::memcpy(narrow + i * sizeof(scale), &scale, sizeof(scale));
  }
  config.pack_gemm_goi_bl(1, source.columns, format.depth, config.nr, 1 << config.log2_kr, 1 << config.log2_sr,
                          format.group_size, source.levels, nullptr, narrow, panel, config.nr * sizeof(BFloat16),
                          config.nr * kWord, &kNibblePacking);
  const int64_t weight_bytes = format.group_size / 2;
  for (int64_t i = 0; i < source.columns * groups; ++i) {
    BFloat16 scale{};
    std::memcpy(&scale, narrow + i * sizeof(scale), sizeof(scale));
    scale = BFloat16::From(scale.Widen() / 16);  // The microkernels use weights in the high nibble.
    std::byte* scales = panel + config.nr * (kWord + i % groups * (weight_bytes + sizeof(scale)) + weight_bytes);
    std::memcpy(scales + i / groups * sizeof(scale), &scale, sizeof(scale));
  }
}

void Pack(const WeightFormat& format, const PanelSource& source, std::byte* panel) {
  const Form form = FormOf(format);
  const xnn_gemm_config& config = *ConfigOf(form);
  std::byte* bias = panel + PanelSize(format) - config.nr * kWord;
  Compact(format, source);
  if (form == kGroupedNibbles) {
    PackGroups(format, config, source, panel);
  } else {
    const auto pack = [&](auto function, auto* levels, auto* packing) {
      function(1, source.columns, EvenDepth(format), config.nr, 1 << config.log2_kr, 1 << config.log2_sr, levels,
               nullptr, nullptr, panel, 2 * kWord * config.nr, packing);
    };
    if (form == kNibbles) {
      pack(config.pack_gemm_goi, source.levels, &kNibblePacking);
    } else if (config.pack_gemm_goi != nullptr) {
      pack(config.pack_gemm_goi, source.levels, &kBytePacking);
    } else {
      pack(xnn_pack_qs8_gemm_goi_w, reinterpret_cast<int8_t*>(source.levels), &kBytePacking);
    }
    std::memcpy(bias - config.nr * kWord, source.scales, source.columns * kWord);
  }
  std::memcpy(bias, source.bias, source.columns * kWord);
}

void Stage(const WeightFormat& format, const int8_t* row, std::byte* to) {
  std::memcpy(to, row, format.depth);
  std::memset(to + format.depth, 0, PaddedDepth(format) - format.depth);
}

// The clamp is left to our own loop, since some of XNNPACK's turn NaN into a bound.
void Multiply(const WeightFormat& format, const IntegerStrip& strip) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Form form = FormOf(format);
  const xnn_gemm_config& config = *ConfigOf(form);
  union {
    xnn_f32_minmax_params bytes;
    xnn_f32_qc4w_minmax_params nibbles;
    xnn_f32_qb4w_minmax_params groups;
  } params;
  if (form == kBytes) config.init.f32(&params.bytes, -kInfinity, kInfinity);
  if (form == kNibbles) config.init.f32_qc4w(&params.nibbles, -kInfinity, kInfinity, kNibbleZero);
  if (form == kGroupedNibbles) {
    config.init.f32_qb4w(&params.groups, -kInfinity, kInfinity, kNibbleZero, format.group_size);
  }
  // A microkernel computes the last row again in place of each that is missing, and may load scales in pairs.
  xnn_qd8_quantization_params scales[kMostRows + 1];
  for (int64_t row = 0; row <= config.mr; ++row) {
    const RowScale& own = strip.scales[std::min(row, strip.rows - 1)];
    scales[row] = {own.zero_point, own.scale};
  }
  const Destination& to = strip.to;
  const bool direct = to.addend == nullptr && to.low == -kInfinity && to.high == kInfinity;
  config.minmax.dqgemm[strip.rows == 1 ? 0 : config.mr - 1].function[XNN_UARCH_DEFAULT](
      strip.rows, strip.columns, EvenDepth(format), strip.left, strip.left_stride, strip.panels,
      direct ? to.out : strip.spare, (direct ? to.out_stride : strip.columns) * sizeof(float),
      config.nr * sizeof(float), &params, scales);
  if (!direct) BestMicrokernels().deliver(strip.spare, strip.columns, strip.rows, strip.columns, to);
}

// A byte each for the length of a column's runs, their rotations, and whether nibbles are stored unsigned.
int64_t PackingOf(const xnn_gemm_config& config) {
  const bool unsigned_nibbles =
      reinterpret_cast<void (*)()>(config.pack_gemm_goi) == reinterpret_cast<void (*)()>(xnn_pack_qs8_qc4uw_gemm_goi_w);
  return config.log2_kr | config.log2_sr << 8 | (unsigned_nibbles ? 1 << 16 : 0);
}

template <Form kForm>
const IntegerMicrokernels* SetFor() {
  static const IntegerMicrokernels set = [] {
    IntegerMicrokernels made{Family::kXnnpack, {0, 0}, PanelSize, Pack, PaddedDepth, Stage, Multiply, nullptr};
#if defined(__x86_64__) || defined(__i386__)
    if (!cpuinfo_initialize()) return made;  // The configs ask it for the core's model.
#endif
    const xnn_gemm_config* config = CheckCpu().ok() ? ConfigOf(kForm) : nullptr;
    if (config != nullptr && config->mr <= kMostRows && config->nr <= kWidestPanel) {
      made.tile = {config->mr, config->nr};
      made.packing = PackingOf(*config);
    }
    return made;
  }();
  return set.tile.rows != 0 ? &set : nullptr;
}

}  // namespace

const IntegerMicrokernels* XnnpackSet(const WeightFormat& format) {
  if (format.groups() == 1) return format.bits == 8 ? SetFor<kBytes>() : SetFor<kNibbles>();
  const bool fits = format.bits == 4 && format.scale_dtype == DType::kBF16 && format.group_size % 32 == 0;
  return fits ? SetFor<kGroupedNibbles>() : nullptr;
}

}  // namespace preheat::dynamic
