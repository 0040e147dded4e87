#include "cli/value.h"

#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include "api/port_axes.h"
#include "cli/text.h"
#include "kernels/common/half.h"
#include "runtime/address_space.h"
#include "support/error.h"

namespace preheat::cli {
namespace {

// Copies the elements of `axis` and all inner axes to `to` in row-major order, and returns the end of what it wrote.
std::byte* Gather(const preheat_value& view, int32_t axis, size_t width, const std::byte* from, std::byte* to) {
  if (axis == view.rank) return static_cast<std::byte*>(std::memcpy(to, from, width)) + width;
  if (axis + 1 == view.rank && view.strides[axis] == 1)
    return Gather(view, view.rank, width * view.sizes[axis], from, to);
  for (int64_t i = 0; i < view.sizes[axis]; ++i) {
    to = Gather(view, axis + 1, width, from + i * view.strides[axis] * width, to);
  }
  return to;
}

// Copies row-major elements from `from` over `axis` and all inner axes, and returns the end of what it read.
const std::byte* Scatter(const preheat_value& view, int32_t axis, size_t width, const std::byte* from, std::byte* to) {
  if (axis == view.rank) {
    std::memcpy(to, from, width);
    return from + width;
  }
  for (int64_t i = 0; i < view.sizes[axis]; ++i)
    from = Scatter(view, axis + 1, width, from, to + i * view.strides[axis] * width);
  return from;
}

template <typename T>
T Load(const Value& tensor, size_t index) {
  T element;
  std::memcpy(&element, &tensor.bytes[index * sizeof(T)], sizeof(T));
  return element;
}

// Calls `use` with one real number of a tensor, in a C++ type that holds it exactly.
template <typename Use>
auto WithPart(const Value& tensor, size_t index, Use use) {
  switch (PartDType(tensor.dtype)) {
    // clang-format off
    case PREHEAT_I8: return use(Load<int8_t>(tensor, index));
    case PREHEAT_I16: return use(Load<int16_t>(tensor, index));
    case PREHEAT_I32: return use(Load<int32_t>(tensor, index));
    case PREHEAT_I64: return use(Load<int64_t>(tensor, index));
    case PREHEAT_U16: return use(Load<uint16_t>(tensor, index));
    case PREHEAT_U32: return use(Load<uint32_t>(tensor, index));
    case PREHEAT_U64: return use(Load<uint64_t>(tensor, index));
    case PREHEAT_F16: return use(Load<Float16>(tensor, index).ToFloat());
    case PREHEAT_BF16: return use(Load<BFloat16>(tensor, index).ToFloat());
    case PREHEAT_F32: return use(Load<float>(tensor, index));
    case PREHEAT_F64: return use(Load<double>(tensor, index));
    default: return use(Load<uint8_t>(tensor, index));
      // clang-format on
  }
}

}  // namespace

Value Value::Zeros(preheat_dtype dtype, std::vector<int64_t> sizes) {
  auto bytes = static_cast<int64_t>(preheat_dtype_bytes(dtype));
  for (const int64_t size : sizes) bytes = SaturatingMultiply(bytes, size);
  if (!IsAddressable(bytes)) throw std::bad_alloc();
  return {PREHEAT_TENSOR, dtype, std::move(sizes), std::vector<std::byte>(bytes)};
}

Value Value::CopyOf(const preheat_value& view) {
  const auto* data = static_cast<const std::byte*>(view.data);
  if (view.kind == PREHEAT_STRING) return {view.kind, PREHEAT_NO_DTYPE, {}, {data, data + view.bytes}};
  if (view.kind != PREHEAT_TENSOR) return {view.kind, PREHEAT_NO_DTYPE, {}, {}, view.integer, view.real};

  Value tensor = Zeros(view.dtype, {view.sizes, view.sizes + view.rank});
  if (tensor.bytes.empty()) return tensor;
  if (view.strides == nullptr) {
    std::memcpy(tensor.bytes.data(), data, tensor.bytes.size());
  } else {
    Gather(view, 0, preheat_dtype_bytes(view.dtype), data, tensor.bytes.data());
  }
  return tensor;
}

preheat_value Value::View() const {
  preheat_value view = {};
  view.kind = kind;
  view.dtype = dtype;
  view.rank = static_cast<int32_t>(sizes.size());
  view.sizes = sizes.data();
  view.data = const_cast<std::byte*>(bytes.data());
  view.bytes = bytes.size();
  view.integer = integer;
  view.real = real;
  return view;
}

void Value::CopyTo(const preheat_value& view) const {
  Scatter(view, 0, preheat_dtype_bytes(dtype), bytes.data(), static_cast<std::byte*>(const_cast<void*>(view.data)));
}

Value AsTensor(Value value) {
  const bool boolean = value.integer != 0;
  if (value.kind == PREHEAT_BOOLEAN) return Value::CopyOf(preheat_tensor(PREHEAT_BOOL, 0, nullptr, &boolean));
  if (value.kind == PREHEAT_INTEGER) return Value::CopyOf(preheat_tensor(PREHEAT_I64, 0, nullptr, &value.integer));
  if (value.kind == PREHEAT_REAL) return Value::CopyOf(preheat_tensor(PREHEAT_F64, 0, nullptr, &value.real));
  return value;
}

preheat_dtype PartDType(preheat_dtype dtype) {
  if (dtype == PREHEAT_C32) return PREHEAT_F16;
  if (dtype == PREHEAT_C64) return PREHEAT_F32;
  return dtype == PREHEAT_C128 ? PREHEAT_F64 : dtype;
}

size_t PartCount(const Value& tensor) { return tensor.bytes.size() / preheat_dtype_bytes(PartDType(tensor.dtype)); }

double PartAt(const Value& tensor, size_t index) {
  return WithPart(tensor, index, [](auto part) { return static_cast<double>(part); });
}

std::string PartText(const Value& tensor, size_t index) {
  if (tensor.dtype == PREHEAT_BOOL) return PartAt(tensor, index) != 0 ? "true" : "false";
  return WithPart(tensor, index, [](auto part) {
    return std::is_integral_v<decltype(part)> ? std::to_string(part) : Printf("%.6g", static_cast<double>(part));
  });
}

std::string TypeText(const preheat_value& type, const preheat_axis* axes) {
  if (axes != nullptr)
    return (type.kind == PREHEAT_TENSOR ? preheat_dtype_name(type.dtype) : "int ") + AxesText(type, axes);
  constexpr const char* kKindNames[] = {"none", "tensor", "int", "float", "bool", "string"};
  if (type.kind != PREHEAT_TENSOR || type.dtype == PREHEAT_NO_DTYPE) return kKindNames[type.kind];
  return preheat_dtype_name(type.dtype) +
         ToString(Span<const int64_t>(type.sizes, type.rank)).insert(1, type.dynamic != 0 ? "<=" : "");
}

std::string ScalarText(const preheat_value& scalar) {
  if (scalar.kind == PREHEAT_STRING) return Quote({static_cast<const char*>(scalar.data), scalar.bytes});
  if (scalar.kind == PREHEAT_BOOLEAN) return scalar.integer != 0 ? "true" : "false";
  return scalar.kind == PREHEAT_REAL ? ToString(scalar.real) : ToString(scalar.integer);
}

}  // namespace preheat::cli
