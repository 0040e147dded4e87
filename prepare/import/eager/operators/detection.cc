// torchvision's operators for detecting objects.
#include "kernels/portable/roi_align.h"
#include "kernels/portable/suppress_overlaps.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/layers.h"

namespace preheat::eager {
namespace {

Value* InOpMathType(Builder& b, Value* x) { return Cast(b, x, OpMathType(x->type.dtype)); }

Datum LowerSurvivors(CompositeCall& call) {
  const SuppressOverlapsAttributes suppress{call.Double(1)};
  return Datum::Tensor(call.b.Add(kSuppressOverlaps, {InOpMathType(call.b, call.Tensor(0))}, suppress));
}

Datum LowerRoiAlign(CompositeCall& call) {
  Builder& b = call.b;
  Value* x = TensorOfRank(call, 0, 4, 4);
  Dynamic<RoiAlignAttributes> roi;
  roi.scale = call.Double(2);
  roi.Set(roi.height, call.GetDim(3));
  roi.Set(roi.width, call.GetDim(4));
  roi.samples = call.Int(5);
  roi.aligned = call.Bool(6) ? 1 : 0;
  Value* pooled = b.Add(kRoiAlign, {InOpMathType(b, ChannelsLast(b, x)), InOpMathType(b, call.Tensor(1))}, roi);
  return Datum::Tensor(ChannelsFirst(b, Cast(b, pooled, x->type.dtype)));
}

constexpr Definition kDefinitions[] = {
    {"own::survivors(boxes, threshold)", LowerSurvivors},
    {"torchvision::nms(dets, scores, iou_threshold)",
     "order = argsort(scores, 0, True); masked_select(order, survivors(index_select(dets, 0, order), iou_threshold))"},
    {"torchvision::roi_align(input, rois, spatial_scale, pooled_height, pooled_width, sampling_ratio, aligned)",
     LowerRoiAlign},
};

}  // namespace

Definitions DetectionDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
