// A task has a band of the result's lines. It keeps the lines of the first conv that lie under the depthwise window in
// a ring, and so computes again only those that it shares with the band above.
#include "kernels/cpu/conv/inverted_bottleneck.h"

#include <algorithm>

#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/elementwise/activation.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/im2col.h"
#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

enum Operand { kImage, kFirst, kDepthwise, kLast, kResidual };

constexpr int64_t kMaxLines = 16;
// The depthwise conv passes this many pixels at a time to the last conv.
constexpr int64_t kRunPixels = 8 * kDepthwiseOutputs;
constexpr int64_t kMinBandLines = 14;

int64_t RingLines(const PackedConvAttributes& depthwise) {
  return (depthwise.weight_sizes[1] - 1) * depthwise.conv.window.dilation[0] + 1;
}

// Runs the shape rule of one of the convs alone, and leaves its result in `type`.
Status InferStage(const Call& call, const Kernel& kernel, const PackedConvAttributes& attributes, Operand weight,
                  const Tensor& residual, TensorType& type) {
  const LocalTensor x(type, nullptr);
  const Tensor inputs[] = {x, call.input(weight), kAbsent, residual};
  const Words<PackedConvAttributes> words(attributes);
  Call stage = call;
  stage.kernel = &kernel;
  stage.inputs = inputs;
  stage.attribute_words = words;
  Results results;
  PREHEAT_TRY(InferResults(stage, results));
  type = results[0];
  return Ok();
}

Status Infer(const Call& call, Results& results) {
  const auto [first, depthwise, last_filters, last_activation] = call.attributes<InvertedBottleneckAttributes>();
  const Tensor& residual = call.input(kResidual);
  TensorType type = TensorType::Of(call.input(kImage));
  if (type.dtype != DType::kF32 || type.rank != 4) return Invalid("takes only f32 images");
  PREHEAT_TRY(InferStage(call, kPackedConv, first, kFirst, kAbsent, type));
  const int64_t channels = type.sizes[3];
  PREHEAT_TRY(InferStage(call, kDepthwiseConv, depthwise, kDepthwise, kAbsent, type));
  if (first.conv.groups != 1 || first.conv.transposed != 0 || depthwise.conv.transposed != 0 ||
      type.sizes[3] != channels || RingLines(depthwise) > kMaxLines) {
    return Invalid("these convs cannot be fused");
  }
  if (call.input(kLast).present()) {
    constexpr Window kPointwise{/*stride=*/{1, 1}, /*dilation=*/{1, 1}, {}, {}};
    const PackedConvAttributes last{
        first.tile, {last_filters, 1, 1, channels}, {kPointwise, /*groups=*/1, last_activation, 0}};
    PREHEAT_TRY(InferStage(call, kPackedConv, last, kLast, residual, type));
  }
  if (residual.present() && (!call.input(kLast).present() || residual.rank != 4 || residual.sizes[3] != last_filters)) {
    return Invalid("the residual must have the last conv's channels");
  }
  results.Add(type.dtype, type.shape());
  return Ok();
}

// The parts of the worker scratch, in floats: the ring, a run of the depthwise conv, and then the pointers of the
// im2col.
struct Layout {
  Layout(const Call& call, const InvertedBottleneckAttributes& attributes)
      : weight(UnpackedWeight(call, attributes.first.weight_sizes)) {
    for (const int axis : {0, 1}) {
      static_cast<void>(InferWindowAxis(call, attributes.first.conv.window, axis, call.input(kImage).sizes[1 + axis],
                                        weight.sizes[1 + axis], WindowFit::kFloor, expanded_sizes[2 + axis]));
    }
    expanded_sizes[0] = call.input(kImage).sizes[0];
    line = RoundUp(SaturatingMultiply(expanded_sizes[3], channels()), kMaxLanes);
    run = SaturatingMultiply(line, RingLines(attributes.depthwise));
    pointers = SaturatingAdd(run, RoundUp(SaturatingMultiply(kRunPixels, channels()), kMaxLanes));
  }
  int64_t channels() const { return weight.sizes[0]; }

  LocalTensor weight;
  int64_t expanded_sizes[kMaxSpatialRank + 2] = {0, 1, 0, 0, 0};  // The first conv's pixels, as a volume.
  int64_t line;
  int64_t run;
  int64_t pointers;
};

Scratch ChainScratch(const Call& call) {
  const auto attributes = call.attributes<InvertedBottleneckAttributes>();
  const Layout layout(call, attributes);
  return {Im2col::ZeroBytes(layout.weight),
          SaturatingAdd(SaturatingMultiply(layout.pointers, sizeof(float)),
                        Im2col::PointerBytes(layout.weight, attributes.first.tile.mr))};
}

class Chain {
 public:
  Chain(const Call& call, const InvertedBottleneckAttributes& attributes, const GemmMicrokernel& microkernel)
      : call_(call),
        microkernel_(microkernel),
        layout_(call, attributes),
        x_(AsVolume(call.input(kImage), 2)),
        expanded_{nullptr, DType::kF32, kMaxSpatialRank + 2, layout_.expanded_sizes, layout_.expanded_sizes},
        residual_(call.input(kResidual)),
        first_(attributes.first.conv, layout_.weight, 2, 0),
        depthwise_(attributes.depthwise.conv, UnpackedWeight(call, attributes.depthwise.weight_sizes), 2, 0),
        im2col_(x_, expanded_, first_, 1, reinterpret_cast<const float*>(call.shared_scratch)),
        ring_lines_(RingLines(attributes.depthwise)),
        is_pointwise_(IsPointwise(first_, x_, expanded_)),
        first_activation_(attributes.first.conv.activation),
        depthwise_activation_(attributes.depthwise.conv.activation),
        last_activation_(attributes.last_activation) {
    std::fill_n(call.shared_scratch, Im2col::ZeroBytes(layout_.weight), std::byte{0});
    residual_.BroadcastTo(call.output().shape());
  }

  // Computes the lines [begin, end) of the result, which are counted through all images.
  void RunBand(int64_t begin, int64_t end, float* scratch) const {
    const Tensor& out = call_.output();
    const WindowAxis& down = depthwise_.axis(1);
    int64_t held[kMaxLines];
    std::fill_n(held, kMaxLines, -1);
    for (int64_t number = begin; number < end; ++number) {
      const int64_t image = number / out.sizes[1];
      const int64_t y = number % out.sizes[1];
      DepthwiseArgs::Line lines[kMaxLines];
      int64_t count = 0;
      for (int64_t tap = 0; tap < down.taps; ++tap) {
        const int64_t source = down.Position(y, tap);
        if (!Within(source, expanded_.sizes[2])) continue;
        const int64_t place = source % ring_lines_;
        const int64_t wanted = image * expanded_.sizes[2] + source;
        if (held[place] != wanted) Expand(image, source, scratch + place * layout_.line, scratch);
        held[place] = wanted;
        lines[count++] = {scratch + place * layout_.line, tap * depthwise_.axis(2).taps};
      }
      for (int64_t x = 0; x < out.sizes[2]; x += kRunPixels) {
        Project({image, {y, x, 0}}, std::min(kRunPixels, out.sizes[2] - x), {lines, static_cast<size_t>(count)},
                scratch);
      }
    }
  }

 private:
  // Multiplies adjacent pixels, whose rows are at `lhs` unless there is a cursor, by the weight of one of the convs.
  void Multiply(Operand weight, int64_t pixels, int64_t k, int64_t n, const float* lhs, int64_t lhs_stride,
                Im2col::Cursor* cursor, const FloatOutput& to, float* scratch) const {
    const GemmMicrokernel& microkernel = microkernel_.ForThisCore();
    GemmArgs args{0,
                  n,
                  k,
                  reinterpret_cast<const std::byte*>(lhs),
                  lhs_stride * int64_t{sizeof(float)},
                  call_.input(weight).as<std::byte>(),
                  PanelFloats(k, microkernel_.nr()) * int64_t{sizeof(float)},
                  to};
    for (int64_t done = 0; done < pixels; done += args.m) {
      args.m = TileRows(pixels - done, microkernel_.mr());
      if (cursor != nullptr)
        im2col_.Point(*cursor, microkernel_.mr(), reinterpret_cast<std::byte*>(scratch + layout_.pointers), args);
      microkernel.Multiply(args);
      args.lhs += args.m * args.lhs_stride;
      args.out.data += args.m * to.stride;
      if (to.addend != nullptr) args.out.addend += args.m * to.addend_stride;
    }
  }

  // Computes one line of the first conv.
  void Expand(int64_t image, int64_t y, float* line, float* scratch) const {
    const int64_t width = expanded_.sizes[3];
    if (width == 0) return;
    FloatOutput to = first_activation_.bounds;
    to.data = line;
    to.stride = layout_.channels();
    Im2col::Cursor cursor{0, {image, {0, y, 0}}};
    Multiply(kFirst, width, ColumnLength(layout_.weight), layout_.channels(),
             is_pointwise_ ? x_.as<float>() + cursor.pixel.OffsetIn(x_) : nullptr, is_pointwise_ ? x_.strides[3] : 0,
             is_pointwise_ ? nullptr : &cursor, to, scratch);
    first_activation_.Finish(to, width, layout_.channels());
  }

  // Runs the depthwise conv and the last one, for adjacent pixels of the result.
  void Project(const Pixel& pixel, int64_t count, Span<const DepthwiseArgs::Line> lines, float* scratch) const {
    const auto place_in = [&](const Tensor& tensor) {
      return tensor.as<float>() + pixel.batch * tensor.strides[0] + pixel.at[0] * tensor.strides[1] +
             pixel.at[1] * tensor.strides[2];
    };
    const Tensor& out = call_.output();
    const WindowAxis& along = depthwise_.axis(2);
    const int64_t channels = layout_.channels();
    const bool has_last = call_.input(kLast).present();
    FloatOutput middle = depthwise_activation_.bounds;
    middle.data = has_last ? scratch + layout_.run : place_in(out);
    middle.stride = has_last ? channels : out.strides[2];
    HostVectorKernels().depthwise({lines.data(), static_cast<int64_t>(lines.size()), expanded_.sizes[3], channels,
                                   along.taps, along.stride, along.dilation, along.Position(pixel.at[1], 0), count,
                                   channels, call_.input(kDepthwise).as<float>(),
                                   PanelFloats(depthwise_.tap_count(), kMaxLanes), middle});
    depthwise_activation_.Finish(middle, count, channels);
    if (!has_last) return;

    FloatOutput to = last_activation_.bounds;
    to.data = place_in(out);
    to.stride = out.strides[2];
    if (residual_.present()) to.addend = place_in(residual_);
    to.addend_stride = residual_.strides[2];
    Multiply(kLast, count, channels, out.sizes[3], middle.data, channels, nullptr, to, scratch);
    last_activation_.Finish(to, count, out.sizes[3]);
  }

  const Call& call_;
  const GemmMicrokernel& microkernel_;
  Layout layout_;
  LocalTensor x_;
  Tensor expanded_;  // Only its sizes are used.
  LocalTensor residual_;
  Phase first_;
  Phase depthwise_;
  Im2col im2col_;
  int64_t ring_lines_;
  bool is_pointwise_;
  SplitActivation first_activation_;
  SplitActivation depthwise_activation_;
  SplitActivation last_activation_;
};

Status Run(const Call& call) {
  const auto attributes = call.attributes<InvertedBottleneckAttributes>();
  const GemmMicrokernel* microkernel = nullptr;
  for (const Operand weight : {kFirst, kLast}) {
    if (call.input(weight).present())
      PREHEAT_TRY(FindHostDirectGemm(attributes.first.tile.key(), call.input(weight), microkernel));
  }
  const Chain chain(call, attributes, *microkernel);
  const int64_t lines = call.output().sizes[0] * call.output().sizes[1];
  const int64_t each = std::clamp<int64_t>(lines / (call.workers * kMinBandLines), 1, 4);
  const Partition bands{lines, 1, call.workers == 1 ? 1 : std::min(lines, call.workers * each)};
  call.ParallelFor(bands.parts, [&](int64_t band, std::byte* scratch) {
    chain.RunBand(bands.Start(band), bands.Start(band + 1), reinterpret_cast<float*>(scratch));
  });
  return Ok();
}

int64_t ChainMacs(const Call& call) {
  const auto attributes = call.attributes<InvertedBottleneckAttributes>();
  const Layout layout(call, attributes);
  const Tensor& out = call.output();
  const auto number = [](int64_t count) { return static_cast<double>(count); };
  const double expanded_pixels = number(layout.expanded_sizes[2]) * number(layout.expanded_sizes[3]) /
                                 number(std::max<int64_t>(out.sizes[1] * out.sizes[2], 1));
  const double each_channel = expanded_pixels * number(ColumnLength(layout.weight)) +
                              number(ColumnLength(UnpackedWeight(call, attributes.depthwise.weight_sizes))) +
                              number(call.input(kLast).present() ? out.sizes[3] : 0);
  return static_cast<int64_t>(std::min(
      each_channel * number(layout.channels()) / number(std::max<int64_t>(out.sizes[3], 1)), number(kMaxBytes)));
}

}  // namespace

constexpr Kernel kInvertedBottleneck =
    Kernel("strip_conv")
        .Attributes<InvertedBottleneckAttributes>(
            PREHEAT_PACKED_CONV_FIELDS
            " dw_tile:[2] dw_weight:[5] dw_stride:[3] dw_dilation:[3] dw_pad_before:[3] dw_pad_after:[3] "
            "dw_groups " PREHEAT_PREFIXED_UNARY_FIELDS(
                "dw_") " dw_transposed:b last_filters " PREHEAT_PREFIXED_UNARY_FIELDS("last_"))
        .Inputs(3, 2)
        .Infer(Infer)
        .NeedsScratch(ChainScratch)
        .NeedsUnitAxis(LastAxisOfEach)
        .Run(Run)
        .CountsMacs(ChainMacs)
        .MayOverwriteInput(kResidual);

}  // namespace preheat
