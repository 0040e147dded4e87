#include "support/migration/repack.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/cpu/conv/pack_int8.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/pack_dynamic.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "support/migration/unpack.h"

namespace preheat {
namespace {

int64_t BytesOfPanel(const Packing& packing, const WeightFormat& format) {
  if (const auto& tile = packing.depthwise) {
    return PanelBytes(packing.layout, {format.n, tile->taps * (tile->paired != 0 ? 2 : 1)});
  }
  const int64_t bytes = PanelBytes(packing.layout, format);
  return packing.layout.type == GemmType::kF32 && IsHalf(packing.float_dtype) && IsSize(bytes) ? bytes / 2 : bytes;
}

int64_t BytesOfMatrix(const Packing& packing, const WeightFormat& format) {
  return SaturatingMultiply(DivideRoundingUp(format.n, packing.layout.nr), BytesOfPanel(packing, format));
}

// Returns a row-major tensor over `numbers`, which gains the padding that kernels may read.
template <typename Number>
LocalTensor Over(std::vector<Number>& numbers, DType dtype, std::initializer_list<int64_t> sizes) {
  numbers.resize(numbers.size() + kOverreadBytes);
  return {TensorType::Of(dtype, {sizes.begin(), sizes.size()}), numbers.data()};
}

// Packs the columns of one slab at a time.
class SlabPacker {
 public:
  SlabPacker(Platform& platform, const Packing& packing) : platform_(platform), packing_(packing) {}

  // `format.n` is the number of columns.
  Error Pack(Columns& columns, const WeightFormat& format, std::byte* panels) {
    if constexpr (IsSelected(MicrokernelType::kDynamic)) {
      if (IsDynamic(packing_.layout.type)) return PackDynamic(columns, format, panels);
    }
    if constexpr (IsSelected(MicrokernelType::kInt8)) {
      if (packing_.layout.type == GemmType::kInt8) return PackInt8(columns, format, panels);
    }
    const int64_t count = PackedFloats(format.n, format.k, packing_.layout.nr);
    PREHEAT_TRY(FitScratch(count * int64_t{sizeof(float)}));
    auto* floats = reinterpret_cast<float*>(scratch_.data());
    PackPanels(Over(columns.floats, DType::kF32, {format.n, format.k}), Over(columns.biases, DType::kF32, {format.n}),
               packing_.layout.nr, floats);
    ConvertFromF32(floats, count, packing_.float_dtype, panels);
    return {};
  }

 private:
  Error PackInt8(Columns& columns, const WeightFormat& format, std::byte* panels) {
    const LocalTensor weights = Over(columns.integers, DType::kI8, {format.n, format.k, 1});
    const LocalTensor biases = Over(columns.integer_biases, DType::kI32, {format.n});
    const LocalTensor multipliers = Over(columns.scales, DType::kF32, {format.n});
    const Tensor inputs[] = {weights, biases, multipliers};
    QuantizedConvAttributes quantized{};
    quantized.conv.groups = packing_.depthwise ? format.n : 1;
    if (packing_.depthwise) {
      return RunPack(kPackInt8Depthwise, inputs, Int8DepthwiseAttributes{*packing_.depthwise, {}, quantized}, panels);
    }
    return RunPack(kPackInt8Conv, inputs, Int8ConvAttributes{Int8Tile::Of({packing_.layout, 1}), {}, quantized},
                   panels);
  }

  Error PackDynamic(Columns& columns, const WeightFormat& format, std::byte* panels) {
    const LocalTensor weights = Over(columns.integers, DType::kI8, {format.n, format.k});
    const LocalTensor float_scales = Over(columns.scales, DType::kF32, {format.n, format.groups()});
    std::vector<float> storage(columns.scales.size());
    const LocalTensor scales = Over(storage, format.scale_dtype, {format.n, format.groups()});
    CopyElements(float_scales, scales);
    const LocalTensor biases = Over(columns.biases, DType::kF32, {format.n});
    const Tensor inputs[] = {weights, scales, biases};
    return RunPack(kPackDynamic, inputs,
                   PackDynamicAttributes{QuantizedWeightAttributes::Of(format, {packing_.layout, 1}), 0}, panels);
  }

  template <typename Attributes>
  Error RunPack(const Kernel& kernel, Span<const Tensor> inputs, const Attributes& attributes, std::byte* panels) {
    const Words<Attributes> words(attributes);
    return RunPackKernel(kernel, inputs, words, panels);
  }

  Error RunPackKernel(const Kernel& kernel, Span<const Tensor> inputs, Span<const int64_t> words, std::byte* panels) {
    Call call;
    call.kernel = &kernel;
    call.inputs = inputs;
    call.attribute_words = words;
    Results results;
    PREHEAT_TRY(Error(InferResults(call, results)));
    const LocalTensor output(results[0], panels);
    call.outputs = {&output, 1};
    const Scratch need = ScratchOf(call);
    PREHEAT_TRY(FitScratch(SaturatingAdd(need.shared_bytes, need.worker_bytes)));
    AssignScratch(call, need, scratch_.data());
    return RunKernel(call);
  }

  Error FitScratch(int64_t bytes) {
    if (scratch_.size() >= static_cast<uint64_t>(bytes + kOverreadBytes)) return {};
    PREHEAT_ASSIGN(scratch_, Memory::Allocate(platform_, bytes + kOverreadBytes));
    return {};
  }

  Platform& platform_;
  const Packing& packing_;
  Memory scratch_;
};

// A slab of kMaxTileSide columns is whole panels in every layout.
Error RepackMatrix(const Packing& from, const Packing& to, SlabPacker& packer, const WeightFormat& format,
                   const std::byte* source, std::byte* destination) {
  for (int64_t first = 0; first < format.n; first += kMaxTileSide) {
    WeightFormat slab = format;
    slab.n = std::min(kMaxTileSide, format.n - first);
    Columns columns;
    for (int64_t done = 0; done < slab.n; done += from.layout.nr, source += BytesOfPanel(from, format)) {
      WeightFormat panel = format;
      panel.n = std::min<int64_t>(from.layout.nr, slab.n - done);
      if (kHasAny<MicrokernelType::kInt8> && from.depthwise) {
        UnpackDepthwisePanel(*from.depthwise, panel, source, columns);
      } else {
        UnpackPanel(from.layout, from.float_dtype, panel, source, columns);
      }
    }
    PREHEAT_TRY(packer.Pack(columns, slab, destination));
    destination += BytesOfMatrix(to, slab);
  }
  return {};
}

}  // namespace

int64_t Repacking::Bytes(const Packing& packing) const {
  int64_t bytes = 0;
  for (const MatrixRun& run : matrices) {
    const int64_t chunk = SaturatingAdd(BytesOfMatrix(packing, run.biases()),
                                        SaturatingMultiply(run.count, BytesOfMatrix(packing, run.format)));
    bytes = SaturatingAdd(bytes, SaturatingMultiply(run.chunks, chunk));
  }
  return bytes;
}

Error Repacking::Run(Platform& platform, const std::byte* source, std::byte* destination) const {
  SlabPacker packer(platform, to);
  for (const MatrixRun& run : matrices) {
    for (int64_t chunk = 0; chunk < run.chunks && run.format.n > 0; ++chunk) {
      PREHEAT_TRY(RepackMatrix(from, to, packer, run.biases(), source, destination));
      source += BytesOfMatrix(from, run.biases());
      destination += BytesOfMatrix(to, run.biases());
      for (int64_t matrix = 0; matrix < run.count; ++matrix) {
        PREHEAT_TRY(RepackMatrix(from, to, packer, run.format, source, destination));
        source += BytesOfMatrix(from, run.format);
        destination += BytesOfMatrix(to, run.format);
      }
    }
  }
  return {};
}

}  // namespace preheat
