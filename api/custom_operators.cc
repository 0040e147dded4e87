// A custom call's operands are its tensor arguments, and then one placeholder for each result. A placeholder is a
// broadcast constant with the result's declared dtype and sizes, which is how those reach the shape rule.

#include "api/custom_operators.h"

#include <algorithm>

#include "api/signature.h"
#include "kernels/common/elements.h"

namespace preheat {
namespace {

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

// The kernel counts as random, since nothing says that the app's function gives the same result twice.
constexpr Kernel kCustom = Kernel("custom")
                               .Attributes<CustomAttributes>("arguments kinds:[20] numbers:[20]")
                               .Inputs(0, kMaxInputs)
                               .Infer(InferCustom)
                               .NeedsScratch(CustomScratch)
                               .Run(RunCustom)
                               .CanFail()
                               .Random();

}  // namespace

CustomOperators::CustomOperators(const std::vector<Options::CustomOperator>& given) {
  for (const Options::CustomOperator& op : given) {
    Kernel& kernel = kernels_.emplace_back(kCustom);
    kernel.name = kernel_names_.emplace_back(kCustomPrefix + op.name).c_str();
    kernel.context = &op.functions;
    kernel_list_.push_back(&kernel);
  }
}

}  // namespace preheat
