// Arithmetic, comparison and logic. What is not a plain sum or comparison of known integers goes through the Graph's
// own rules for scalars, so that it means the same whether it is known now or computed at run time.
#include <algorithm>
#include <cmath>

#include "prepare/import/ptl/computed_text.h"
#include "prepare/import/ptl/python/python_call.h"

namespace preheat::ptl {
namespace {

DType TypeOf(const Item& x) {
  if (x.Is(Kind::kComputed)) return x.value->type.dtype;
  return x.Is(Kind::kReal) ? DType::kF64 : x.Is(Kind::kBool) ? DType::kBool : DType::kI64;
}

std::optional<Item> OnIntegers(BinaryOp op, int64_t x, int64_t y) {
  const auto wrapped = [](uint64_t number) { return Item::Int(static_cast<int64_t>(number)); };
  switch (op) {
    // clang-format off
    case BinaryOp::kAdd: return wrapped(static_cast<uint64_t>(x) + static_cast<uint64_t>(y));
    case BinaryOp::kSubtract: return wrapped(static_cast<uint64_t>(x) - static_cast<uint64_t>(y));
    case BinaryOp::kMultiply: return wrapped(static_cast<uint64_t>(x) * static_cast<uint64_t>(y));
    case BinaryOp::kEqual: return Item::Bool(x == y);
    case BinaryOp::kNotEqual: return Item::Bool(x != y);
    case BinaryOp::kLess: return Item::Bool(x < y);
    case BinaryOp::kLessEqual: return Item::Bool(x <= y);
    case BinaryOp::kFloorDivide: return x >= 0 && y > 0 ? std::optional(Item::Int(x / y)) : std::nullopt;
    case BinaryOp::kRemainder: return x >= 0 && y > 0 ? std::optional(Item::Int(x % y)) : std::nullopt;
    default: return std::nullopt;
      // clang-format on
  }
}

Item EqualAtDepth(Machine& m, const Item& x, const Item& y, int depth) {
  constexpr int kMaxDepth = 8;
  if (x.is_number() && y.is_number()) return Arithmetic(m, BinaryOp::kEqual, x, y);
  if (x.Is(Kind::kComputedString) || y.Is(Kind::kComputedString)) return AreEqualTexts(m, x, y);
  for (const Item& side : {x, y}) {
    if (!side.is_number() && !side.is_sequence() && !side.Is(Kind::kString) && !side.Is(Kind::kNone)) {
      return m.Reject(side, "numbers, strings or lists of them to compare");
    }
  }
  if (x.Is(Kind::kString)) m.heap.Spend(x.text->size());
  if (!x.is_sequence() || !y.is_sequence()) return Item::Bool(x.IsIdentical(y));
  if (depth == kMaxDepth) return m.Fail(Unsupported("it compares lists that are nested too deeply"));
  Item all = Item::Bool(m.Read(x).size() == m.Read(y).size());
  for (size_t i = 0; i < m.Read(x).size() && !all.IsIdentical(Item::Bool(false)) && m.Step(); ++i) {
    all = Arithmetic(m, BinaryOp::kAnd, all, EqualAtDepth(m, x.box->items[i], y.box->items[i], depth + 1));
  }
  return all;
}

Item Real(Machine& m, const Item& x) { return Convert(m, x, DType::kF64); }

Item Apply(Machine& m, UnaryOp op, const Item& x) { return m.Number(Unary(m.b, op, m.Scalar(x))); }

template <BinaryOp kOp, size_t kFirst = 0>
Item RealFunction(PythonCall& call) {
  const Item x = call[kFirst];
  const Item y = call[1 - kFirst];
  if (!x.Is(Kind::kString) || (kOp != BinaryOp::kLess && kOp != BinaryOp::kLessEqual))
    return Arithmetic(call.m, kOp, x, y);
  return Item::Bool(call.Text(kFirst).compare(call.Text(1 - kFirst)) < (kOp == BinaryOp::kLess ? 0 : 1));
}

template <BinaryOp kOp>
Item OnReals(PythonCall& call) {
  const Item x = Real(call.m, call[0]);
  return Arithmetic(call.m, kOp, x, Real(call.m, call[1]));
}

template <UnaryOp kOp>
Item OnNumber(PythonCall& call) {
  return Apply(call.m, kOp, call[0]);
}

template <UnaryOp kOp>
Item OnReal(PythonCall& call) {
  return Apply(call.m, kOp, Real(call.m, call[0]));
}

template <UnaryOp kRounding>
Item Rounded(PythonCall& call) {
  return Convert(call.m, TypeOf(call[0]) == DType::kF64 ? Apply(call.m, kRounding, call[0]) : call[0], DType::kI64);
}

template <DType kType>
Item Converted(PythonCall& call) {
  return Convert(call.m, call[0], kType);
}

Item Logarithm(PythonCall& call) {
  const Item natural = OnReal<UnaryOp::kLog>(call);
  if (call.size() == 1) return natural;
  return Arithmetic(call.m, BinaryOp::kDivide, natural, Apply(call.m, UnaryOp::kLog, Real(call.m, call[1])));
}

template <bool kToRadians>
Item Angle(PythonCall& call) {
  constexpr double kPi = 3.14159265358979323846;
  return Arithmetic(call.m, BinaryOp::kMultiply, call[0], Item::Real(kToRadians ? kPi / 180 : 180 / kPi));
}

Item IsEqual(PythonCall& call) { return Equal(call.m, call[0], call[1]); }
Item IsUnequal(PythonCall& call) { return Not(call.m, IsEqual(call)); }
Item Negation(PythonCall& call) { return Not(call.m, call[0]); }
Item IsNan(PythonCall& call) { return Arithmetic(call.m, BinaryOp::kNotEqual, call[0], call[0]); }

template <BinaryOp kComparison>
Item AgainstInfinity(PythonCall& call) {
  return Arithmetic(call.m, kComparison, Apply(call.m, UnaryOp::kAbs, call[0]), Item::Real(INFINITY));
}

Item Is(PythonCall& call) {
  for (const size_t i : {0, 1}) {
    if (call[i].Is(Kind::kOptional) && call[1 - i].Is(Kind::kNone)) return Not(call.m, call[i].box->items[0]);
    if (call[i].Is(Kind::kOptional) || call[i].Is(Kind::kPoison)) return call.m.Reject(call[i], "a known identity");
  }
  if (call[0].is_number() && call[1].is_number()) {
    const bool are_bools = TypeOf(call[0]) == DType::kBool && TypeOf(call[1]) == DType::kBool;
    return are_bools ? IsEqual(call) : Item::Bool(false);
  }
  return Item::Bool(call[0].IsIdentical(call[1]));
}

Item IsNot(PythonCall& call) { return Not(call.m, Is(call)); }

Item Present(PythonCall& call) { return call[0].Is(Kind::kOptional) ? call[0].box->items[1] : call[0]; }

Item Unwrap(PythonCall& call) {
  if (call[0].Is(Kind::kOptional)) return call.m.Reject(call[0], "a value that is surely not None");
  return call[0].Is(Kind::kNone) ? call.m.Fail(BadArgument("the model unwraps None")) : call[0];
}

Item Unset(PythonCall&) { return {}; }

Item DivideWithRemainder(PythonCall& call) {
  const Item quotient = RealFunction<BinaryOp::kFloorDivide>(call);
  return call.m.heap.New(Kind::kTuple, {quotient, RealFunction<BinaryOp::kRemainder>(call)});
}

Item CommonDivisor(PythonCall& call) {
  const auto magnitude = [](int64_t n) { return n < 0 ? 0 - static_cast<uint64_t>(n) : static_cast<uint64_t>(n); };
  uint64_t x = magnitude(call.Int(0));
  for (uint64_t y = magnitude(call.Int(1)); y != 0;) x = std::exchange(y, x % y);
  return Item::Int(static_cast<int64_t>(x));
}

// Computes len(range(start, stop, step)).
Item RangeLength(PythonCall& call) {
  Machine& m = call.m;
  const Item backwards = Arithmetic(m, BinaryOp::kSubtract, call[0], call[1]);
  const Item count =
      Arithmetic(m, BinaryOp::kSubtract, Item::Int(0), Arithmetic(m, BinaryOp::kFloorDivide, backwards, call[2]));
  return Arithmetic(m, BinaryOp::kMaximum, count, Item::Int(0));
}

// Computes range(start, ..., step)[index] from the arguments (index, start, step).
Item RangeItem(PythonCall& call) {
  return Arithmetic(call.m, BinaryOp::kAdd, call[1], Arithmetic(call.m, BinaryOp::kMultiply, call[0], call[2]));
}

template <BinaryOp kOp>
Item Reduction(PythonCall& call) {
  const Items& items = call.Sequence(0);
  const bool is_logical = kOp == BinaryOp::kAnd || kOp == BinaryOp::kOr;
  Item total = is_logical ? Item::Bool(kOp == BinaryOp::kAnd) : Item::Int(0);
  if (kOp == BinaryOp::kMinimum || kOp == BinaryOp::kMaximum) {
    if (items.empty()) return call.m.Fail(BadArgument("the list is empty"));
    total = items[0];
  }
  for (size_t i = 0; i < items.size() && call.m.Step(); ++i) {
    total = Arithmetic(call.m, kOp, total, is_logical ? Convert(call.m, items[i], DType::kBool) : items[i]);
  }
  return total;
}

Item RealSum(PythonCall& call) { return Real(call.m, Reduction<BinaryOp::kAdd>(call)); }

constexpr char kPairs[] = "int float int_float float_int -";
constexpr char kOrdered[] = "int float int_float float_int - str";
constexpr char kEquatable[] =
    "int float int_float float_int - str bool device enum int_list float_list bool_list str_list";
constexpr char kSingles[] = "int float Scalar";

constexpr PythonOperator kOperators[] = {
    {"aten::Bool", "int float", 1, Converted<DType::kBool>},
    {"aten::Float", "int bool Scalar", 1, Converted<DType::kF64>},
    {"aten::Int", "float bool Scalar", 1, Converted<DType::kI64>},
    {"aten::__and__", "bool int", 2, RealFunction<BinaryOp::kAnd>},
    {"aten::__derive_index", "-", 3, RangeItem},
    {"aten::__is__", "-", 2, Is},
    {"aten::__isnot__", "-", 2, IsNot},
    {"aten::__lshift__", "int", 2, RealFunction<BinaryOp::kShiftLeft>},
    {"aten::__not__", "-", 1, Negation},
    {"aten::__or__", "bool int", 2, RealFunction<BinaryOp::kOr>},
    {"aten::__range_length", "-", 3, RangeLength},
    {"aten::__round_to_zero_floordiv", "int", 2, RealFunction<BinaryOp::kTruncDivide>},
    {"aten::__rshift__", "int", 2, RealFunction<BinaryOp::kShiftRight>},
    {"aten::__xor__", "bool int", 2, RealFunction<BinaryOp::kXor>},
    {"aten::_unwrap_optional", "-", 1, Unwrap, Flow::kSelf},
    {"aten::acos", kSingles, 1, OnReal<UnaryOp::kAcos>},
    {"aten::acosh", kSingles, 1, OnReal<UnaryOp::kAcosh>},
    {"aten::add", kPairs, 2, RealFunction<BinaryOp::kAdd>},
    {"aten::all", "int float bool", 1, Reduction<BinaryOp::kAnd>},
    {"aten::any", "int float bool", 1, Reduction<BinaryOp::kOr>},
    {"aten::asin", kSingles, 1, OnReal<UnaryOp::kAsin>},
    {"aten::asinh", kSingles, 1, OnReal<UnaryOp::kAsinh>},
    {"aten::atan", kSingles, 1, OnReal<UnaryOp::kAtan>},
    {"aten::atan2", "int float int_float float_int Scalar_Scalar", 2, OnReals<BinaryOp::kAtan2>},
    {"aten::atanh", kSingles, 1, OnReal<UnaryOp::kAtanh>},
    {"aten::ceil", kSingles, 1, Rounded<UnaryOp::kCeil>},
    {"aten::cos", kSingles, 1, OnReal<UnaryOp::kCos>},
    {"aten::cosh", kSingles, 1, OnReal<UnaryOp::kCosh>},
    {"aten::degrees", kSingles, 1, Angle<false>},
    {"aten::div", "int float -", 2, OnReals<BinaryOp::kDivide>},
    {"aten::divmod", "int float int_float float_int", 2, DivideWithRemainder, Flow::kNothing, false, 2},
    {"aten::eq", kEquatable, 2, IsEqual},
    {"aten::erf", kSingles, 1, OnReal<UnaryOp::kErf>},
    {"aten::exp", kSingles, 1, OnReal<UnaryOp::kExp>},
    {"aten::expm1", kSingles, 1, OnReal<UnaryOp::kExpm1>},
    {"aten::fabs", kSingles, 1, OnReal<UnaryOp::kAbs>},
    {"aten::floor", kSingles, 1, Rounded<UnaryOp::kFloor>},
    {"aten::floordiv", kPairs, 2, RealFunction<BinaryOp::kFloorDivide>},
    {"aten::fmod", kPairs, 2, OnReals<BinaryOp::kFmod>},
    {"aten::gcd", "int", 2, CommonDivisor},
    {"aten::ge", kOrdered, 2, RealFunction<BinaryOp::kLessEqual, 1>},
    {"aten::gt", kOrdered, 2, RealFunction<BinaryOp::kLess, 1>},
    {"aten::isfinite", "float", 1, AgainstInfinity<BinaryOp::kLess>},
    {"aten::isinf", "float", 1, AgainstInfinity<BinaryOp::kEqual>},
    {"aten::isnan", "float", 1, IsNan},
    {"aten::le", kOrdered, 2, RealFunction<BinaryOp::kLessEqual>},
    {"aten::log", kSingles, 1, Logarithm},
    {"aten::log", "int_int float_float int_float float_int Scalar_Scalar", 2, Logarithm},
    {"aten::log10", kSingles, 1, OnReal<UnaryOp::kLog10>},
    {"aten::log1p", kSingles, 1, OnReal<UnaryOp::kLog1p>},
    {"aten::lt", kOrdered, 2, RealFunction<BinaryOp::kLess>},
    {"aten::mul", kPairs, 2, RealFunction<BinaryOp::kMultiply>},
    {"aten::ne", kEquatable, 2, IsUnequal},
    {"aten::neg", kSingles, 1, OnNumber<UnaryOp::kNegate>},
    {"aten::pow", "int float int_float float_int Scalar_Scalar", 2, OnReals<BinaryOp::kPower>},
    {"aten::pow", "int_to_int", 2, RealFunction<BinaryOp::kPower>},
    {"aten::radians", kSingles, 1, Angle<true>},
    {"aten::remainder", kPairs, 2, RealFunction<BinaryOp::kRemainder>},
    {"aten::round", kSingles, 1, OnReal<UnaryOp::kRound>},
    {"aten::sin", kSingles, 1, OnReal<UnaryOp::kSin>},
    {"aten::sinh", kSingles, 1, OnReal<UnaryOp::kSinh>},
    {"aten::sqrt", kSingles, 1, OnReal<UnaryOp::kSqrt>},
    {"aten::sub", kPairs, 2, RealFunction<BinaryOp::kSubtract>},
    {"aten::sum", "float", 1, RealSum},
    {"aten::sum", "int bool", 1, Reduction<BinaryOp::kAdd>},
    {"aten::tan", kSingles, 1, OnReal<UnaryOp::kTan>},
    {"aten::tanh", kSingles, 1, OnReal<UnaryOp::kTanh>},
    {"prim::EnumValue", "int float str", 1, Present},
    {"prim::Uninitialized", "-", 0, Unset},
    {"prim::abs", kSingles, 1, OnNumber<UnaryOp::kAbs>},
    {"prim::max", kPairs, 2, RealFunction<BinaryOp::kMaximum>},
    {"prim::max", "self_int self_float self_bool", 1, Reduction<BinaryOp::kMaximum>},
    {"prim::min", kPairs, 2, RealFunction<BinaryOp::kMinimum>},
    {"prim::min", "self_int self_float self_bool", 1, Reduction<BinaryOp::kMinimum>},
    {"prim::unchecked_cast", "-", 1, Present, Flow::kSelf},
    {"prim::unchecked_unwrap_optional", "-", 1, Present, Flow::kSelf},
};

}  // namespace

Item Arithmetic(Machine& m, BinaryOp op, const Item& x, const Item& y) {
  if (x.Is(Kind::kInt) && y.Is(Kind::kInt)) {
    if (const std::optional<Item> result = OnIntegers(op, x.integer, y.integer)) return *result;
  }
  const bool are_bools = TypeOf(x) == DType::kBool && TypeOf(y) == DType::kBool;
  if (are_bools && (op == BinaryOp::kAnd || op == BinaryOp::kOr)) {
    const int64_t neutral = op == BinaryOp::kAnd ? 1 : 0;
    if (x.Is(Kind::kBool)) return x.integer == neutral ? y : x;
    if (y.Is(Kind::kBool)) return y.integer == neutral ? x : y;
  }
  const bool divides = op == BinaryOp::kFloorDivide || op == BinaryOp::kTruncDivide || op == BinaryOp::kRemainder;
  if (divides && x.Is(Kind::kInt) && y.IsIdentical(Item::Int(0))) return m.Fail(BadArgument("it divides by zero"));
  const bool is_real = TypeOf(x) == DType::kF64 || TypeOf(y) == DType::kF64;
  const DType dtype = are_bools ? DType::kBool : is_real ? DType::kF64 : DType::kI64;
  Value* first = m.Scalar(Convert(m, x, dtype));
  return m.Number(Binary(m.b, op, first, m.Scalar(Convert(m, y, dtype))));
}

Item Not(Machine& m, const Item& x) {
  const Item truth = Convert(m, x, DType::kBool);
  return truth.Is(Kind::kBool) ? Item::Bool(truth.integer == 0) : Apply(m, UnaryOp::kBitwiseNot, truth);
}

Item Convert(Machine& m, const Item& x, DType dtype) {
  if (!x.is_number()) return m.Reject(x, "a number");
  if (TypeOf(x) == dtype) return x;
  if (x.is_known_number() && dtype != DType::kI64) {
    return dtype == DType::kBool ? Item::Bool(x.AsReal() != 0) : Item::Real(x.AsReal());
  }
  return m.Number(Cast(m.b, m.Scalar(x), dtype));
}

Item Equal(Machine& m, const Item& x, const Item& y) { return EqualAtDepth(m, x, y, 0); }

PythonOperators NumberOperators() { return kOperators; }

}  // namespace preheat::ptl
