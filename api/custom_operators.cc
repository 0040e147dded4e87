// A custom call's operands are its tensor arguments, and then one stand-in for each result. A stand-in is a
// broadcast constant with the result's declared dtype and sizes, which is how those reach the shape rule.

#include "api/custom_operators.h"

#include <algorithm>

#include "api/signature.h"
#include "kernels/elements.h"

namespace preheat {
namespace {

struct CustomAttributes {
  int64_t argument_count;
  int64_t kinds[kMaxInputs];    // Each a preheat_kind.
  int64_t numbers[kMaxInputs];  // Here and not among the operands, so that the shape rule sees them while preparing.
};

const preheat_custom_operator& FunctionsOf(const Call& call) {
  return *static_cast<const preheat_custom_operator*>(call.kernel->context);
}

// The app's functions see row-major tensors. Others are copied through scratch, which has room for each.
class Staging {
 public:
  explicit Staging(std::byte* scratch) : next_(scratch) {}

  const Tensor& RowMajor(const Tensor& tensor) {
    LocalTensor& staged = tensors_[count_++] = LocalTensor(TensorType::Of(tensor), tensor.data);
    if (next_ == nullptr) {
      staged.data = nullptr;
    } else if (!tensor.IsRowMajor()) {
      staged.data = std::exchange(next_, next_ + BytesFor(tensor));
    }
    return staged;
  }
  static int64_t BytesFor(const Tensor& tensor) { return RoundUp(TensorType::Of(tensor).ByteSize(), kAlignment); }

 private:
  std::byte* next_;
  LocalTensor tensors_[kMaxInputs + kMaxOutputs];
  size_t count_ = 0;
};

size_t ReadArguments(const Call& call, Staging& staging, preheat_value* arguments) {
  const auto attributes = call.attributes<CustomAttributes>();
  for (int64_t i = 0; i < attributes.argument_count; ++i) {
    const Tensor& input = call.input(i);
    preheat_value& argument = arguments[i] = {};
    if (attributes.kinds[i] == PREHEAT_TENSOR || attributes.kinds[i] == PREHEAT_STRING) {
      const Tensor& staged = staging.RowMajor(input);
      if (staged.data != nullptr) CopyElements(input, staged);
      argument = ToValue(staged);
    }
    argument.kind = static_cast<preheat_kind>(attributes.kinds[i]);
    if (argument.kind == PREHEAT_INTEGER || argument.kind == PREHEAT_BOOLEAN) argument.integer = attributes.numbers[i];
    if (argument.kind == PREHEAT_REAL) std::memcpy(&argument.real, &attributes.numbers[i], sizeof(double));
  }
  return attributes.argument_count;
}

Status Outcome(const char* message) { return message == nullptr ? Ok() : Invalid(message); }

Status InferCustom(const Call& call, Results& results) {
  const auto attributes = call.attributes<CustomAttributes>();
  const auto operand_count = static_cast<int64_t>(call.inputs.size());
  bool sound = attributes.argument_count >= 0 && attributes.argument_count < operand_count &&
               operand_count - attributes.argument_count <= int64_t{kMaxOutputs};
  for (int64_t i = 0; sound && i < operand_count; ++i) {
    const int64_t kind = i < attributes.argument_count ? attributes.kinds[i] : int64_t{PREHEAT_TENSOR};
    sound = kind >= PREHEAT_NONE && kind <= PREHEAT_STRING &&
            call.input(i).present() == (kind == PREHEAT_TENSOR || kind == PREHEAT_STRING);
  }
  if (!sound) return Invalid("its arguments or results are not as it was prepared");

  const preheat_custom_operator& functions = FunctionsOf(call);
  Staging without_data(nullptr);
  preheat_value arguments[kMaxInputs];
  const size_t count = ReadArguments(call, without_data, arguments);
  for (size_t i = count; i < call.inputs.size(); ++i) {
    TensorType& type = results.Add(call.input(i).dtype, call.input(i).shape());
    if (functions.shape == nullptr) continue;
    PREHEAT_TRY(Outcome(functions.shape(functions.user, arguments, count, i - count, type.rank, type.sizes)));
  }
  return Ok();
}

Scratch CustomScratch(const Call& call) {
  int64_t bytes = kAlignment;
  for (int64_t i = 0; i < call.attributes<CustomAttributes>().argument_count; ++i) {
    bytes = SaturatingAdd(bytes, Staging::BytesFor(call.input(i)));
  }
  for (const Tensor& output : call.outputs) bytes = SaturatingAdd(bytes, Staging::BytesFor(output));
  return {bytes, 0};
}

Status RunCustom(const Call& call) {
  Staging staging(call.shared_scratch);
  preheat_value arguments[kMaxInputs];
  const size_t count = ReadArguments(call, staging, arguments);
  const Tensor* staged[kMaxOutputs];
  preheat_value results[kMaxOutputs];
  for (size_t i = 0; i < call.outputs.size(); ++i)
    results[i] = ToValue(*(staged[i] = &staging.RowMajor(call.output(i))));
  const preheat_custom_operator& functions = FunctionsOf(call);
  PREHEAT_TRY(Outcome(functions.run(functions.user, arguments, count, results, call.outputs.size())));
  for (size_t i = 0; i < call.outputs.size(); ++i) CopyElements(*staged[i], call.output(i));
  return Ok();
}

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
  Bound<CustomAttributes> attributes_;
};

// Random, since nothing says that the app's function gives the same result twice.
constexpr Kernel kCustom = Kernel("custom")
                               .Attributes<CustomAttributes>("arguments kinds:[20] numbers:[20]")
                               .Inputs(0, kMaxInputs)
                               .Infer(InferCustom)
                               .NeedsScratch(CustomScratch)
                               .Run(RunCustom)
                               .Random();

}  // namespace

CustomOperators::CustomOperators(const std::vector<Options::CustomOperator>& given) {
  for (const Options::CustomOperator& op : given) {
    Kernel& kernel = kernels_.emplace_back(kCustom);
    kernel.name = kernel_names_.emplace_back("custom:" + op.name).c_str();
    kernel.context = &op.functions;
    kernel_list_.push_back(&kernel);
    operators_.push_back(
        {op.name.c_str(), [](OpCall& call) { CustomLowering(call).Lower(); }, Operator::Form::kOut, &kernel});
  }
}

}  // namespace preheat
