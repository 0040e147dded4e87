#include "kernels/portable/complex.h"

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"

namespace preheat {
namespace {

LocalTensor Part(const Tensor& whole, int64_t index) {
  LocalTensor part(whole);
  if (!IsComplex(whole.dtype)) return part;
  part.dtype = PartType(whole.dtype);
  part.data = part.at(index);
  for (int axis = 0; axis < part.rank; ++axis) part.own_strides[axis] *= part.sizes[axis] > 1 ? 2 : 0;
  return part;
}

Status InferParts(const Call& call, Results& results) {
  const Tensor& in = call.input(0);
  if (!IsComplex(in.dtype)) return Invalid("the operand must be complex");
  if (in.rank == kMaxRank) return Failure(Code::kUnsupported, "the rank would be beyond the limit of {}", kMaxRank);
  results.Add(PartType(in.dtype), LocalTensor(in).InsertAxis(in.rank, 2).shape());
  return Ok();
}

bool ViewParts(const Call& call, ViewLayout& layout) {
  const LocalTensor real = Part(call.input(0), 0);
  std::copy_n(real.strides, real.rank, layout.strides);
  layout.strides[real.rank] = 1;
  return true;
}

Status InferComplex(const Call& call, Results& results) {
  const DType part = call.input(0).dtype;
  if (PartType(ComplexType(part)) != part || call.input(1).dtype != part) {
    return Invalid("both parts must be f16, f32 or f64");
  }
  return AddBroadcastResult(call, ComplexType(part), results);
}

Status RunComplex(const Call& call) {
  for (const int i : {0, 1}) CopyElements(call.input(i), Part(call.output(), i));
  return Ok();
}

}  // namespace

void ConvertComplex(const Tensor& from, const Tensor& to) {
  CopyElements(Part(from, 0), Part(to, 0));
  if (!IsComplex(to.dtype)) return;
  uint64_t zero = 0;
  CopyElements(IsComplex(from.dtype) ? Part(from, 1) : LocalTensor(Tensor{&zero, PartType(to.dtype)}), Part(to, 1));
}

constexpr Kernel kParts = Kernel("parts").Inputs(1).Infer(InferParts).View(ViewParts);
constexpr Kernel kComplex = Kernel("complex").Inputs(2).Infer(InferComplex).Run(RunComplex).Elementwise();

}  // namespace preheat
