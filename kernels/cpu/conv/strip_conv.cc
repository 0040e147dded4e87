// A task has a band of the result's lines. It keeps the lines of the first conv that lie under the depthwise window in
// a ring, and so computes again only those that it shares with the band above.
#include "kernels/cpu/conv/strip_conv.h"

#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/strip_chain.h"
#include "kernels/cpu/elementwise/activation.h"
#include "kernels/cpu/elementwise/f16_range.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/im2col.h"
#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

using namespace strip_input;  // NOLINT(google-build-using-namespace)

constexpr int64_t kMaxLines = 16;
// The depthwise conv passes this many pixels at a time to the last conv.
constexpr int64_t kRunPixels = 8 * kDepthwiseOutputs;

int64_t RingLines(const PackedConvAttributes& depthwise) {
  return (depthwise.weight_sizes[1] - 1) * depthwise.conv.window.dilation[0] + 1;
}

template <typename T>
Status Infer(const Call& call, Results& results) {
  constexpr bool kInF32 = std::is_same_v<T, float>;
  const Kernel& conv = kInF32 ? kPackedConv : kF16Conv;
  const auto [first, depthwise, last_filters, last_activation] = call.attributes<StripConvAttributes>();
  const Tensor& residual = call.input(kResidual);
  TensorType type = TensorType::Of(call.input(kImage));
  if (type.rank != 4) return Invalid("takes only images");
  PREHEAT_TRY(InferStage(call, conv, first, kFirst, type));
  const int64_t channels = type.sizes[3];
  PREHEAT_TRY(InferStage(call, kInF32 ? kDepthwiseConv : kF16DepthwiseConv, depthwise, kDepthwise, type));
  if (first.conv.groups != 1 || first.conv.transposed != 0 || depthwise.conv.transposed != 0 ||
      type.sizes[3] != channels || RingLines(depthwise) > kMaxLines) {
    return Invalid("these convs cannot be fused");
  }
  if (call.input(kLast).present()) {
    const PackedConvAttributes last{
        first.tile, {last_filters, 1, 1, channels}, {kPointwiseWindow, /*groups=*/1, last_activation, 0}};
    PREHEAT_TRY(InferStage(call, conv, last, kLast, type, residual));
  }
  if (residual.present() && (!call.input(kLast).present() || residual.rank != 4 || residual.sizes[3] != last_filters)) {
    return Invalid("the residual must have the last conv's channels");
  }
  results.Add(type.dtype, type.shape());
  return Ok();
}

// The parts of the worker scratch, in elements: the ring, a run of the depthwise conv, and then the pointers of the
// im2col.
struct Layout {
  Layout(const Call& call, const StripConvAttributes& attributes)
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

// The tensors at the ends of the chain, in the dtype that it computes in. Halves go through copies in the shared
// scratch if that is f32, which happens only to a Plan that was prepared for a CPU with f16 arithmetic.
template <typename T>
struct Ends {
  static bool AreCopied(const Call& call) { return ElementBytes(call.output().dtype) != sizeof(T); }
  static int64_t OutputBytes(const Call& call) {
    return AreCopied(call) ? RoundUp(SaturatingMultiply(call.output().ElementCount(), sizeof(T)), kAlignment) : 0;
  }

  Ends(const Call& call, std::byte* scratch)
      : x(GemmInput(call, kGemmTypeOf<T>, scratch + OutputBytes(call))),
        residual(call.input(kResidual)),
        out(call.output()) {
    residual.BroadcastTo(out.shape());
    if (!AreCopied(call)) return;
    out = LocalTensor(TensorType::Of(DType::kF32, out.shape()), scratch);
    if (!residual.present()) return;
    CopyElements(residual, out);
    residual = out;
  }

  LocalTensor x;
  LocalTensor residual;
  LocalTensor out;
};

template <typename T>
Scratch ChainScratch(const Call& call) {
  const auto attributes = call.attributes<StripConvAttributes>();
  const Layout layout(call, attributes);
  const int64_t copy_bytes = SaturatingAdd(Ends<T>::OutputBytes(call), GemmInputBytes(call, kGemmTypeOf<T>));
  return {SaturatingAdd(Im2col::ZeroBytes(layout.weight), copy_bytes),
          SaturatingAdd(SaturatingMultiply(layout.pointers, sizeof(T)),
                        Im2col::PointerBytes(layout.weight, attributes.first.tile.mr))};
}

template <typename T>
class Chain {
 public:
  using Line = typename DepthwiseArgs<T>::Line;

  Chain(const Call& call, const StripConvAttributes& attributes, const GemmMicrokernel& microkernel)
      : call_(call),
        microkernel_(microkernel),
        layout_(call, attributes),
        ends_(call, call.shared_scratch + Im2col::ZeroBytes(layout_.weight)),
        x_(AsVolume(ends_.x, 2)),
        expanded_{nullptr, DType::kF32, kMaxSpatialRank + 2, layout_.expanded_sizes, layout_.expanded_sizes},
        first_(attributes.first.conv, layout_.weight, 2, 0),
        depthwise_(attributes.depthwise.conv, UnpackedWeight(call, attributes.depthwise.weight_sizes), 2, 0),
        im2col_(x_, expanded_, first_, 1, call.shared_scratch),
        ring_lines_(RingLines(attributes.depthwise)),
        is_pointwise_(IsPointwise(first_, x_, expanded_)),
        first_activation_(attributes.first.conv.activation),
        depthwise_activation_(attributes.depthwise.conv.activation),
        last_activation_(attributes.last_activation) {
    std::fill_n(call.shared_scratch, Im2col::ZeroBytes(layout_.weight), std::byte{0});
  }

  const Tensor& out() const { return ends_.out; }

  // Computes the lines [begin, end) of the result, which are counted through all images.
  void RunBand(int64_t begin, int64_t end, T* scratch) const {
    const Tensor& out = ends_.out;
    const WindowAxis& down = depthwise_.axis(1);
    int64_t held[kMaxLines];
    std::fill_n(held, kMaxLines, -1);
    for (int64_t number = begin; number < end; ++number) {
      const int64_t image = number / out.sizes[1];
      const int64_t y = number % out.sizes[1];
      Line lines[kMaxLines];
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
    if constexpr (kInF16) {
      for (InnerF16Tensor& tensor : inner_) tensor.EndTask();
    }
  }

  // Follows the last band.
  void ReportRange() const {
    for (const InnerF16Tensor& tensor : inner_) tensor.Report();
  }

 private:
  static constexpr bool kInF16 = std::is_same_v<T, Float16>;

  // Multiplies adjacent pixels, whose rows are at `lhs` unless there is a cursor, by the weight of one of the convs.
  void Multiply(size_t weight, int64_t pixels, int64_t k, int64_t n, const T* lhs, int64_t lhs_stride,
                Im2col::Cursor* cursor, const Output<T>& to, T* scratch) const {
    const GemmMicrokernel& microkernel = microkernel_.ForThisCore();
    GemmArgs args{0,
                  n,
                  k,
                  reinterpret_cast<const std::byte*>(lhs),
                  lhs_stride * int64_t{sizeof(T)},
                  call_.input(weight).as<std::byte>(),
                  PanelFloats(k, microkernel_.nr()) * int64_t{sizeof(T)}};
    Output<T>& rows = OutputOf<T>(args) = to;
    for (int64_t done = 0; done < pixels; done += args.m) {
      args.m = TileRows(pixels - done, microkernel_.mr());
      if (cursor != nullptr)
        im2col_.Point(*cursor, microkernel_.mr(), reinterpret_cast<std::byte*>(scratch + layout_.pointers), args);
      microkernel.Multiply(args);
      args.lhs += args.m * args.lhs_stride;
      rows.data += args.m * to.stride;
      if (to.addend != nullptr) rows.addend += args.m * to.addend_stride;
    }
  }

  // Computes one line of the first conv.
  void Expand(int64_t image, int64_t y, T* line, T* scratch) const {
    const int64_t width = expanded_.sizes[3];
    if (width == 0) return;
    const Output<T> to = first_activation_.Into(line, layout_.channels());
    Im2col::Cursor cursor{0, {image, {0, y, 0}}};
    Multiply(kFirst, width, ColumnLength(layout_.weight), layout_.channels(),
             is_pointwise_ ? x_.as<T>() + cursor.pixel.OffsetIn(x_) : nullptr, is_pointwise_ ? x_.strides[3] : 0,
             is_pointwise_ ? nullptr : &cursor, to, scratch);
    first_activation_.Finish(to, width, layout_.channels());
    if constexpr (kInF16) inner_[0].Note(line, width * layout_.channels());
  }

  // Runs the depthwise conv and the last one, for adjacent pixels of the result.
  void Project(const Pixel& pixel, int64_t count, Span<const Line> lines, T* scratch) const {
    const auto place_in = [&](const Tensor& tensor) {
      return tensor.as<T>() + pixel.batch * tensor.strides[0] + pixel.at[0] * tensor.strides[1] +
             pixel.at[1] * tensor.strides[2];
    };
    const Tensor& out = ends_.out;
    const WindowAxis& along = depthwise_.axis(2);
    const int64_t channels = layout_.channels();
    const bool has_last = call_.input(kLast).present();
    const Output<T> middle = has_last ? depthwise_activation_.Into(scratch + layout_.run, channels)
                                      : depthwise_activation_.Into(place_in(out), out.strides[2]);
    depthwise_loop_({lines.data(), static_cast<int64_t>(lines.size()), expanded_.sizes[3], channels, along.taps,
                     along.stride, along.dilation, along.Position(pixel.at[1], 0), count, channels,
                     call_.input(kDepthwise).as<T>(), PanelFloats(depthwise_.tap_count(), kDepthwisePanelWidth),
                     middle});
    depthwise_activation_.Finish(middle, count, channels);
    if (!has_last) return;
    if constexpr (kInF16) inner_[1].Note(middle.data, count * channels);

    Output<T> to = last_activation_.Into(place_in(out), out.strides[2]);
    if (ends_.residual.present()) to.addend = place_in(ends_.residual);
    to.addend_stride = ends_.residual.strides[2];
    Multiply(kLast, count, channels, out.sizes[3], middle.data, channels, nullptr, to, scratch);
    last_activation_.Finish(to, count, out.sizes[3]);
  }

  const Call& call_;
  const GemmMicrokernel& microkernel_;
  void (*depthwise_loop_)(const DepthwiseArgs<T>&) = HostConvLoops<T>().depthwise;
  Layout layout_;
  Ends<T> ends_;
  LocalTensor x_;
  Tensor expanded_;  // Only its sizes are used.
  Phase first_;
  Phase depthwise_;
  Im2col im2col_;
  int64_t ring_lines_;
  bool is_pointwise_;
  SplitActivation first_activation_;
  SplitActivation depthwise_activation_;
  SplitActivation last_activation_;
  mutable InnerF16Tensor inner_[2];  // The results of the first conv and of the depthwise one.
};

template <typename T>
Status Run(const Call& call) {
  const auto attributes = call.attributes<StripConvAttributes>();
  const GemmMicrokernel* microkernel = nullptr;
  for (const size_t weight : {kFirst, kLast}) {
    if (call.input(weight).present())
      PREHEAT_TRY(FindHostDirectGemm(attributes.first.tile.key(kGemmTypeOf<T>), call.input(weight), microkernel));
  }
  const Chain<T> chain(call, attributes, *microkernel);
  ForEachBand(call, [&](int64_t begin, int64_t end, std::byte* scratch) {
    chain.RunBand(begin, end, reinterpret_cast<T*>(scratch));
  });
  chain.ReportRange();
  if (Ends<T>::AreCopied(call)) CopyElements(chain.out(), call.output());
  return Ok();
}

int64_t ChainMacs(const Call& call) {
  const auto attributes = call.attributes<StripConvAttributes>();
  const Layout layout(call, attributes);
  return StripMacs(call, layout.expanded_sizes[2], layout.expanded_sizes[3], layout.channels(),
                   ColumnLength(layout.weight), ColumnLength(UnpackedWeight(call, attributes.depthwise.weight_sizes)));
}

template <typename T>
constexpr Kernel ChainKernel(const char* name) {
  return Kernel(name)
      .Attributes<StripConvAttributes>(
          PREHEAT_PACKED_CONV_FIELDS
          " dw_tile:[2] dw_weight:[5] dw_stride:[3] dw_dilation:[3] dw_pad_before:[3] dw_pad_after:[3] "
          "dw_groups " PREHEAT_PREFIXED_UNARY_FIELDS(
              "dw_") " dw_transposed:b last_filters " PREHEAT_PREFIXED_UNARY_FIELDS("last_"))
      .Inputs(3, 2)
      .Infer(Infer<T>)
      .NeedsScratch(ChainScratch<T>)
      .NeedsUnitAxis(LastAxisOfEach)
      .Run(Run<T>)
      .CountsMacs(ChainMacs)
      .MayOverwriteInput(kResidual);
}

}  // namespace

constexpr Kernel kStripConv = ChainKernel<float>("strip_conv");
constexpr Kernel kF16StripConv = ChainKernel<Float16>("f16_strip_conv");

}  // namespace preheat
