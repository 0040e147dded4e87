#include "kernels/portable/require.h"

#include "kernels/common/elements.h"
#include "kernels/common/shape_rules.h"

namespace preheat {
namespace {

Status InferRequire(const Call& call, Results& results) {
  const Tensor& condition = call.input(1);
  const Tensor& message = call.input(2);
  if (condition.dtype != DType::kBool || condition.rank != 0) return Invalid("the condition must be a bool scalar");
  if (message.dtype != DType::kU8 || message.rank != 1 || message.sizes[0] == 0) {
    return Invalid("the message must be a row of bytes");
  }
  return InferSame(call, results);
}

int MessageAxis(const Call&, size_t operand) { return operand == 2 ? 0 : kAnyAxis; }

Status RunRequire(const Call& call) {
  if (*call.input(1).as<uint8_t>() == 0) {
    const char* message = call.input(2).as<char>();
    return Invalid(message[call.input(2).sizes[0] - 1] == '\0' ? message : "the model raises an error");
  }
  CopyElements(call.input(0), call.output());
  return Ok();
}

}  // namespace

constexpr Kernel kRequire = Kernel("require")
                                .Inputs(3)
                                .Infer(InferRequire)
                                .Run(RunRequire)
                                .CanFail()
                                .NeedsUnitAxis(MessageAxis)
                                .UpdatesPartly(WritesNothing);

}  // namespace preheat
