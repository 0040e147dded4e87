// A task has a band of the result's lines. From one strip to the next it keeps the lines of the first conv that both
// need, and so computes again only those that it shares with the band above.
#include "kernels/cpu/conv/int8_strip_conv.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/conv/int8_depthwise.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/strip_chain.h"

namespace preheat {
namespace {

using namespace strip_input;  // NOLINT(google-build-using-namespace)

constexpr int64_t kMaxStripLines = 1 << 16;

// A call of one of the three kernels, on a single thread.
template <typename Attributes>
class Stage {
 public:
  Stage(const Call& whole, const Kernel& kernel, const Attributes& attributes, const Tensor& x, size_t weight,
        const Tensor& out)
      : inputs_{x, whole.input(weight)}, words_(attributes) {
    call.kernel = &kernel;
    call.inputs = inputs_;
    call.outputs = {&out, 1};
    call.attribute_words = words_;
    call.sizes_are_bounds = whole.sizes_are_bounds;
  }

  // The kernels fail only if FindMicrokernels does.
  void Run(const Scratch& room, std::byte* scratch) {
    AssignScratch(call, room, scratch);
    static_cast<void>(RunKernel(call));
  }

  Call call;

 private:
  Tensor inputs_[2];
  Words<Attributes> words_;
};

Status Infer(const Call& call, Results& results) {
  const auto attributes = call.attributes<Int8StripAttributes>();
  TensorType type = TensorType::Of(call.input(kImage));
  if (type.rank != 4) return Invalid("takes only images");
  if (attributes.first.quantized.conv.transposed != 0) return Invalid("a transposed conv cannot be fused");
  if (attributes.strip_lines < 1 || attributes.strip_lines > kMaxStripLines) {
    return Invalid("a strip cannot have {} lines", attributes.strip_lines);
  }
  PREHEAT_TRY(InferStage(call, kInt8Conv, attributes.first, kFirst, type));
  PREHEAT_TRY(InferStage(call, kInt8Depthwise, attributes.depthwise(), kDepthwise, type));
  if (call.input(kLast).present()) PREHEAT_TRY(InferStage(call, kInt8Conv, attributes.last(), kLast, type));
  results.Add(type.dtype, type.shape());
  return Ok();
}

// The lines of its input that some lines of a conv's result read.
struct Lines {
  int64_t begin;
  int64_t end;

  int64_t count() const { return end - begin; }
};

// Finds those lines, and gives the conv the padding that makes just that part of its result of them.
template <typename Attributes>
Lines Narrow(Attributes& attributes, const Lines& result, int64_t input_lines) {
  Window& window = attributes.quantized.conv.window;
  const int64_t first = result.begin * window.stride[0] - window.pad_before[0];
  const int64_t end =
      first + (result.count() - 1) * window.stride[0] + (attributes.weight_sizes[1] - 1) * window.dilation[0] + 1;
  const Lines read{std::clamp<int64_t>(first, 0, input_lines), std::clamp<int64_t>(end, 0, input_lines)};
  window.pad_before[0] = std::clamp<int64_t>(read.begin - first, 0, end - first);
  window.pad_after[0] = end - first - read.count() - window.pad_before[0];
  return read;
}

LocalTensor Image(int64_t lines, int64_t width, int64_t channels, void* data = nullptr) {
  const int64_t sizes[] = {1, lines, width, channels};
  return {TensorType::Of(DType::kI8, sizes), data};
}

class Strips {
 public:
  explicit Strips(const Call& call)
      : call_(call), attributes_(call.attributes<Int8StripAttributes>()), channels_(attributes_.first.weight_sizes[0]) {
    const Tensor& out = call.output();
    for (const int axis : {0, 1}) {
      static_cast<void>(InferWindowAxis(call, attributes_.first.quantized.conv.window, axis,
                                        call.input(kImage).sizes[1 + axis], attributes_.first.weight_sizes[1 + axis],
                                        WindowFit::kFloor, wide_sizes_[axis]));
    }
    const int64_t lines = std::min(attributes_.strip_lines, out.sizes[1]);
    const Window& window = attributes_.depthwise_window;
    const int64_t under_strip = SaturatingAdd(SaturatingMultiply(std::max<int64_t>(lines - 1, 0), window.stride[0]),
                                              (attributes_.depthwise_taps[0] - 1) * window.dilation[0] + 1);
    const LocalTensor wide = Image(std::min(under_strip, wide_sizes_[0]), wide_sizes_[1], channels_);
    const LocalTensor deep = Image(lines, out.sizes[2], channels_);
    const LocalTensor result = Image(lines, out.sizes[2], out.sizes[3]);
    deep_at_ = RoundUp(wide.ElementCount(), kAlignment);
    stage_scratch_at_ = deep_at_ + (has_last() ? RoundUp(deep.ElementCount(), kAlignment) : 0);
    MakeRoom(Stage(call, kInt8Conv, attributes_.first, call.input(kImage), kFirst, wide).call);
    MakeRoom(Stage(call, kInt8Depthwise, attributes_.depthwise(), wide, kDepthwise, deep).call);
    if (has_last()) MakeRoom(Stage(call, kInt8Conv, attributes_.last(), deep, kLast, result).call);
  }

  int64_t worker_bytes() const {
    return SaturatingAdd(stage_scratch_at_, SaturatingAdd(stage_room_.shared_bytes, stage_room_.worker_bytes));
  }

  // Computes the lines [begin, end) of the result, which are counted through all images.
  void RunBand(int64_t begin, int64_t end, std::byte* scratch) const {
    const int64_t height = call_.output().sizes[1];
    Lines held{0, 0};
    while (begin < end) {
      const int64_t y = begin % height;
      const int64_t count = std::min({attributes_.strip_lines, height - y, end - begin});
      if (y == 0) held = {0, 0};
      RunStrip(begin / height, {y, y + count}, held, scratch);
      begin += count;
    }
  }

  int64_t MacsPerResult() const {
    return StripMacs(call_, wide_sizes_[0], wide_sizes_[1], channels_,
                     ColumnLength(UnpackedWeight(call_, attributes_.first.weight_sizes)),
                     attributes_.depthwise_taps[0] * attributes_.depthwise_taps[1]);
  }

 private:
  bool has_last() const { return call_.input(kLast).present(); }

  void MakeRoom(const Call& stage) {
    const Scratch need = ScratchOf(stage);
    stage_room_ = {std::max(stage_room_.shared_bytes, need.shared_bytes),
                   std::max(stage_room_.worker_bytes, need.worker_bytes)};
  }

  // `held` are the lines of the first conv's result with which the scratch begins.
  void RunStrip(int64_t image, const Lines& lines, Lines& held, std::byte* scratch) const {
    std::byte* const stage_scratch = scratch + stage_scratch_at_;
    const int64_t line_bytes = wide_sizes_[1] * channels_;
    Int8DepthwiseAttributes depthwise = attributes_.depthwise();
    const Lines needed = Narrow(depthwise, lines, wide_sizes_[0]);
    const int64_t kept = std::max<int64_t>(held.end - needed.begin, 0);
    if (kept > 0) std::memmove(scratch, scratch + (needed.begin - held.begin) * line_bytes, kept * line_bytes);
    held = needed;

    if (const Lines fresh{needed.begin + kept, needed.end}; fresh.count() > 0) {
      Int8ConvAttributes first = attributes_.first;
      const Lines read = Narrow(first, fresh, call_.input(kImage).sizes[1]);
      LocalTensor x(call_.input(kImage));
      x.Slice(0, image, 1).Slice(1, read.begin, read.count());
      const LocalTensor out = Image(fresh.count(), wide_sizes_[1], channels_, scratch + kept * line_bytes);
      Stage(call_, kInt8Conv, first, x, kFirst, out).Run(stage_room_, stage_scratch);
    }

    LocalTensor out(call_.output());
    out.Slice(0, image, 1).Slice(1, lines.begin, lines.count());
    const LocalTensor wide = Image(needed.count(), wide_sizes_[1], channels_, scratch);
    const LocalTensor deep = has_last() ? Image(lines.count(), out.sizes[2], channels_, scratch + deep_at_) : out;
    Stage(call_, kInt8Depthwise, depthwise, wide, kDepthwise, deep).Run(stage_room_, stage_scratch);
    if (has_last()) Stage(call_, kInt8Conv, attributes_.last(), deep, kLast, out).Run(stage_room_, stage_scratch);
  }

  const Call& call_;
  Int8StripAttributes attributes_;
  int64_t channels_;
  int64_t wide_sizes_[2] = {};  // The height and width of the first conv's result.
  // The worker scratch holds lines of that result, and then the parts at these offsets.
  int64_t deep_at_;
  int64_t stage_scratch_at_;
  Scratch stage_room_;
};

Status FindMicrokernels(const Call& call) {
  const auto attributes = call.attributes<Int8StripAttributes>();
  const GemmMicrokernel* gemm = nullptr;
  const Int8DepthwiseMicrokernel* depthwise = nullptr;
  PREHEAT_TRY(FindHostGemm(attributes.first.tile.key(), call.input(kFirst), gemm));
  PREHEAT_TRY(FindHostInt8Depthwise(attributes.depthwise_tile, call.input(kDepthwise), depthwise));
  return call.input(kLast).present() ? FindHostGemm(attributes.last_tile.key(), call.input(kLast), gemm) : Ok();
}

Status Run(const Call& call) {
  PREHEAT_TRY(FindMicrokernels(call));
  const Strips strips(call);
  ForEachBand(call, [&](int64_t begin, int64_t end, std::byte* scratch) { strips.RunBand(begin, end, scratch); });
  return Ok();
}

}  // namespace

Int8DepthwiseAttributes Int8StripAttributes::depthwise() const {
  const int64_t channels = first.weight_sizes[0];
  return {depthwise_tile,
          {channels, depthwise_taps[0], depthwise_taps[1], 1},
          {{depthwise_window, /*groups=*/channels, {}, 0}, depthwise_input_zero_point, depthwise_result}};
}

Int8ConvAttributes Int8StripAttributes::last() const {
  return {last_tile,
          {last_filters, 1, 1, first.weight_sizes[0]},
          {{kPointwiseWindow, /*groups=*/1, {}, 0}, 0, last_result}};
}

constexpr Kernel kInt8StripConv =
    Kernel("int8_strip_conv")
        .Attributes<Int8StripAttributes>(
            PREHEAT_INT8_CONV_FIELDS
            " dw_tile:[3] dw_taps:[2] dw_stride:[3] dw_dilation:[3] dw_pad_before:[3] dw_pad_after:[3] "
            "dw_input_zero_point dw_zero_point dw_min dw_max "
            "last_tile:[5] last_filters last_zero_point last_min last_max strip_lines")
        .Inputs(3, 1)
        .Infer(Infer)
        .NeedsScratch([](const Call& call) {
          return Scratch{0, Strips(call).worker_bytes()};
        })
        .NeedsUnitAxis(LastAxisOfEach)
        .Run(Run)
        .CountsMacs([](const Call& call) { return Strips(call).MacsPerResult(); });

}  // namespace preheat
