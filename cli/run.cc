#include <algorithm>
#include <cmath>
#include <cstdio>

#include "cli/call.h"
#include "cli/commands.h"
#include "cli/open.h"
#include "cli/text.h"

namespace preheat::cli {
namespace {

constexpr size_t kElementsShown = 10;

std::string FirstElements(const Value& tensor) {
  const size_t count = ElementCount(tensor.View());
  std::string text;
  for (size_t i = 0; i < std::min(count, kElementsShown); ++i) {
    if (i > 0) text += ", ";
    text += PartDType(tensor.dtype) == tensor.dtype
                ? PartText(tensor, i)
                : Printf("%.6g%+.6gj", PartAt(tensor, 2 * i), PartAt(tensor, 2 * i + 1));
  }
  return "[" + text + (count > kElementsShown ? ", ...]" : "]");
}

// Summarizes a float tensor: the argmax of a vector of scores, or the range of a larger tensor.
std::string Extremes(const Value& tensor) {
  const size_t count = PartCount(tensor);
  if (tensor.dtype < PREHEAT_F16 || tensor.dtype > PREHEAT_F64 || count < 2) return "";
  size_t argmin = 0, argmax = 0, nans = 0;
  for (size_t i = 0; i < count; ++i) {
    const double element = PartAt(tensor, i);
    if (std::isnan(element)) ++nans;
    if (element < PartAt(tensor, argmin)) argmin = i;
    if (element > PartAt(tensor, argmax)) argmax = i;
  }
  if (nans > 0) return Printf("\n  %zu of %zu are NaN", nans, count);
  if (static_cast<size_t>(tensor.sizes.back()) == count) {
    return Printf("\n  argmax %zu (%s)", argmax, PartText(tensor, argmax).c_str());
  }
  return count > kElementsShown ? "\n  min " + PartText(tensor, argmin) + ", max " + PartText(tensor, argmax) : "";
}

std::string Summary(const Value& output) {
  std::string type = TypeText(output.View());
  if (output.kind == PREHEAT_NONE) return type;
  return type + " = " +
         (output.kind == PREHEAT_TENSOR ? FirstElements(output) + Extremes(output) : ScalarText(output.View()));
}

}  // namespace

void Run(const Arguments& arguments) {
  const Model model = Open(arguments.model);
  Execution execution(model);
  execution.SetSeed(arguments.seed);
  for (size_t n = 0; n < arguments.calls.size(); ++n) {
    const Call& call = arguments.calls[n];
    const preheat_method& method = model.FindMethod(NameOrNull(call.method));
    const std::vector<Value> inputs =
        // Inputs are read only now, because they may be an earlier call's outputs.
        ReadInputs(call, arguments.seed);
    execution.Run(InputViews(inputs, method), method.name);
    const std::vector<Value> outputs = CopyOutputs(execution);
    if (call.output_dir) {
      WriteOutputs(outputs, *call.output_dir, arguments);
      continue;
    }
    if (arguments.calls.size() > 1) std::printf("call %zu, method %s\n", n, Quoted(method.name).c_str());
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::printf("output %zu%s: %s\n", i, NameSuffix(execution.OutputName(i)).c_str(), Summary(outputs[i]).c_str());
    }
  }
}

}  // namespace preheat::cli
