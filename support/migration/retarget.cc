#include "support/migration/retarget.h"

#include <algorithm>

#include "kernels/cpu/conv/inverted_bottleneck.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/winograd_weights.h"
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
    return row.key.layout == layout && (!needs_direct || IsDirectGemm(row));
  });
  return own != nullptr && IsFastEnough(own->peak, best.peak) ? own->key : best.key;
}

// Chooses the key for a tile of a float type, and puts it in the tile. Returns the two layouts if they differ.
std::optional<Repacking> RetargetFloats(CpuFeatures cpu, GemmType type, bool needs_direct, FloatTile& tile) {
  const WeightLayout old = tile.key(type).layout;
  const GemmKey key =
      ChooseKey(cpu, old, needs_direct ? BestDirectGemm(cpu) : *BestGemm(cpu, GemmType::kF32), needs_direct);
  tile = FloatTile::Of(key);
  return key.layout == old ? std::nullopt : std::optional(Repacking{{old}, {key.layout}, {}});
}

// The result is in f32 arithmetic if its weights are repacked.
template <typename Attributes>
Outcome ChangedFloats(const Call& call, const Attributes& attributes, Weights weights) {
  Outcome outcome = Changed(call, attributes, std::move(weights));
  if (outcome && !outcome->weights.empty()) outcome->kernel = KernelWithoutHalfArithmetic(outcome->kernel);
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
  std::optional<Repacking> repacking = RetargetFloats(cpu, kType, /*needs_direct=*/false, attributes.tile);
  if (!repacking) return Changed(call, attributes, {});
  if (kType == GemmType::kF32) repacking->from.float_dtype = repacking->to.float_dtype = packed.dtype;
  const int64_t rows = padded_n > 0 ? std::max<int64_t>(packed.size(-1) / padded_n - 1, 0) : 0;
  const MatrixRun matrices{{attributes.n, kType == GemmType::kF32 ? rows : 2 * rows}, RowsOf(packed).ElementCount()};
  return ChangedFloats(call, attributes, {FloatWeight(gemm_input::kWeight, *repacking, {matrices})});
}

template <GemmType kType>
Outcome RetargetConv(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<PackedConvAttributes>();
  if (!CheckKey(attributes.tile.key(kType)).ok()) return std::nullopt;
  const std::optional<Repacking> repacking = RetargetFloats(cpu, kType, /*needs_direct=*/false, attributes.tile);
  if (!repacking) return Changed(call, attributes, {});
  const std::vector<MatrixRun> matrices = ConvMatrices(call, attributes.weight_sizes, attributes.conv);
  if (matrices.empty() || (kType != GemmType::kF32 && (matrices.size() > 1 || matrices[0].format.k % 2 != 0)))
    return std::nullopt;
  return ChangedFloats(call, attributes, {FloatWeight(gemm_input::kWeight, *repacking, matrices)});
}

// The transformed weights are moved as they are, so that they are not rounded a second time.
template <int64_t kSize>
Outcome RetargetWinograd(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<PackedConvAttributes>();
  const std::optional<LocalTensor> weight = ConvWeight(call, attributes.weight_sizes);
  if (!weight || !CheckKey(attributes.tile.key()).ok()) return std::nullopt;
  const std::optional<Repacking> repacking =
      RetargetFloats(cpu, GemmType::kF32, /*needs_direct=*/true, attributes.tile);
  if (!repacking) return Changed(call, attributes, {});
  constexpr int64_t kFilters = WinogradWeights::kChunkFilters;
  const MatrixRun points{{kFilters, weight->size(-1)},
                         (kSize + 2) * (kSize + 2),
                         DivideRoundingUp(weight->sizes[0], kFilters),
                         kFilters * int64_t{sizeof(float)}};
  return Changed(call, attributes, {FloatWeight(gemm_input::kWeight, *repacking, {points})});
}

// The depthwise weights have one layout on every CPU.
Outcome RetargetInvertedBottleneck(const Call& call, CpuFeatures cpu) {
  constexpr size_t kFirstWeights = 1;
  constexpr size_t kLastWeights = 3;
  auto attributes = call.attributes<InvertedBottleneckAttributes>();
  PackedConvAttributes& first = attributes.first;
  if (!CheckKey(first.tile.key()).ok() || !IsSize(attributes.last_filters)) return std::nullopt;
  const std::optional<Repacking> repacking = RetargetFloats(cpu, GemmType::kF32, /*needs_direct=*/true, first.tile);
  if (!repacking) return Changed(call, attributes, {});
  const std::vector<MatrixRun> matrices = ConvMatrices(call, first.weight_sizes, first.conv);
  if (matrices.empty()) return std::nullopt;
  Weights weights = {FloatWeight(kFirstWeights, *repacking, matrices)};
  if (call.input(kLastWeights).present()) {
    weights.push_back(FloatWeight(kLastWeights, *repacking, {{{attributes.last_filters, first.weight_sizes[0]}}}));
  }
  return Changed(call, attributes, std::move(weights));
}

Outcome RetargetInt8Conv(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<Int8ConvAttributes>();
  const GemmKey old = attributes.tile.key();
  if (!CheckKey(old).ok()) return std::nullopt;
  const GemmKey key = ChooseKey(cpu, old.layout, *BestGemm(cpu, GemmType::kInt8));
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
  const GemmKey key = ChooseKey(cpu, weights.key().layout, BestDynamicGemm(cpu, weights.format));
  Weights repacked = RetargetQuantized(weights, key);
  return Changed(call, attributes, std::move(repacked));
}

// The weights need two microkernels of one width: one that dequantizes them, and one that multiplies floats.
Outcome RetargetWeightOnly(const Call& call, CpuFeatures cpu) {
  auto attributes = call.attributes<WeightOnlyMatMulAttributes>();
  if (!attributes.weights.Check().ok()) return std::nullopt;
  const auto best = WeightOnlyMatMulAttributes::For(cpu, attributes.weights.format, attributes.matmul);
  const WeightLayout old = attributes.weights.key().layout;
  const GemmMicrokernel* dequantizer =
      FirstGemm(cpu, [&](const GemmMicrokernel& row) { return row.key.layout == old; });
  const GemmKey floats =
      ChooseKey(cpu, attributes.tile.key().layout, *FindGemm(cpu, best.tile.key()), /*needs_direct=*/true);
  const bool keeps_layout = dequantizer != nullptr && floats.layout.nr == old.nr;
  attributes.tile = keeps_layout ? FloatTile::Of(floats) : best.tile;
  Weights repacked = RetargetQuantized(attributes.weights, keeps_layout ? dequantizer->key : best.weights.key());
  return Changed(call, attributes, std::move(repacked));
}

struct Rule {
  std::string_view kernel;
  Outcome (*retarget)(const Call&, CpuFeatures);
  std::string_view in_f32 = {};
};

// Each kernel whose attributes name a microkernel has a row. Names are used, so that a build which leaves out a kernel
// need not link it.
constexpr Rule kRules[] = {
    {"bf16_conv", RetargetConv<GemmType::kBf16>, "packed_conv"},
    {"bf16_matmul", RetargetMatMul<GemmType::kBf16>, "packed_matmul"},
    {"dynamic_conv", RetargetDynamic<DynamicConvAttributes>},
    {"dynamic_matmul", RetargetDynamic<DynamicMatMulAttributes>},
    {"f16_conv", RetargetConv<GemmType::kF16>, "packed_conv"},
    {"f16_matmul", RetargetMatMul<GemmType::kF16>, "packed_matmul"},
    {"int8_conv", RetargetInt8Conv},
    {"int8_depthwise", RetargetInt8Depthwise},
    {"packed_conv", RetargetConv<GemmType::kF32>},
    {"packed_matmul", RetargetMatMul<GemmType::kF32>},
    {"strip_conv", RetargetInvertedBottleneck},
    {"weight_only_matmul", RetargetWeightOnly},
    {"winograd_conv_2", RetargetWinograd<2>},
    {"winograd_conv_4", RetargetWinograd<4>},
};

const Rule* FindRule(std::string_view kernel) {
  const Rule* rule =
      std::find_if(std::begin(kRules), std::end(kRules), [&](const Rule& row) { return row.kernel == kernel; });
  return rule != std::end(kRules) ? rule : nullptr;
}

}  // namespace

std::optional<Retargeting> Retarget(const Call& call, CpuFeatures cpu) {
  const Rule* rule = FindRule(call.kernel->name);
  if (rule == nullptr || call.attribute_words.size() > call.kernel->attribute_words ||
      !call.input(gemm_input::kX).present() || !call.input(gemm_input::kWeight).present())
    return std::nullopt;
  return rule->retarget(call, cpu);
}

std::string_view KernelWithoutHalfArithmetic(std::string_view kernel) {
  const Rule* rule = FindRule(kernel);
  return rule != nullptr && !rule->in_f32.empty() ? rule->in_f32 : kernel;
}

}  // namespace preheat
