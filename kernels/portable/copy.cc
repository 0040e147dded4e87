#include "kernels/portable/copy.h"

#include "kernels/common/elements.h"
#include "kernels/common/shape_rules.h"
#include "kernels/portable/complex.h"

namespace preheat {
namespace {

Status RunCopy(const Call& call) {
  CopyElements(call.input(0), call.output());
  return Ok();
}

Status InferCast(const Call& call, Results& results) {
  const DType dtype = call.attributes<CastAttributes>().dtype;
  if (dtype == DType::kBool && IsComplex(call.input(0).dtype)) return Invalid("complex cannot be converted to bool");
  results.Add(dtype, call.input(0).shape());
  return Ok();
}

Status RunCast(const Call& call) {
  const bool real = IsReal(call.input(0).dtype) && IsReal(call.output().dtype);
  (real ? CopyElements : ConvertComplex)(call.input(0), call.output());
  return Ok();
}

Status InferSize(const Call& call, Results& results) {
  results.Add(DType::kI64);
  return CheckAxis(call.attributes<AxisAttributes>().axis, call.input(0).rank);
}

Status RunSize(const Call& call) {
  *call.output().as<int64_t>() = call.input(0).sizes[call.attributes<AxisAttributes>().axis];
  return Ok();
}

}  // namespace

constexpr Kernel kCopy =
    Kernel("copy").Inputs(1).Infer(InferSame).Run(RunCopy).KeepsDimOrder().UpdatesPartly(WritesNothing);
constexpr Kernel kCast =
    Kernel("cast").Attributes<CastAttributes>("dtype:t").Inputs(1).Infer(InferCast).Run(RunCast).Elementwise();
constexpr Kernel kSize =
    Kernel("size").Attributes<AxisAttributes>("axis").Inputs(1).Infer(InferSize).Run(RunSize).ReadsOnlyShapes();

}  // namespace preheat
