// Most of these loops mix element sizes, so they are left for the compiler to vectorize. For that their length is
// fixed, and their bodies have no branches.
#include <limits>
#include <type_traits>

#include "kernels/cpu/formula/double_math.h"
#include "kernels/cpu/formula/element_loops.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/vector_math.h"

#if defined(__clang__)
#define PREHEAT_INDEPENDENT_ITERATIONS \
  _Pragma("clang loop vectorize(assume_safety) interleave(disable) unroll(disable)")
#else
#define PREHEAT_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

namespace preheat {
namespace {

using Loop = ElementLoops::Loop;
using Byte = uint8_t;  // Also a stored bool, for which anything but zero is true.

// These sources may be absent.
struct None {};

template <typename Signature>
struct Mapping;
template <typename Result, typename A, typename B, typename C>
struct Mapping<Result (*)(A, B, C)> {
  template <typename T>
  [[gnu::always_inline]] static T At(const T* group, int64_t i) {
    if constexpr (std::is_same_v<T, None>) {
      return {};
    } else {
      return group[i];
    }
  }

  template <Result (*kFunction)(A, B, C)>
  [[gnu::flatten]] static void Run(const ElementGroups& given) {
    const ElementGroups groups = given;
    const auto* a = reinterpret_cast<const A*>(groups.from[0]);
    const auto* b = reinterpret_cast<const B*>(groups.from[1]);
    const auto* c = reinterpret_cast<const C*>(groups.from[2]);
    auto* to = reinterpret_cast<Result*>(groups.to);
    for (int64_t left = groups.count; left > 0; --left, to += ElementGroups::kLength) {
      PREHEAT_INDEPENDENT_ITERATIONS
      for (int i = 0; i < ElementGroups::kLength; ++i) to[i] = kFunction(At(a, i), At(b, i), At(c, i));
      a += groups.strides[0];
      b += groups.strides[1];
      c += groups.strides[2];
    }
  }
};

// The loop that applies a function of three elements.
template <auto kFunction>
constexpr Loop kLoopOf = Mapping<decltype(kFunction)>::template Run<kFunction>;

template <typename T, BinaryOp kOp>
Byte Compare(T a, T b, None /*c*/) {
  return kOp == BinaryOp::kEqual      ? a == b
         : kOp == BinaryOp::kNotEqual ? a != b
         : kOp == BinaryOp::kLess     ? a < b
                                      : a <= b;
}

template <typename T, BinaryOp kOp>
T Calculate(T a, T b, None /*c*/) {
  const auto x = static_cast<std::make_unsigned_t<T>>(a);
  const auto y = static_cast<std::make_unsigned_t<T>>(b);
  if constexpr (kOp == BinaryOp::kAdd) return static_cast<T>(x + y);
  if constexpr (kOp == BinaryOp::kSubtract) return static_cast<T>(x - y);
  if constexpr (kOp == BinaryOp::kMultiply) return static_cast<T>(x * y);
  if constexpr (kOp == BinaryOp::kMinimum) return a < b ? a : b;
  if constexpr (kOp == BinaryOp::kMaximum) return a > b ? a : b;
  return static_cast<T>(kOp == BinaryOp::kAnd ? x & y : kOp == BinaryOp::kOr ? x | y : x ^ y);
}

// The divisor is positive. A quotient in floats with enough bits never rounds up to a whole number.
template <typename T>
T FloorDivide(T a, T b, None /*c*/) {
  using Real = std::conditional_t<sizeof(T) == 1, float, double>;
  const auto truncated = static_cast<int32_t>(static_cast<Real>(a) / static_cast<Real>(b));
  return static_cast<T>(truncated - static_cast<int32_t>(truncated * b > a));
}

template <BinaryOp kOp>
Byte Logic(Byte a, Byte b, None c) {
  return Calculate<Byte, kOp>(a != 0, b != 0, c);
}

template <typename T>
T Choose(Byte condition, T a, T b) {
  return condition != 0 ? a : b;
}

float MultiplyAdd(float a, float b, float c) {
#if defined(__FMA__) || defined(__aarch64__)
  return __builtin_fmaf(a, b, c);
#else
  return static_cast<float>(double{a} * double{b} + double{c});
#endif
}

template <typename T>
T Clamp(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

template <typename T>
constexpr T kLowest = std::numeric_limits<T>::min();
template <typename T>
constexpr T kHighest = std::numeric_limits<T>::max();

// Gives the loop of Clamp the step's bounds as its further sources.
template <typename T>
void ClampIntegers(const ElementGroups& given) {
  ElementGroups groups = given;
  T bounds[2][ElementGroups::kLength];
  for (int i = 0; i < 2; ++i) {
    const float bound = given.step->parameters[i];
    const T saturated = bound <= static_cast<float>(kLowest<T>)    ? kLowest<T>
                        : bound >= static_cast<float>(kHighest<T>) ? kHighest<T>
                                                                   : static_cast<T>(bound);
    for (T& each : bounds[i]) each = saturated;
    groups.from[1 + i] = reinterpret_cast<const std::byte*>(bounds[i]);
    groups.strides[1 + i] = 0;
  }
  kLoopOf<Clamp<T>>(groups);
}

// A clamp that raises or lowers every element beyond its dtype wraps around, and is left to the portable kernel.
template <typename T>
Loop FindClamp(const FormulaStep& step) {
  const bool fits =
      step.parameters[0] < static_cast<float>(kHighest<T>) && step.parameters[1] >= static_cast<float>(kLowest<T>);
  return UnaryOp{step.op} == UnaryOp::kClamp && fits ? ClampIntegers<T> : nullptr;
}

// A float beyond the range of i32 becomes its lowest number, which is also right for narrower integers.
int32_t Truncated(float x) {
  constexpr int32_t kBitsOfLimit = 0x4F000000;  // 2^31
  const auto bits = __builtin_bit_cast(int32_t, x);
  const int32_t fits = -static_cast<int32_t>((bits & INT32_MAX) < kBitsOfLimit);
  return static_cast<int32_t>(__builtin_bit_cast(float, (bits & fits) | ((kBitsOfLimit | INT32_MIN) & ~fits)));
}

template <typename From, typename To>
To Convert(From x, None /*b*/, None /*c*/) {
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, int64_t>) {
    return __builtin_fabsf(x) < 0x1p63F ? static_cast<To>(x) : INT64_MIN;
  } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) {
    return static_cast<To>(Truncated(x));
  } else {
    return static_cast<To>(x);
  }
}

float FromBf16(uint16_t bits, None /*b*/, None /*c*/) { return __builtin_bit_cast(float, uint32_t{bits} << 16); }

uint16_t ToBf16(uint32_t bits, None /*b*/, None /*c*/) {
  const uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
  const bool is_nan = static_cast<int32_t>(bits & INT32_MAX) > 0x7F800000;
  return static_cast<uint16_t>((is_nan ? 0x7FC00000 : rounded) >> 16);
}

// Converts from or to bool.
template <typename From, typename To>
To Truth(From x, None /*b*/, None /*c*/) {
  return x != 0 ? To{1} : To{0};
}

using Vector = Native::Vector;
using Wide = DoubleMath;

// The loop that applies a function of one or two vectors of floats.
template <typename V, V (*kFunction)(V, V), int kArity>
[[gnu::flatten]] void MapVectors(const ElementGroups& given) {
  const ElementGroups groups = given;
  const auto* a = reinterpret_cast<const float*>(groups.from[0]);
  const auto* b = reinterpret_cast<const float*>(groups.from[kArity - 1]);
  auto* to = reinterpret_cast<float*>(groups.to);
  for (int64_t left = groups.count; left > 0; --left, to += ElementGroups::kLength) {
    for (int i = 0; i < ElementGroups::kLength; i += sizeof(V) / sizeof(float)) {
      StoreVector(to + i, kFunction(LoadVector<V>(a + i), LoadVector<V>(b + i)));
    }
    a += groups.strides[0];
    b += groups.strides[kArity - 1];
  }
}

template <Wide::Doubles (*kFunction)(Wide::Doubles, Wide::Doubles)>
Wide::Floats InDoubles(Wide::Floats a, Wide::Floats b) {
  const Wide::Doubles result =
      kFunction(__builtin_convertvector(a, Wide::Doubles), __builtin_convertvector(b, Wide::Doubles));
  return __builtin_convertvector(result, Wide::Floats);
}

Wide::Doubles Log2(Wide::Doubles x, Wide::Doubles /*b*/) { return Wide::Log2(x); }
Wide::Doubles Log10(Wide::Doubles x, Wide::Doubles /*b*/) { return Wide::Log2(x) * 0.3010299956639812; }
Vector Atan(Vector x, Vector /*b*/) { return VectorMath<Native>::Atan2(x, Native::Splat(1)); }
Vector Sign(Vector x, Vector /*b*/) { return x > 0 ? Native::Splat(1) : x < 0 ? Native::Splat(-1) : Vector{}; }

// 32-bit NEON has no doubles, and takes subnormals for zero.
Loop FindFloatFunction(const FormulaStep& step) {
#if defined(__arm__)
  constexpr bool kIsArm32 = true;
#else
  constexpr bool kIsArm32 = false;
#endif
  if (kIsArm32) return nullptr;
  // clang-format off
  if (step.kind == FormulaStep::Kind::kUnary) {
    switch (UnaryOp{step.op}) {
      case UnaryOp::kLog2: return MapVectors<Wide::Floats, InDoubles<Log2>, 1>;
      case UnaryOp::kLog10: return MapVectors<Wide::Floats, InDoubles<Log10>, 1>;
      case UnaryOp::kAtan: return MapVectors<Vector, Atan, 1>;
      case UnaryOp::kSign: return MapVectors<Vector, Sign, 1>;
      default: return nullptr;
    }
  }
  switch (BinaryOp{step.op}) {
    case BinaryOp::kPower: return MapVectors<Wide::Floats, InDoubles<Wide::Power>, 2>;
    case BinaryOp::kFmod: return MapVectors<Wide::Floats, InDoubles<Wide::Fmod>, 2>;
    case BinaryOp::kRemainder: return MapVectors<Wide::Floats, InDoubles<Wide::Remainder>, 2>;
    case BinaryOp::kAtan2: return MapVectors<Vector, VectorMath<Native>::Atan2, 2>;
    default: return nullptr;
  }
  // clang-format on
}

template <typename T>
Loop FindBinary(BinaryOp op) {
  // clang-format off
  switch (op) {
    case BinaryOp::kEqual: return kLoopOf<Compare<T, BinaryOp::kEqual>>;
    case BinaryOp::kNotEqual: return kLoopOf<Compare<T, BinaryOp::kNotEqual>>;
    case BinaryOp::kLess: return kLoopOf<Compare<T, BinaryOp::kLess>>;
    case BinaryOp::kLessEqual: return kLoopOf<Compare<T, BinaryOp::kLessEqual>>;
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (op) {
      case BinaryOp::kAdd: return kLoopOf<Calculate<T, BinaryOp::kAdd>>;
      case BinaryOp::kSubtract: return kLoopOf<Calculate<T, BinaryOp::kSubtract>>;
      case BinaryOp::kMultiply: return kLoopOf<Calculate<T, BinaryOp::kMultiply>>;
      case BinaryOp::kMinimum: return kLoopOf<Calculate<T, BinaryOp::kMinimum>>;
      case BinaryOp::kMaximum: return kLoopOf<Calculate<T, BinaryOp::kMaximum>>;
      default: break;
    }
  }
  if constexpr (std::is_integral_v<T> && sizeof(T) < 8) {
    switch (op) {
      case BinaryOp::kAnd: return kLoopOf<Calculate<T, BinaryOp::kAnd>>;
      case BinaryOp::kOr: return kLoopOf<Calculate<T, BinaryOp::kOr>>;
      case BinaryOp::kXor: return kLoopOf<Calculate<T, BinaryOp::kXor>>;
      case BinaryOp::kFloorDivide: return kLoopOf<FloorDivide<T>>;
      default: break;
    }
  }
  // clang-format on
  return nullptr;
}

Loop FindLogic(BinaryOp op) {
  if (op == BinaryOp::kAnd || op == BinaryOp::kMultiply) return kLoopOf<Logic<BinaryOp::kAnd>>;
  if (op == BinaryOp::kOr || op == BinaryOp::kAdd) return kLoopOf<Logic<BinaryOp::kOr>>;
  return op == BinaryOp::kXor || op == BinaryOp::kNotEqual ? kLoopOf<Logic<BinaryOp::kXor>> : nullptr;
}

// Finds a cast between T and another dtype, in either direction.
template <typename T, bool kIsSource>
Loop FindCast(DType other) {
  const auto with = [](auto element) -> Loop {
    using Other = decltype(element);
    return kLoopOf<Convert<std::conditional_t<kIsSource, T, Other>, std::conditional_t<kIsSource, Other, T>>>;
  };
  if (other == DType::kBool) {
    return kLoopOf<Truth<std::conditional_t<kIsSource, T, Byte>, std::conditional_t<kIsSource, Byte, T>>>;
  }
  if (other == DType::kU8) return with(uint8_t{});
  if constexpr (!std::is_same_v<T, int32_t>) {
    if (other == DType::kI32) return with(int32_t{});
  }
  if constexpr (std::is_same_v<T, float>) {
    if (other == DType::kI8) return with(int8_t{});
    if (other == DType::kI16) return with(int16_t{});
    if (other == DType::kI64) return with(int64_t{});
    if (other == DType::kF64) return with(double{});
  }
  return nullptr;
}

Loop FindCast(DType source, DType result) {
  if (source == DType::kF32) return FindCast<float, true>(result);
  if (result == DType::kF32) return FindCast<float, false>(source);
  if (source == DType::kI64) return FindCast<int64_t, true>(result);
  if (result == DType::kI64) return FindCast<int64_t, false>(source);
  if (source == DType::kI32) return FindCast<int32_t, true>(result);
  return result == DType::kI32 ? FindCast<int32_t, false>(source) : nullptr;
}

Loop Find(const FormulaStep& step, DType source, DType result) {
  if (step.kind == FormulaStep::Kind::kCast) return FindCast(source, result);
  if (step.kind == FormulaStep::Kind::kMultiplyAdd) return result == DType::kF32 ? kLoopOf<MultiplyAdd> : nullptr;
  if (step.kind == FormulaStep::Kind::kWhere) {
    const int bytes = internal::kElementBytes[static_cast<int>(result)];
    return bytes == 1   ? kLoopOf<Choose<uint8_t>>
           : bytes == 2 ? kLoopOf<Choose<uint16_t>>
           : bytes == 4 ? kLoopOf<Choose<uint32_t>>
                        : kLoopOf<Choose<uint64_t>>;
  }
  if (result == DType::kF32) return FindFloatFunction(step);
  if (step.kind == FormulaStep::Kind::kUnary) {
    return source == DType::kU8    ? FindClamp<uint8_t>(step)
           : source == DType::kI32 ? FindClamp<int32_t>(step)
           : source == DType::kI64 ? FindClamp<int64_t>(step)
                                   : nullptr;
  }
  const BinaryOp op{step.op};
  // clang-format off
  switch (source) {
    case DType::kBool: return FindLogic(op);
    case DType::kU8: return FindBinary<uint8_t>(op);
    case DType::kI32: return FindBinary<int32_t>(op);
    case DType::kI64: return FindBinary<int64_t>(op);
    case DType::kF32: return FindBinary<float>(op);
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace

const ElementLoops ElementLoops::PREHEAT_NATIVE = {Find};
const Bf16Loops Bf16Loops::PREHEAT_NATIVE = {kLoopOf<FromBf16>, kLoopOf<ToBf16>};

}  // namespace preheat
