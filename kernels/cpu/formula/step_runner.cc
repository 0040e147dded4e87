#include "kernels/cpu/formula/step_runner.h"

#include "kernels/common/elements.h"
#include "kernels/cpu/copy/grid_copy.h"
#include "kernels/cpu/elementwise/activation.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

using Kind = FormulaStep::Kind;

// Whether the loops of VectorKernels compute a step, whose dtypes are widened.
bool IsFloatArithmetic(const FormulaStep& step, DType source, DType result) {
  return source == DType::kF32 && result == DType::kF32 &&
         (step.kind == Kind::kBinary ? HasVectorForm(step.binary()) : step.arity() == 1);
}

std::byte* RowOf(const TypedRows& rows, int64_t row) {
  return rows.data + row * rows.stride * ElementBytes(rows.dtype);
}

// Converts between f32 and a half type.
void ConvertRows(const TypedRows& from, const TypedRows& to, int64_t rows, int64_t columns) {
  if (from.stride == columns && to.stride == columns) columns *= std::exchange(rows, 1);
  for (int64_t row = 0; row < rows; ++row) {
    to.dtype == DType::kF32
        ? ConvertToF32(from.dtype, RowOf(from, row), columns, reinterpret_cast<float*>(RowOf(to, row)))
        : ConvertFromF32(reinterpret_cast<const float*>(RowOf(from, row)), columns, to.dtype, RowOf(to, row));
  }
}

// Converts the distinct elements of a source to f32, in `slot`.
TypedRows Widen(const TypedRows& from, int64_t rows, int64_t columns, std::byte* slot) {
  const int64_t length = from.repeats ? 1 : columns;
  const TypedRows to{slot, from.stride == 0 ? 0 : length, DType::kF32, from.repeats};
  ConvertRows(from, to, from.stride == 0 ? 1 : rows, length);
  return to;
}

template <typename T, typename Loops, typename Map>
void RunVectorLoop(const Loops& loops, const Map& map, const FormulaStep& step, const TypedRows** sources,
                   const TypedRows& result, int64_t rows, int64_t columns) {
  const auto operand = [&](int i) {
    return OperandRows<T>{reinterpret_cast<const T*>(sources[i]->data), sources[i]->stride, sources[i]->repeats};
  };
  auto* to = reinterpret_cast<T*>(result.data);
  if (step.kind == Kind::kBinary) {
    return loops.combine(step.binary(), operand(0), operand(1), rows, columns, to, result.stride);
  }
  if (const TypedRows& source = *sources[0]; source.repeats) {
    CopyGrid({source.data, source.stride, 0}, {result.data, result.stride, 1}, rows, columns, sizeof(T));
    sources[0] = &result;
  }
  map(step.kind == Kind::kUnary ? step.unary() : UnaryAttributes{},
      MappedRows<T>{operand(0).data, sources[0]->stride, to, result.stride, rows, columns});
}

// Repeated elements, and the end of a row that is not a whole group, pass through groups on the stack.
void RunElementLoop(ElementLoops::Loop loop, const FormulaStep& step, Span<const TypedRows* const> sources,
                    const TypedRows& result, int64_t rows, int64_t columns) {
  constexpr int64_t kLength = ElementGroups::kLength;
  alignas(kAlignment) std::byte spare[4][kLength * sizeof(int64_t)];
  const int64_t rest = columns % kLength;
  const int64_t whole = columns - rest;
  for (int64_t row = 0; row < rows; ++row) {
    ElementGroups groups{{}, {}, RowOf(result, row), whole / kLength, &step};
    for (size_t i = 0; i < sources.size(); ++i) {
      const TypedRows& source = *sources[i];
      if (source.repeats && (row == 0 || source.stride != 0)) {
        CopyRun(RowOf(source, row), 0, spare[i], 1, kLength, ElementBytes(source.dtype));
      }
      groups.from[i] = source.repeats ? spare[i] : RowOf(source, row);
      groups.strides[i] = source.repeats ? 0 : kLength;
    }
    if (whole > 0) loop(groups);
    if (rest == 0) continue;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i]->repeats) continue;
      const int64_t bytes = ElementBytes(sources[i]->dtype);
      if (row == 0) std::memset(spare[i], 0, sizeof(spare[i]));
      groups.from[i] = static_cast<std::byte*>(std::memcpy(spare[i], groups.from[i] + whole * bytes, rest * bytes));
    }
    std::byte* end = std::exchange(groups.to, spare[3]) + whole * ElementBytes(result.dtype);
    groups.count = 1;
    loop(groups);
    std::memcpy(end, spare[3], rest * ElementBytes(result.dtype));
  }
}

[[gnu::noinline]] void RunPrimitive(const FormulaStep& step, const TypedRows** sources, const TypedRows& result,
                                    int64_t rows, int64_t columns) {
  const int64_t sizes[] = {rows, columns};
  int64_t strides[4][2];
  Tensor tensors[4];
  for (int i = 0; i <= step.arity(); ++i) {
    const TypedRows& each = i == 0 ? result : *sources[i - 1];
    strides[i][0] = each.stride;
    strides[i][1] = each.repeats ? 0 : 1;
    tensors[i] = {each.data, each.dtype, 2, sizes, strides[i]};
  }
  // A binary kernel searches every element of a divisor for zeros, so a number is given as such.
  for (int i = 0; i < step.arity(); ++i) {
    if (step.sources[i] == FormulaStep::kNumber) tensors[i + 1].rank = 0;
  }
  const PrimitiveCall primitive(step, tensors + 1, tensors[0]);
  static_cast<void>(primitive.call.kernel->run(primitive.call));  // A checked step cannot fail.
}

}  // namespace

bool HasFastLoop(const FormulaStep& step, DType last_source) {
  const DType source = step.Widened(last_source);
  const DType result = step.Widened(step.dtype());
  return IsFloatArithmetic(step, source, result) || ElementLoops::kBaseline.find(step, source, result) != nullptr;
}

StepRunner::StepRunner(const FormulaStep& step, const DType* source_types)
    : method_(Method::kF32), conversion_count_(0) {
  const DType last = source_types[step.arity() - 1];
  const DType source = step.Widened(last);
  const DType result = step.Widened(step.dtype());
  loop_ = HostLoops<ElementLoops>().find(step, source, result);
  if (loop_ != nullptr || !IsFloatArithmetic(step, source, result)) {
    method_ = loop_ != nullptr ? Method::kElementLoop : Method::kPrimitive;
  } else if (step.kind == Kind::kCast && IsHalf(last) != IsHalf(step.dtype())) {
    method_ = Method::kHalfCast;
    return;
  } else if (step.dtype() == DType::kF16 && source_types[0] == DType::kF16 && last == DType::kF16) {
    const F16Kernels* f16 = HostF16Kernels();
    if (f16 != nullptr && (step.kind == Kind::kBinary || (step.kind == Kind::kUnary && f16->map(step.unary(), {})))) {
      method_ = Method::kF16;
      return;
    }
  }
  for (int i = 0; i < step.arity(); ++i) conversion_count_ += step.Widened(source_types[i]) != source_types[i] ? 1 : 0;
  conversion_count_ += result != step.dtype() ? 1 : 0;
}

void StepRunner::Run(const FormulaStep& step, const TypedRows** sources, const TypedRows& result, int64_t rows,
                     int64_t columns, ConversionSlots slots) const {
  bool joins = rows > 1 && result.stride == columns;
  for (int i = 0; joins && i < step.arity(); ++i) joins = sources[i]->stride == (sources[i]->repeats ? 0 : columns);
  if (joins) columns *= std::exchange(rows, 1);
  if (conversion_count_ == 0) return Compute(step, sources, result, rows, columns);

  TypedRows widened[3];
  for (int i = 0; i < step.arity(); ++i) {
    if (!IsHalf(sources[i]->dtype)) continue;
    widened[i] = Widen(*sources[i], rows, columns, slots.first);
    sources[i] = &widened[i];
    slots.first += slots.slot_bytes;
  }
  const TypedRows target = IsHalf(result.dtype) ? TypedRows{slots.first, columns, DType::kF32, false} : result;
  Compute(step, sources, target, rows, columns);
  if (IsHalf(result.dtype)) ConvertRows(target, result, rows, columns);
}

void StepRunner::Compute(const FormulaStep& step, const TypedRows** sources, const TypedRows& result, int64_t rows,
                         int64_t columns) const {
  switch (method_) {
    case Method::kF32: {
      const auto map = [](const UnaryAttributes& unary, const MappedRows<float>& run) { ApplyActivation(unary, run); };
      return RunVectorLoop<float>(HostVectorKernels(), map, step, sources, result, rows, columns);
    }
    case Method::kF16:
      return RunVectorLoop<Float16>(*HostF16Kernels(), HostF16Kernels()->map, step, sources, result, rows, columns);
    case Method::kElementLoop:
      return RunElementLoop(loop_, step, {sources, static_cast<size_t>(step.arity())}, result, rows, columns);
    case Method::kHalfCast:
      if (!sources[0]->repeats) return ConvertRows(*sources[0], result, rows, columns);
      [[fallthrough]];
    default:
      return RunPrimitive(step, sources, result, rows, columns);
  }
}

}  // namespace preheat
