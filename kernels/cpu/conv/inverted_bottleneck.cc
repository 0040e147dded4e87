// A task has a band of the result's lines. It keeps the lines of the first conv that lie under the depthwise window in
// a ring, and so computes again only those that it shares with the band above.
#include "kernels/cpu/conv/inverted_bottleneck.h"

#include <algorithm>

#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/float_panels.h"

namespace preheat {
namespace {

enum Operand { kImage, kFirst, kDepthwise, kLast, kResidual };

constexpr int64_t kMaxLines = 16;
// The depthwise conv hands so many pixels at a time to the last, which is a multiple of what either takes at once.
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
    return Invalid("these convs cannot run in strips");
  }
  if (call.input(kLast).present()) {
    const PackedConvAttributes last{
        first.tile, {last_filters, 1, 1, channels}, {{{1, 1}, {1, 1}, {}, {}}, 1, last_activation, 0}};
    PREHEAT_TRY(InferStage(call, kPackedConv, last, kLast, residual, type));
  }
  if (residual.present() && (!call.input(kLast).present() || residual.rank != 4 || residual.sizes[3] != last_filters)) {
    return Invalid("the residual must have the last conv's channels");
  }
  results.Add(type.dtype, type.shape());
  return Ok();
}

// The parts of the worker scratch, in floats: the ring, a run of the depthwise conv, and then the patches.
struct Layout {
  Layout(const Call& call, const InvertedBottleneckAttributes& attributes)
      : weight(UnpackedWeight(call, attributes.first)) {
    for (const int axis : {0, 1}) {
      static_cast<void>(InferWindowAxis(call, attributes.first.conv.window, axis, call.input(kImage).sizes[1 + axis],
                                        weight.sizes[1 + axis], WindowFit::kFloor, wide_sizes[2 + axis]));
    }
    wide_sizes[0] = call.input(kImage).sizes[0];
    line = RoundUp(SaturatingMultiply(wide_sizes[3], channels()), kMaxLanes);
    run = SaturatingMultiply(line, RingLines(attributes.depthwise));
    patches = SaturatingAdd(run, RoundUp(SaturatingMultiply(kRunPixels, channels()), kMaxLanes));
  }
  int64_t channels() const { return weight.sizes[0]; }

  LocalTensor weight;
  int64_t wide_sizes[kMaxSpatialRank + 2] = {0, 1, 0, 0, 0};  // The first conv's pixels, as a volume.
  int64_t line;
  int64_t run;
  int64_t patches;
};

Scratch ScratchOfStrips(const Call& call) {
  const Layout layout(call, call.attributes<InvertedBottleneckAttributes>());
  return {Patches::ZeroBytes(layout.weight),
          SaturatingAdd(SaturatingMultiply(layout.patches, sizeof(float)), Patches::WorkerBytes(layout.weight))};
}

class Chain {
 public:
  Chain(const Call& call, const InvertedBottleneckAttributes& attributes)
      : call_(call),
        microkernels_(*FindMicrokernels(attributes.first.tile)),
        layout_(call, attributes),
        x_(AsVolume(call.input(kImage), 2)),
        wide_{nullptr, DType::kF32, kMaxSpatialRank + 2, layout_.wide_sizes, layout_.wide_sizes},
        residual_(call.input(kResidual)),
        first_(attributes.first.conv, layout_.weight, 2, 0),
        depthwise_(attributes.depthwise.conv, UnpackedWeight(call, attributes.depthwise), 2, 0),
        patches_(x_, wide_, first_, 1, Patches::MakeZeros(layout_.weight, call.shared_scratch), microkernels_.tile),
        ring_lines_(RingLines(attributes.depthwise)),
        is_pointwise_(IsPointwise(first_, x_, wide_)),
        first_activation_(attributes.first.conv.activation),
        depthwise_activation_(attributes.depthwise.conv.activation),
        last_activation_(attributes.last_activation) {
    residual_.BroadcastTo(call.output().shape());
  }

  // Lines are counted through all images.
  void RunBand(int64_t begin, int64_t end, float* scratch) const {
    const Tensor& out = call_.output();
    const WindowAxis& down = depthwise_.axis(1);
    int64_t held[kMaxLines];
    std::fill_n(held, kMaxLines, -1);
    for (int64_t number = begin; number < end; ++number) {
      const int64_t image = number / out.sizes[1];
      const int64_t y = number % out.sizes[1];
      DepthwiseRun::Line lines[kMaxLines];
      int64_t count = 0;
      for (int64_t tap = 0; tap < down.taps; ++tap) {
        const int64_t source = down.Position(y, tap);
        if (!Within(source, wide_.sizes[2])) continue;
        const int64_t place = source % ring_lines_;
        const int64_t wanted = image * wide_.sizes[2] + source;
        if (held[place] != wanted) Widen(image, source, scratch + place * layout_.line, scratch);
        held[place] = wanted;
        lines[count++] = {scratch + place * layout_.line, tap * depthwise_.axis(2).taps};
      }
      for (int64_t x = 0; x < out.sizes[2]; x += kRunPixels) {
        Narrow({image, {y, x, 0}}, std::min(kRunPixels, out.sizes[2] - x), {lines, static_cast<size_t>(count)},
               scratch);
      }
    }
  }

 private:
  Strip StripFor(Operand weight, int64_t depth, int64_t columns, const FloatOutput& to) const {
    Strip strip;
    strip.columns = columns;
    strip.depth = depth;
    strip.panels = call_.input(weight).as<float>();
    strip.panel_stride = PanelFloats(depth, microkernels_.tile.columns);
    strip.to = to;
    return strip;
  }

  // Moves on past the rows that the strip has done.
  void Multiply(Strip& strip) const {
    microkernels_.multiply(strip);
    strip.left += strip.rows * strip.left_stride;
    strip.to.out += strip.rows * strip.to.out_stride;
    if (strip.to.addend != nullptr) strip.to.addend += strip.rows * strip.to.addend_stride;
  }

  // One line of the first conv.
  void Widen(int64_t image, int64_t y, float* line, float* scratch) const {
    const int64_t width = wide_.sizes[3];
    if (width == 0) return;
    FloatOutput to = first_activation_.bounds;
    to.out = line;
    to.out_stride = layout_.channels();
    Strip strip = StripFor(kFirst, DepthOf(layout_.weight), layout_.channels(), to);
    Patches::Cursor cursor{0, {image, {0, y, 0}}};
    if (is_pointwise_) {
      strip.left = x_.as<float>() + cursor.pixel.OffsetIn(x_);
      strip.left_stride = x_.strides[3];
    }
    for (int64_t done = 0; done < width; done += strip.rows) {
      strip.rows = StripRows(width - done, microkernels_.tile.rows);
      if (!is_pointwise_) patches_.Gather(cursor, reinterpret_cast<std::byte*>(scratch + layout_.patches), strip);
      Multiply(strip);
    }
    first_activation_.Finish(to, width, layout_.channels());
  }

  // The other two convs, for adjacent pixels of the result.
  void Narrow(const Pixel& pixel, int64_t count, Span<const DepthwiseRun::Line> lines, float* scratch) const {
    const auto place_in = [&](const Tensor& tensor) {
      return tensor.as<float>() + pixel.batch * tensor.strides[0] + pixel.at[0] * tensor.strides[1] +
             pixel.at[1] * tensor.strides[2];
    };
    const Tensor& out = call_.output();
    const WindowAxis& along = depthwise_.axis(2);
    const int64_t channels = layout_.channels();
    const bool has_last = call_.input(kLast).present();
    FloatOutput middle = depthwise_activation_.bounds;
    middle.out = has_last ? scratch + layout_.run : place_in(out);
    middle.out_stride = has_last ? channels : out.strides[2];
    microkernels_.depthwise({lines.data(), static_cast<int64_t>(lines.size()), wide_.sizes[3], channels, along.taps,
                             along.stride, along.dilation, along.Position(pixel.at[1], 0), count, channels,
                             call_.input(kDepthwise).as<float>(), PanelFloats(depthwise_.tap_count(), kMaxLanes),
                             middle});
    depthwise_activation_.Finish(middle, count, channels);
    if (!has_last) return;

    FloatOutput to = last_activation_.bounds;
    to.out = place_in(out);
    to.out_stride = out.strides[2];
    if (residual_.present()) to.addend = place_in(residual_);
    to.addend_stride = residual_.strides[2];
    Strip strip = StripFor(kLast, channels, out.sizes[3], to);
    strip.left = middle.out;
    strip.left_stride = channels;
    for (int64_t done = 0; done < count; done += strip.rows) {
      strip.rows = StripRows(count - done, microkernels_.tile.rows);
      Multiply(strip);
    }
    last_activation_.Finish(to, count, out.sizes[3]);
  }

  const Call& call_;
  const Microkernels& microkernels_;
  Layout layout_;
  LocalTensor x_;
  Tensor wide_;  // Only its sizes count.
  LocalTensor residual_;
  Phase first_;
  Phase depthwise_;
  Patches patches_;
  int64_t ring_lines_;
  bool is_pointwise_;
  SplitActivation first_activation_;
  SplitActivation depthwise_activation_;
  SplitActivation last_activation_;
};

Status Run(const Call& call) {
  const auto attributes = call.attributes<InvertedBottleneckAttributes>();
  PREHEAT_TRY(CheckPackedAlignment(call.input(kFirst), attributes.first.tile.columns));
  if (call.input(kLast).present()) PREHEAT_TRY(CheckPackedAlignment(call.input(kLast), attributes.first.tile.columns));
  const Chain chain(call, attributes);
  const int64_t lines = call.output().sizes[0] * call.output().sizes[1];
  const int64_t each = std::clamp<int64_t>(lines / (call.workers * kMinBandLines), 1, 4);
  const Partition bands{lines, 1, call.workers == 1 ? 1 : std::min(lines, call.workers * each)};
  call.ParallelFor(bands.parts, [&](int64_t band, std::byte* scratch) {
    chain.RunBand(bands.Start(band), bands.Start(band + 1), reinterpret_cast<float*>(scratch));
  });
  return Ok();
}

int64_t Terms(const Call& call) {
  const auto attributes = call.attributes<InvertedBottleneckAttributes>();
  const Layout layout(call, attributes);
  const Tensor& out = call.output();
  const auto number = [](int64_t count) { return static_cast<double>(count); };
  const double wide_pixels = number(layout.wide_sizes[2]) * number(layout.wide_sizes[3]) /
                             number(std::max<int64_t>(out.sizes[1] * out.sizes[2], 1));
  const double each_channel = wide_pixels * number(DepthOf(layout.weight)) +
                              number(DepthOf(UnpackedWeight(call, attributes.depthwise))) +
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
        .NeedsScratch(ScratchOfStrips)
        .NeedsUnitAxis(LastAxisOfEach)
        .Run(Run)
        .CountsMacs(Terms)
        .MayOverwriteInput(kResidual);

}  // namespace preheat
