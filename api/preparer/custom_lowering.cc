#include "api/preparer/custom_lowering.h"

#include <algorithm>

namespace preheat {
namespace {

class CustomLowering {
 public:
  explicit CustomLowering(OpCall& op) : op_(op), b_(op.b) {}

  void Lower() {
    for (size_t i = 0; i < op_.argument_count(); ++i) Add(op_.argument(i));
    if (op_.declared_count() == 0 || op_.declared_count() > kMaxOutputs ||
        operands_.size() + op_.declared_count() > kMaxInputs) {
      b_.Fail(Unsupported("a custom operator needs 1 to {} results, and at most {} arguments and results", kMaxOutputs,
                          kMaxInputs));
      return;
    }
    const auto& kernel = *static_cast<const Kernel*>(op_.op().context);
    for (size_t i = 0; i < op_.declared_count(); ++i) {
      const TensorType& type = op_.declared(i);
      if (!type.is_static() && static_cast<const preheat_custom_operator*>(kernel.context)->shape == nullptr) {
        b_.Fail(BadArgument("its result is dynamic, so the custom operator needs a shape function"));
      }
      operands_.push_back(Broadcast(b_, b_.Integer(0, type.dtype), Dims(type.sizes, type.sizes + type.rank)));
    }
    const Values results = b_.AddAll(kernel, operands_, attributes_);
    for (size_t i = 0; i < op_.declared_count(); ++i) op_.Return(results[i]);
  }

 private:
  void Append(preheat_kind kind, Value* operand, const Dim& number = 0) {
    if (operands_.size() < kMaxInputs) {
      attributes_.kinds[attributes_.argument_count] = kind;
      attributes_.Set(attributes_.numbers[attributes_.argument_count++], number);
    }
    operands_.push_back(operand);
  }

  void AddNumber(Value* scalar) {
    if (!IsFloat(scalar->type.dtype)) {
      return Append(scalar->type.dtype == DType::kBool ? PREHEAT_BOOLEAN : PREHEAT_INTEGER, nullptr,
                    Dim::Of(Cast(b_, scalar, DType::kI64)));
    }
    if (!scalar->estimate || !scalar->estimate->exact) {
      b_.Fail(Unsupported("a custom operator's float argument must be known when preparing"));
      return;
    }
    int64_t bits = 0;
    std::memcpy(&bits, &scalar->estimate->real, sizeof(bits));
    Append(PREHEAT_REAL, nullptr, bits);
  }

  void AddList(const std::vector<Argument>& items) {
    const auto is_number = [](const Argument& item) { return item.kind == Argument::Kind::kNumber; };
    if (items.empty()) return Append(PREHEAT_TENSOR, Broadcast(b_, b_.Integer(0), {0}));
    if (!std::all_of(items.begin(), items.end(), is_number)) {
      for (const Argument& item : items) Add(item);
      return;
    }
    Values parts;
    for (const Argument& item : items) parts.push_back(Unsqueeze(b_, item.value, 0));
    Append(PREHEAT_TENSOR, Concat(b_, parts, 0));
  }

  void Add(const Argument& argument) {
    switch (argument.kind) {
      case Argument::Kind::kNone:
        return Append(PREHEAT_NONE, nullptr);
      case Argument::Kind::kTensor:
        return Append(PREHEAT_TENSOR, argument.value);
      case Argument::Kind::kNumber:
        return AddNumber(argument.value);
      case Argument::Kind::kList:
        return AddList(argument.items);
      case Argument::Kind::kString:
        const int64_t length[] = {static_cast<int64_t>(argument.text.size())};
        return Append(PREHEAT_STRING, b_.graph().AddLiteral(TensorType::Of(DType::kU8, length), argument.text.data()));
    }
  }

  OpCall& op_;
  Builder& b_;
  Values operands_;
  Dynamic<CustomAttributes> attributes_;
};

}  // namespace

std::vector<Operator> CustomLowerings(const CustomOperators& custom) {
  std::vector<Operator> operators;
  for (const Kernel* kernel : custom.kernels()) {
    operators.push_back({kernel->name + std::strlen(kCustomPrefix), [](OpCall& call) { CustomLowering(call).Lower(); },
                         Operator::Form::kOut, kernel});
  }
  return operators;
}

}  // namespace preheat
