// Formulas against the portable kernels that their steps stand for.
#include "kernels/cpu/formula/formula.h"

#include <cmath>
#include <optional>

#include "kernels/cpu/elementwise/vector_elementwise.h"
#include "kernels/cpu/elementwise/vector_normalize.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/multiply_add.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/where.h"
#include "tests/kernels/cpu/stand_ins.h"

namespace preheat::testing {
namespace {

using Kind = FormulaStep::Kind;
using Steps = std::vector<FormulaStep>;

constexpr uint8_t kResult = FormulaStep::kFirstResult;
constexpr DType kDTypes[] = {DType::kBool, DType::kU8,  DType::kI8,   DType::kI16, DType::kI32,
                             DType::kI64,  DType::kF16, DType::kBF16, DType::kF32, DType::kF64};

std::vector<int64_t> WordsOf(const Steps& steps, std::vector<int64_t> words = {}) {
  for (const FormulaStep& step : steps) {
    const Words<FormulaStep> pair(step);
    words.insert(words.end(), pair.data(), pair.data() + pair.size());
  }
  return words;
}

FormulaStep StepOf(Kind kind, DType dtype, uint8_t a, uint8_t b = 0, uint8_t c = 0) {
  FormulaStep step = FormulaStep::Of(kind, dtype);
  step.sources[0] = a;
  step.sources[1] = b;
  step.sources[2] = c;
  return step;
}

HostTensor CastTo(DType dtype, const HostTensor& x) { return RunOne(kCast, {x}, CastAttributes{dtype}); }

// Runs one step with its portable kernel.
HostTensor RunPortably(const FormulaStep& step, const Tensors& sources) {
  if (step.kind == Kind::kCast) return CastTo(step.dtype(), sources[0]);
  if (step.kind == Kind::kUnary) return RunOne(kUnary, sources, step.unary());
  if (step.kind == Kind::kBinary) return RunOne(kBinary, sources, BinaryAttributes{step.binary(), {}});
  return FirstResult(RunWords(step.kind == Kind::kWhere ? kWhere : kMultiplyAdd, sources, {}));
}

// Signed zeros, the limits of the integer types, and numbers at which rounding or a function is delicate.
std::vector<double> HardNumbers() {
  std::vector<double> numbers = {0,          1e-30,  0.3,    0.5,  0.99999, 1,    1.5,    2,        2.5,   3,
                                 7,          10,     127,    128,  255,     256,  1000,   32768,    65520, 1e7,
                                 0x1p24 + 2, 0x1p31, 0x1p32, 1e15, 0x1p63,  1e30, 3.4e38, INFINITY, NAN};
#if !defined(__arm__)  // 32-bit NEON treats subnormal floats as zero.
  numbers.push_back(1e-44);
#endif
  for (size_t i = 0, count = numbers.size(); i < count; ++i) numbers.push_back(-numbers[i]);
  return numbers;
}

// Each operand holds the hard numbers along an axis of its own, so that all their combinations meet.
Tensors HardOperands(const std::vector<DType>& dtypes) {
  const std::vector<double> numbers = HardNumbers();
  Tensors operands;
  for (const DType dtype : dtypes) {
    Shape shape(operands.size() + 1, 1);
    shape[0] = static_cast<int64_t>(numbers.size());
    operands.emplace_back(dtype, shape, numbers);
  }
  return operands;
}

void ExpectStepAsPortable(const FormulaStep& step, const Tensors& sources, double relative_error = 0) {
  SCOPED_TRACE(Format("kind {}, op {}, from {} to {}", static_cast<int>(step.kind), int{step.op}, sources.back().dtype,
                      step.dtype()));
  const std::vector<double> actual = FirstResult(RunWords(kVectorFormula, sources, WordsOf({step}))).Values();
  const std::vector<double> expected = RunPortably(step, sources).Values();
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const bool is_near = actual[i] == expected[i] ||
                         (relative_error > 0 && std::isfinite(expected[i]) &&
                          std::abs(actual[i] - expected[i]) <= relative_error * std::abs(expected[i]) + 2e-38);
    ASSERT_TRUE(std::isnan(expected[i]) ? std::isnan(actual[i]) : is_near)
        << "element " << i << " is " << actual[i] << " and not " << expected[i];
  }
}

TEST(Formula, CastsAndChoosesAsThePortableKernelsDo) {
  for (const DType from : kDTypes) {
    for (const DType to : kDTypes) ExpectStepAsPortable(StepOf(Kind::kCast, to, 0), HardOperands({from}));
    Tensors operands = HardOperands({from, from});
    operands.insert(operands.begin(), HostTensor(DType::kBool, {2, 1, 1}, {0, 1}));
    ExpectStepAsPortable(StepOf(Kind::kWhere, from, 0, 1, 2), operands);
  }
}

TEST(Formula, ComparesAndCalculatesExactly) {
  for (const DType dtype : kDTypes) {
    const Tensors operands = HardOperands({dtype, dtype});
    for (const BinaryOp op : {BinaryOp::kEqual, BinaryOp::kNotEqual, BinaryOp::kLess, BinaryOp::kLessEqual}) {
      ExpectStepAsPortable(FormulaStep::Of(op, DType::kBool, 0, 1), operands);
    }
    if (IsFloat(dtype)) continue;
    for (const BinaryOp op :
         {BinaryOp::kAdd, BinaryOp::kSubtract, BinaryOp::kMultiply, BinaryOp::kMinimum, BinaryOp::kMaximum,
          BinaryOp::kAnd, BinaryOp::kOr, BinaryOp::kXor, BinaryOp::kShiftLeft}) {
      ExpectStepAsPortable(FormulaStep::Of(op, dtype, 0, 1), operands);
    }
    for (const auto& [low, high] : {std::pair<double, double>{3, 50}, {-1.5, INFINITY}, {300, 400}, {-9, -4}, {5, 2}}) {
      ExpectStepAsPortable(FormulaStep::Of({UnaryOp::kClamp, low, high}, dtype, 0), {operands[0]});
    }
  }
}

TEST(Formula, DividesIntegersByANumber) {
  for (const DType dtype : {DType::kU8, DType::kI32, DType::kI64}) {
    const Tensors x = HardOperands({dtype});
    for (const int divisor : {1, 7, 255}) {
      FormulaStep step = FormulaStep::Of(BinaryOp::kFloorDivide, dtype, 0, FormulaStep::kNumber);
      step.number_type = static_cast<uint8_t>(dtype);
      step.number = divisor;
      EXPECT_TRUE(Near(FirstResult(RunWords(kVectorFormula, x, WordsOf({step}))),
                       RunPortably(step, {x[0], HostTensor(dtype, {}, {static_cast<double>(divisor)})})));
    }
  }
}

TEST(Formula, RarerFunctionsOfFloatsAreAccurate) {
  Dice dice(0);
  const Tensors usual = {HostTensor::Random(DType::kF32, {4000}, dice.engine, -2, 30),
                         HostTensor::Random(DType::kF32, {4000}, dice.engine, -20, 20)};
  for (const Tensors& operands : {HardOperands({DType::kF32, DType::kF32}), usual}) {
    for (const UnaryOp op : {UnaryOp::kLog2, UnaryOp::kLog10, UnaryOp::kAtan, UnaryOp::kSign}) {
      ExpectStepAsPortable(FormulaStep::Of({op, 0, 0}, DType::kF32, 0), {operands[0]}, 3e-7);
    }
    for (const BinaryOp op : {BinaryOp::kPower, BinaryOp::kAtan2}) {
      ExpectStepAsPortable(FormulaStep::Of(op, DType::kF32, 0, 1), operands, 3e-7);
    }
    for (const BinaryOp op : {BinaryOp::kFmod, BinaryOp::kRemainder}) {
      ExpectStepAsPortable(FormulaStep::Of(op, DType::kF32, 0, 1), operands);
    }
    ExpectStepAsPortable(StepOf(Kind::kMultiplyAdd, DType::kF32, 0, 1, 2), {operands[0], operands[1], operands[0]},
                         2e-7);
  }
}

TEST(Formula, PowersAndLogarithmsOfWholeNumbersAreExact) {
  const HostTensor exponents(DType::kF32, {6}, {0, 1, 2, 3, 6, 10});
  const Steps steps = {FormulaStep::Of(BinaryOp::kPower, DType::kF32, 0, 1),
                       FormulaStep::Of({UnaryOp::kLog10, 0, 0}, DType::kF32, kResult)};
  const Tensors operands = {HostTensor(DType::kF32, {}, {10}), exponents};
  EXPECT_TRUE(Near(FirstResult(RunWords(kVectorFormula, operands, WordsOf({steps[0]}))),
                   HostTensor(DType::kF32, {6}, {1, 10, 100, 1e3, 1e6, 1e10})));
  EXPECT_TRUE(Near(FirstResult(RunWords(kVectorFormula, operands, WordsOf(steps))), exponents));
}

// Draws steps that round alike in every implementation, and computes each with its portable kernel.
class RandomFormula {
 public:
  RandomFormula(Dice& dice, const HostTensor& first, int64_t step_count) : operands{first}, dice_(dice) {
    values_.push_back({0, first});
    for (int64_t i = 0; i < step_count; ++i) AddAnyStep();
  }

  void Add(const FormulaStep& step) {
    Tensors sources;
    for (int i = 0; i < step.arity(); ++i) {
      const auto is_source = [&](const Known& known) { return known.source == step.sources[i]; };
      sources.push_back(std::find_if(values_.begin(), values_.end(), is_source)->value);
    }
    values_.push_back({static_cast<uint8_t>(kResult + steps.size()), RunPortably(step, sources)});
    steps.push_back(step);
  }
  uint8_t last() const { return values_.back().source; }
  const HostTensor& expected() const { return values_.back().value; }

  Tensors operands;
  Steps steps;

 private:
  struct Known {
    uint8_t source;
    HostTensor value;
  };

  // Returns an earlier value of this dtype, or a new operand that broadcasts.
  std::optional<uint8_t> Other(DType dtype) {
    const Known& earlier = values_[dice_.Between(0, static_cast<int64_t>(values_.size()) - 1)];
    if (earlier.value.dtype == dtype) return earlier.source;
    if (operands.size() == Formula::kMaxOperands) return std::nullopt;
    Shape shape = operands[0].sizes_vector();
    for (int64_t& size : shape) size = dice_.OneIn(3) ? 1 : size;
    operands.push_back(HostTensor::Random(dtype, shape, dice_.engine, 0, dtype == DType::kBool ? 1 : 5));
    values_.insert(values_.begin(), {static_cast<uint8_t>(operands.size() - 1), operands.back()});
    return values_.front().source;
  }

  void AddAnyStep() {
    constexpr BinaryOp kOps[] = {BinaryOp::kAdd, BinaryOp::kSubtract, BinaryOp::kMultiply, BinaryOp::kMinimum};
    const DType dtype = expected().dtype;
    const std::optional<uint8_t> other = Other(dtype);
    const std::optional<uint8_t> mask = dice_.OneIn(4) ? Other(DType::kBool) : std::nullopt;
    if (!other || dice_.OneIn(5))
      return Add(StepOf(Kind::kCast, dice_.OneIn(2) ? DType::kF32 : kDTypes[dice_.Between(0, 9)], last()));
    if (mask) return Add(StepOf(Kind::kWhere, dtype, *mask, *other, last()));
    if (dice_.OneIn(8)) return Add(FormulaStep::Of(BinaryOp::kLess, DType::kBool, last(), *other));
    if (dice_.OneIn(5)) return Add(FormulaStep::Of({UnaryOp::kClamp, -3, 9}, dtype, last()));
    Add(FormulaStep::Of(kOps[dice_.Between(0, 3)], dtype, *other, last()));
  }

  Dice& dice_;
  std::vector<Known> values_;
};

TEST(Formula, AgreesWithItsStepsOnAnyLayout) {
  ForSeeds(400, [](Dice& dice) {
    const HostTensor x = HostTensor::Random(dice.Float(), RandomShape(dice, dice.Between(0, 4)), dice.engine, -4, 4);
    const RandomFormula formula(dice, x, dice.OneIn(10) ? Formula::kMaxSteps : dice.Between(1, 6));
    const std::vector<int64_t> words = WordsOf(formula.steps);
    for (const RunOptions& options : {RunOptions{}, RunOptions{3, &dice.engine}}) {
      EXPECT_TRUE(Near(FirstResult(RunWords(kVectorFormula, formula.operands, words, options)), formula.expected()));
    }
    if (formula.expected().dtype == x.dtype) {
      EXPECT_TRUE(Near(RunInPlace(kVectorFormula, formula.operands, words), formula.expected()));
    }
  });
}

// A norm writes its result in rows or in columns, depending on the strides, and so covers every kind of block.
TEST(Formula, FindsItsOperandsFromAnyBlockOfAKernelsResult) {
  ForSeeds(300, [](Dice& dice) {
    const HostTensor x = HostTensor::Random(dice.Float(), RandomShape(dice, dice.Between(1, 4)), dice.engine, -4, 4);
    const Words<NormalizeAttributes> own({dice.Between(0, x.rank - 1), 0.01, 0});
    std::vector<int64_t> words(own.data(), own.data() + own.size());
    words.resize(kFirstFormulaWord);
    const auto seed = dice.engine();
    const int64_t step_count = dice.Between(1, 5);
    Dice same_dice = dice;
    const Tensors operands = RandomFormula(same_dice, x, step_count).operands;
    // Both runs have the same operands and seed, so that x and the result get the same strides, and the same sums.
    const auto run = [&](const Steps& steps) {
      Tensors inputs = {x};
      inputs.resize(kFirstFormulaInput);
      inputs.insert(inputs.end(), operands.begin() + 1, operands.end());
      std::mt19937 strides(seed);
      return FirstResult(
          RunWords(kVectorNormalize, inputs, WordsOf(steps, words), {3, seed % 2 == 0 ? &strides : nullptr}));
    };
    RandomFormula formula(dice, run({StepOf(Kind::kCast, x.dtype, 0)}), step_count);
    formula.Add(StepOf(Kind::kCast, x.dtype, formula.last()));
    EXPECT_TRUE(Near(run(formula.steps), formula.expected()));
  });
}

TEST(Formula, RefusesStepsThatAreNotDefined) {
  const Tensors operands = {HostTensor(DType::kF32, {2}, {1, 2}), HostTensor(DType::kI32, {2}, {0, 1})};
  const auto add = [](DType dtype, uint8_t a, uint8_t b) { return FormulaStep::Of(BinaryOp::kAdd, dtype, a, b); };
  FormulaStep by_zero = FormulaStep::Of(BinaryOp::kRemainder, DType::kI32, 1, FormulaStep::kNumber);
  by_zero.number_type = static_cast<uint8_t>(DType::kI32);
  EXPECT_TRUE(RunWords(kVectorFormula, operands, WordsOf({add(DType::kF32, 0, 0)})).ok());
  EXPECT_FALSE(RunWords(kVectorFormula, operands, {}).ok());
  for (const FormulaStep& step :
       {add(DType::kF32, 0, 2), add(DType::kF32, 0, kResult), add(DType::kF32, 0, 1), add(DType::kI64, 1, 1),
        add(DType::kF32, 0, FormulaStep::kNumber), StepOf(Kind{9}, DType::kF32, 0), StepOf(Kind::kCast, DType::kC64, 0),
        StepOf(Kind::kCast, DType{200}, 0), StepOf(Kind::kWhere, DType::kF32, 0, 0, 0),
        FormulaStep::Of(BinaryOp{99}, DType::kF32, 0, 0), FormulaStep::Of({UnaryOp::kExp, 0, 0}, DType::kI32, 1),
        FormulaStep::Of(BinaryOp::kFloorDivide, DType::kI32, 1, 1), by_zero}) {
    EXPECT_FALSE(RunWords(kVectorFormula, operands, WordsOf({step})).ok());
  }
}

TEST(Formula, MustKeepTheTypeOfAKernelsResult) {
  const HostTensor x(DType::kF32, {2}, {1, 2});
  const auto accepts = [&](const FormulaStep& step, const HostTensor& other) {
    const std::vector<int64_t> words = WordsOf({step}, std::vector<int64_t>(kFirstFormulaWord));
    return RunWords(kVectorNormalize, {x, {}, {}, {}, {}, other}, words).ok();
  };
  const FormulaStep add = FormulaStep::Of(BinaryOp::kAdd, DType::kF32, 0, 1);
  EXPECT_TRUE(accepts(add, x));
  EXPECT_FALSE(accepts(add, HostTensor(DType::kF32, {2, 1}, {1, 2})));
  EXPECT_FALSE(accepts(FormulaStep::Of(BinaryOp::kLess, DType::kBool, 0, 1), x));
}

}  // namespace
}  // namespace preheat::testing
