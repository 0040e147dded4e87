#include "support/migration/retarget.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/int8_strip_conv.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/strip_conv.h"
#include "kernels/cpu/conv/winograd_conv.h"
#include "kernels/cpu/gemm/choose_by_size.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/matmul/packed_matmul.h"

namespace preheat {
namespace {

using Weights = std::vector<Retargeting::Weight>;
using Outcome = std::optional<Retargeting>;

template <typename Struct>
std::vector<int64_t> WordsOf(const Struct& attributes) {
  const Words<Struct> words(attributes);
  return {words.data(), words.data() + words.size()};
}

template <typename Attributes>
Outcome Changed(const Call& call, const Attributes& attributes, Weights weights) {
  std::vector<int64_t> words = WordsOf(attributes);
  if (weights.empty() && words == WordsOf(call.attributes<Attributes>())) return std::nullopt;
  return Retargeting{call.kernel->name, std::move(words), std::move(weights)};
}

bool IsFastEnough(int peak, int best_peak) { return 2 * peak >= best_peak; }

GemmKey ChooseKey(CpuFeatures cpu, const WeightLayout& layout, const GemmMicrokernel& best, bool needs_direct = false) {
  const GemmMicrokernel* own = FirstGemm(cpu, [&](const GemmMicrokernel& row) {
    return row.key.layout == layout && (!row.uses_sme() || best.uses_sme()) &&
           (!needs_direct || IsDirectGemm(row, layout.type));
  });
  return own != nullptr && IsFastEnough(own->peak, best.peak) ? own->key : best.key;
}

// The panels of kF16 are those of kF32, in another dtype.
Packing FloatPacking(const WeightLayout& layout) {
  return layout.type == GemmType::kF16 ? Packing{{GemmType::kF32, layout.nr, layout.kr}, DType::kF16} : Packing{layout};
}

// Chooses the key for a tile of a float type, and puts it in the tile. Returns the two layouts if they differ. A kernel
// that runs as one GEMM gives its size, and the others need a direct microkernel.
std::optional<Repacking> RetargetFloats(const Call& call, CpuFeatures cpu, GemmType type,
                                        const std::optional<GemmSize>& size, FloatTile& tile) {
  const bool needs_direct = !size.has_value();
  const WeightLayout old = tile.key(type).layout;
  const bool has_f32_operands = GemmTypeOf(call, type) != type;
  // The pairs of f16 weights that SME2 reads have a pack of their own, which a Plan cannot gain. Without SME2 they go
  // back to f32 arithmetic, whose pack comes first in every chain.
  const bool has_f16_pairs = type == GemmType::kF16 && old.kr == 2;
  if (has_f16_pairs && cpu.Has(isa::kSme2)) return std::nullopt;
  const bool keeps_f16 =
      type == GemmType::kF16 && !has_f32_operands && !has_f16_pairs && BestGemm(cpu, type) != nullptr;
  const GemmType wanted = keeps_f16 ? GemmType::kF16 : GemmType::kF32;
  const GemmMicrokernel& best = needs_direct ? BestDirectGemm(cpu, wanted)
                                : keeps_f16  ? *BestGemm(cpu, wanted)
                                             : GemmForSize(cpu, *BestGemm(cpu, wanted), *size);
  const GemmKey key = has_f32_operands ? best.key : ChooseKey(cpu, old, best, needs_direct);
  tile = FloatTile::Of(key);
  if (key.layout == old) return std::nullopt;
  return Repacking{has_f32_operands ? Packing{{GemmType::kBf16, old.nr}, DType::kF16} : FloatPacking(old),
                   FloatPacking(key.layout),
                   {}};
}

// The kernel changes to f32 arithmetic if that is what its weights are repacked for.
template <typename Attributes>
Outcome ChangedFloats(const Call& call, const Attributes& attributes, const Repacking& repacking, Weights weights) {
  Outcome outcome = Changed(call, attributes, std::move(weights));
  if (outcome && repacking.to.float_dtype == DType::kF32)
    outcome->kernel = KernelWithoutHalfArithmetic(outcome->kernel);
  return outcome;
}

Retargeting::Weight FloatWeight(size_t input, Repacking repacking, std::vector<MatrixRun> matrices) {
  repacking.matrices = std::move(matrices);
  const int64_t nr = repacking.to.layout.nr;
  return {input, std::move(repacking), {nr}};
}

// Returns a conv's weight from before packing, or nothing if the attributes describe none.
std::optional<LocalTensor> ConvWeight(const Call& call, const int64_t* sizes) {
  if (!CheckSpatialRank(call.input(gemm_input::kX)).ok()) return std::nullopt;
  const LocalTensor weight = UnpackedWeight(call, sizes);
  return TensorType::Of(weight).IsValid() ? std::optional(weight) : std::nullopt;
}

int64_t ResultCount(const Call& call) { return call.outputs.empty() ? 0 : call.output().ElementCount(); }

GemmSize ConvSize(const Call& call, const int64_t* sizes, const ConvAttributes& conv) {
  const std::optional<LocalTensor> weight = ConvWeight(call, sizes);
  return weight ? GemmSize::OfConv(*weight, conv.groups, ResultCount(call)) : GemmSize{};
}

// Lists the matrices that ForEachConvMatrix visits. The list is empty if the attributes are malformed.
std::vector<MatrixRun> ConvMatrices(const Call& call, const int64_t* sizes, const ConvAttributes& given) {
  const std::optional<LocalTensor> weight = ConvWeight(call, sizes);
  int64_t bytes = 0;
  if (!weight || !PackedConvBytes(call, {GemmType::kF32, 4}, given, *weight, bytes).ok()) return {};
  const ConvAttributes conv = PackConvAttributes::For(given, 0).Conv();
  std::vector<MatrixRun> matrices;
  for (int64_t index = 0; index < Phase::Count(conv, weight->rank - 2); ++index) {
    const int64_t k = SaturatingMultiply(Phase(conv, *weight, weight->rank - 2, index).tap_count(), weight->size(-1));
    matrices.push_back({{DivideRoundingUp(weight->sizes[0], conv.groups), k}, conv.groups});
  }
  return matrices;
}

// K comes from the size of the packed weights, since the input's last axis may be known only by a bound.
template <GemmType kType>
Outcome RetargetMatMul(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<PackedMatMulAttributes>();
  const Tensor& packed = call.input(gemm_input::kWeight);
  if (!CheckKey(attributes.tile.key(kType)).ok() || !IsSize(attributes.n) || packed.rank == 0 ||
      !ComputesInF32(packed.dtype)) {
    return std::nullopt;
  }
  const int64_t padded_n = RoundUp(attributes.n, attributes.tile.nr);
  const Tensor& x = call.input(gemm_input::kX);
  const GemmSize size{{attributes.n, x.rank > 0 ? x.size(-1) : 0}, ResultCount(call), RowsOf(packed).ElementCount()};
  const std::optional<Repacking> repacking = RetargetFloats(call, cpu, kType, size, attributes.tile);
  if (!repacking) return Changed(call, attributes, {});
  const bool has_pairs = repacking->from.layout.type == GemmType::kBf16;  // Each f32 of the tensor holds two weights.
  Repacking in_dtype = *repacking;
  if (!has_pairs) in_dtype.from.float_dtype = in_dtype.to.float_dtype = packed.dtype;
  const int64_t rows = padded_n > 0 ? std::max<int64_t>(packed.size(-1) / padded_n - 1, 0) : 0;
  const MatrixRun matrices{{attributes.n, has_pairs ? 2 * rows : rows}, RowsOf(packed).ElementCount()};
  return ChangedFloats(call, attributes, *repacking, {FloatWeight(gemm_input::kWeight, in_dtype, {matrices})});
}

template <GemmType kType>
Outcome RetargetConv(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<PackedConvAttributes>();
  if (!CheckKey(attributes.tile.key(kType)).ok()) return std::nullopt;
  const std::optional<Repacking> repacking =
      RetargetFloats(call, cpu, kType, ConvSize(call, attributes.weight_sizes, attributes.conv), attributes.tile);
  if (!repacking) return Changed(call, attributes, {});
  const std::vector<MatrixRun> matrices = ConvMatrices(call, attributes.weight_sizes, attributes.conv);
  const bool has_pairs = repacking->from.layout.type == GemmType::kBf16;
  if (matrices.empty() || (has_pairs && (matrices.size() > 1 || matrices[0].format.k % 2 != 0))) return std::nullopt;
  return ChangedFloats(call, attributes, *repacking, {FloatWeight(gemm_input::kWeight, *repacking, matrices)});
}

// The transformed weights are moved as they are, so that they are not rounded a second time.
template <GemmType kType, int64_t kSize>
Outcome RetargetWinograd(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<WinogradAttributes>();
  PackedConvAttributes& packed = attributes.packed;
  const std::optional<LocalTensor> weight = ConvWeight(call, packed.weight_sizes);
  if (!weight || !CheckKey(packed.tile.key(kType)).ok() ||
      !WinogradShape::Check(*weight, attributes.Packing(kSize)).ok())
    return std::nullopt;
  const std::optional<Repacking> repacking = RetargetFloats(call, cpu, kType, std::nullopt, packed.tile);
  if (!repacking) return Changed(call, attributes, {});
  constexpr int64_t kFilters = WinogradWeights::kChunkFilters;
  const WinogradShape shape(*weight, attributes.Packing(kSize));
  const MatrixRun points{
      {kFilters, shape.terms()}, shape.points(), WinogradWeights(shape, packed.tile.nr).chunk_count(), kFilters};
  return ChangedFloats(call, attributes, *repacking, {FloatWeight(gemm_input::kWeight, *repacking, {points})});
}

// Depthwise weights have one layout on every CPU, and so change only if it lacks their arithmetic.
Retargeting::Weight DepthwiseWeightInF32(const Call& call, size_t input, const PackedConvAttributes& attributes) {
  const WeightLayout layout{GemmType::kF32, kDepthwisePanelWidth};
  return FloatWeight(input, {{layout, DType::kF16}, {layout}, {}},
                     ConvMatrices(call, attributes.weight_sizes, DepthwisePacking(attributes.conv).Conv()));
}

Outcome RetargetF16Depthwise(const Call& call, CpuFeatures cpu) {
  if (BestGemm(cpu, GemmType::kF16) != nullptr) return std::nullopt;
  const auto attributes = call.attributes<PackedConvAttributes>();
  const Retargeting::Weight weight = DepthwiseWeightInF32(call, gemm_input::kWeight, attributes);
  return ChangedFloats(call, attributes, weight.repacking, {weight});
}

template <GemmType kType>
Outcome RetargetStripConv(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<StripConvAttributes>();
  PackedConvAttributes& first = attributes.first;
  if (!CheckKey(first.tile.key(kType)).ok() || !IsSize(attributes.last_filters)) return std::nullopt;
  const std::optional<Repacking> repacking = RetargetFloats(call, cpu, kType, std::nullopt, first.tile);
  if (!repacking) return Changed(call, attributes, {});
  const std::vector<MatrixRun> matrices = ConvMatrices(call, first.weight_sizes, first.conv);
  if (matrices.empty() || !call.input(strip_input::kDepthwise).present()) return std::nullopt;
  Weights weights = {FloatWeight(strip_input::kFirst, *repacking, matrices)};
  if (repacking->from.float_dtype != repacking->to.float_dtype)
    weights.push_back(DepthwiseWeightInF32(call, strip_input::kDepthwise, attributes.depthwise));
  if (call.input(strip_input::kLast).present()) {
    weights.push_back(
        FloatWeight(strip_input::kLast, *repacking, {{{attributes.last_filters, first.weight_sizes[0]}}}));
  }
  return ChangedFloats(call, attributes, *repacking, std::move(weights));
}

Outcome RetargetInt8Conv(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<Int8ConvAttributes>();
  const GemmKey old = attributes.tile.key();
  if (!CheckKey(old).ok()) return std::nullopt;
  const GemmKey key = ChooseKey(cpu, old.layout,
                                GemmForSize(cpu, *BestGemm(cpu, GemmType::kInt8),
                                            ConvSize(call, attributes.weight_sizes, attributes.quantized.conv)));
  attributes.tile = Int8Tile::Of(key);
  if (key.layout == old.layout) return Changed(call, attributes, {});
  const Repacking repacking{
      {old.layout}, {key.layout}, ConvMatrices(call, attributes.weight_sizes, attributes.quantized.conv)};
  if (repacking.matrices.empty()) return std::nullopt;
  return Changed(call, attributes, {{gemm_input::kWeight, repacking, WordsOf(attributes.tile)}});
}

Outcome RetargetInt8Depthwise(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<Int8DepthwiseAttributes>();
  const std::optional<LocalTensor> weight = ConvWeight(call, attributes.weight_sizes);
  int64_t bytes = 0;
  if (!weight || !PackedInt8Bytes(call, attributes, *weight, bytes).ok()) return std::nullopt;
  const WeightFormat format{weight->sizes[0], ColumnLength(*weight)};
  const Int8DepthwiseMicrokernel* own = FindInt8Depthwise(cpu, attributes.tile);
  const Int8DepthwiseMicrokernel& best = *BestInt8Depthwise(cpu, format.k);
  if (own != nullptr && IsFastEnough(own->peak, best.peak)) return std::nullopt;
  const auto packing = [](const Int8DepthwiseTile& tile) {
    return Packing{{GemmType::kInt8, TileSide(tile.channels)}, DType::kF32, tile};
  };
  const Int8DepthwiseTile old = std::exchange(attributes.tile, best.TileFor(format.k));
  const Repacking repacking{packing(old), packing(attributes.tile), {{format}}};
  return Changed(call, attributes, {{gemm_input::kWeight, repacking, WordsOf(attributes.tile)}});
}

// Each conv gets the tile that its own kernel's rule chooses.
Outcome RetargetInt8Strips(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<Int8StripAttributes>();
  Weights weights;
  const auto tile_of = [&](auto stage, size_t input, Outcome (*rule)(const Call&, CpuFeatures)) {
    const std::vector<int64_t> words = WordsOf(stage);
    Call alone = call;
    alone.attribute_words = words;
    alone.outputs = {};  // A strip is too small for SME2, which a product without results never gets.
    Outcome outcome = call.input(input).present() ? rule(alone, cpu) : std::nullopt;
    if (!outcome) return stage.tile;
    for (Retargeting::Weight& weight : outcome->weights) {
      weight.input = input;
      weights.push_back(std::move(weight));
    }
    return ReadAttributes<decltype(stage)>(outcome->words).tile;
  };
  attributes.first.tile = tile_of(attributes.first, strip_input::kFirst, RetargetInt8Conv);
  attributes.depthwise_tile = tile_of(attributes.depthwise(), strip_input::kDepthwise, RetargetInt8Depthwise);
  attributes.last_tile = tile_of(attributes.last(), strip_input::kLast, RetargetInt8Conv);
  return Changed(call, attributes, std::move(weights));
}

// Gives quantized weights another key, and lists them if their layout changes with it.
Weights RetargetQuantized(QuantizedWeightAttributes& weights, const GemmKey& key) {
  const Repacking repacking{{weights.key().layout}, {key.layout}, {{weights.format}}};
  if (weights.key() == key) return {};
  weights = QuantizedWeightAttributes::Of(weights.format, key);
  if (key.layout == repacking.from.layout) return {};
  return {{gemm_input::kWeight, repacking, WordsOf(weights)}};
}

template <typename Attributes>
Outcome RetargetDynamic(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<Attributes>();
  QuantizedWeightAttributes& weights = attributes.gemm.weights;
  if (!weights.Check().ok()) return std::nullopt;
  const GemmMicrokernel& usual =
      BestDynamicGemm(cpu, weights.format, std::is_same_v<Attributes, DynamicConvAttributes>);
  const GemmKey key =
      ChooseKey(cpu, weights.key().layout, GemmForSize(cpu, usual, {weights.format, ResultCount(call)}));
  Weights repacked = RetargetQuantized(weights, key);
  return Changed(call, attributes, std::move(repacked));
}

// The weights need two microkernels of one width: one that reads them, and one that multiplies floats.
Outcome RetargetWeightOnly(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<WeightOnlyMatMulAttributes>();
  if (!attributes.weights.Check().ok()) return std::nullopt;
  const auto best = WeightOnlyMatMulAttributes::For(cpu, attributes.weights.format, attributes.matmul);
  const WeightLayout old = attributes.weights.key().layout;
  const GemmMicrokernel* dequantizer =
      FirstGemm(cpu, [&](const GemmMicrokernel& row) { return row.key.layout == old; });
  const GemmKey floats =
      ChooseKey(cpu, attributes.tile.key().layout, *FindGemm(cpu, best.tile.key()), /*needs_direct=*/true);
  const bool keeps_layout =
      dequantizer != nullptr && floats.layout.nr == old.nr && old.type == best.weights.key().layout.type;
  attributes.tile = keeps_layout ? FloatTile::Of(floats) : best.tile;
  Weights repacked = RetargetQuantized(attributes.weights, keeps_layout ? dequantizer->key : best.weights.key());
  return Changed(call, attributes, std::move(repacked));
}

// Applies a matmul's rule to a kernel whose attributes begin as the matmul's do, and keeps the words that follow.
template <Outcome (*kRule)(const Call&, CpuFeatures)>
Outcome RetargetLike(const Call& call, CpuFeatures cpu) {
  Outcome outcome = kRule(call, cpu);
  if (!outcome) return outcome;
  std::vector<int64_t>& words = outcome->words;
  for (size_t i = words.size(); i < call.attribute_words.size(); ++i) words.push_back(call.attribute_words[i]);
  words.resize(call.kernel->attribute_words);
  return outcome;
}

struct Rule {
  std::string_view kernel;
  MicrokernelType type;
  Outcome (*retarget)(const Call&, CpuFeatures);
  std::string_view in_f32 = {};
};

// Each kernel whose attributes name a microkernel has a row. Names are used, so that a build which leaves out a kernel
// need not link it.
constexpr Rule kAllRules[] = {
    {"bf16_conv", MicrokernelType::kHalf, RetargetConv<GemmType::kBf16>, "packed_conv"},
    {"bf16_matmul", MicrokernelType::kHalf, RetargetMatMul<GemmType::kBf16>, "packed_matmul"},
    {"dynamic_conv", MicrokernelType::kDynamic, RetargetDynamic<DynamicConvAttributes>},
    {"dynamic_matmul", MicrokernelType::kDynamic, RetargetDynamic<DynamicMatMulAttributes>},
    {"expert_matmul", MicrokernelType::kF32, RetargetLike<RetargetMatMul<GemmType::kF32>>},
    {"f16_conv", MicrokernelType::kHalf, RetargetConv<GemmType::kF16>, "packed_conv"},
    {"f16_depthwise_conv", MicrokernelType::kHalf, RetargetF16Depthwise, "depthwise_conv"},
    {"f16_matmul", MicrokernelType::kHalf, RetargetMatMul<GemmType::kF16>, "packed_matmul"},
    {"f16_strip_conv", MicrokernelType::kHalf, RetargetStripConv<GemmType::kF16>, "strip_conv"},
    {"f16_winograd_conv_2", MicrokernelType::kHalf, RetargetWinograd<GemmType::kF16, 2>, "winograd_conv_2"},
    {"f16_winograd_conv_4", MicrokernelType::kHalf, RetargetWinograd<GemmType::kF16, 4>, "winograd_conv_4"},
    {"int8_conv", MicrokernelType::kInt8, RetargetInt8Conv},
    {"int8_depthwise", MicrokernelType::kInt8, RetargetInt8Depthwise},
    {"int8_strip_conv", MicrokernelType::kInt8, RetargetInt8Strips},
    {"packed_conv", MicrokernelType::kF32, RetargetConv<GemmType::kF32>},
    {"packed_gather", MicrokernelType::kF32, RetargetLike<RetargetMatMul<GemmType::kF32>>},
    {"packed_matmul", MicrokernelType::kF32, RetargetMatMul<GemmType::kF32>},
    {"quantized_packed_gather", MicrokernelType::kDynamic, RetargetLike<RetargetDynamic<DynamicMatMulAttributes>>},
    {"strip_conv", MicrokernelType::kF32, RetargetStripConv<GemmType::kF32>},
    {"weight_only_expert_matmul", MicrokernelType::kDynamic, RetargetLike<RetargetWeightOnly>},
    {"weight_only_matmul", MicrokernelType::kDynamic, RetargetWeightOnly},
    {"winograd_conv_2", MicrokernelType::kWinograd, RetargetWinograd<GemmType::kF32, 2>},
    {"winograd_conv_4", MicrokernelType::kWinograd, RetargetWinograd<GemmType::kF32, 4>},
};

// The rows of the types that this build leaves out stay empty.
constexpr auto kRules = [] {
  std::array<Rule, std::size(kAllRules)> rules{};
  for (size_t row = 0; row < rules.size(); ++row) {
    if (IsSelected(kAllRules[row].type)) rules[row] = kAllRules[row];
  }
  return rules;
}();

const Rule* FindRule(std::string_view kernel) {
  const auto is_for_kernel = [&](const Rule& row) { return row.retarget != nullptr && row.kernel == kernel; };
  const Rule* rule = std::find_if(kRules.data(), kRules.data() + kRules.size(), is_for_kernel);
  return rule != kRules.data() + kRules.size() ? rule : nullptr;
}

}  // namespace

std::optional<Retargeting> Retarget(const Call& call, CpuFeatures cpu) {
  const Rule* rule = FindRule(call.kernel->name);
  if (rule == nullptr || call.attribute_words.size() > call.kernel->attribute_words ||
      !call.input(gemm_input::kX).present() || !call.input(gemm_input::kWeight).present())
    return std::nullopt;
  Outcome outcome = rule->retarget(call, cpu);
  // A formula follows the words that the rule has written.
  for (size_t word = outcome ? outcome->words.size() : SIZE_MAX; word < call.attribute_words.size(); ++word) {
    outcome->words.push_back(call.attribute_words[word]);
  }
  return outcome;
}

MicrokernelType MicrokernelTypeOf(std::string_view kernel) {
  if (const Rule* rule = FindRule(kernel)) return rule->type;
  return kernel == "f16_attention" ? MicrokernelType::kHalf : MicrokernelType::kF32;
}

std::string_view KernelWithoutHalfArithmetic(std::string_view kernel) {
  const Rule* rule = FindRule(kernel);
  return rule != nullptr && !rule->in_f32.empty() ? rule->in_f32 : kernel;
}

}  // namespace preheat
