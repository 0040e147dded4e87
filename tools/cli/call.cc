#include "tools/cli/call.h"

#include <cstring>
#include <filesystem>
#include <random>
#include <stdexcept>

#include "kernels/half.h"
#include "tools/cli/json.h"
#include "tools/cli/npy.h"
#include "tools/cli/text.h"

namespace preheat::cli {
namespace {

template <typename Draw>
void Fill(Value& tensor, Draw draw) {
  for (size_t offset = 0; offset < tensor.bytes.size(); offset += sizeof(draw())) {
    const auto part = draw();
    std::memcpy(&tensor.bytes[offset], &part, sizeof(part));
  }
}

Value MakeUpTensor(const preheat_value& type, std::mt19937_64& random) {
  Value tensor = Value::Zeros(type.dtype, {type.sizes, type.sizes + type.rank});
  // The standard's distributions differ between libraries; its engines do not.
  const auto uniform = [&] { return static_cast<float>(random() >> 40) * 0x1p-23F - 1; };
  switch (PartDType(type.dtype)) {
    // clang-format off
    case PREHEAT_F16: Fill(tensor, [&] { return Float16::From(uniform()); }); break;
    case PREHEAT_BF16: Fill(tensor, [&] { return BFloat16::From(uniform()); }); break;
    case PREHEAT_F32: Fill(tensor, uniform); break;
    case PREHEAT_F64: Fill(tensor, [&] { return double{uniform()}; }); break;
    case PREHEAT_BOOL: Fill(tensor, [] { return true; }); break;
    case PREHEAT_U8:
    case PREHEAT_I8: Fill(tensor, [&] { return static_cast<uint8_t>(1 + random() % 127); }); break;
    default: break;
      // clang-format on
  }
  return tensor;
}

}  // namespace

std::vector<Value> ReadInputs(const Call& call) {
  std::vector<Value> inputs;
  for (const std::string& text : call.inputs) {
    std::optional<Value> literal = ParseLiteral(text);
    inputs.push_back(literal ? std::move(*literal) : ReadNpyFile(text));
  }
  return inputs;
}

std::vector<Value> MakeUpInputs(const preheat_method& method, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Value> inputs;
  for (size_t i = 0; i < method.input_count; ++i) {
    const preheat_value& type = method.inputs[i];
    inputs.push_back(type.kind == PREHEAT_TENSOR ? MakeUpTensor(type, random) : Value::CopyOf(type));
  }
  return inputs;
}

std::vector<preheat_value> InputViews(const std::vector<Value>& inputs, const preheat_method& method) {
  std::vector<preheat_value> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool wants_real = i < method.input_count && method.inputs[i].kind == PREHEAT_REAL;
    views.push_back(wants_real && inputs[i].kind == PREHEAT_INTEGER
                        ? Input::Real(static_cast<double>(inputs[i].integer)).get()
                        : inputs[i].View());
  }
  return views;
}

void RunOn(Execution& execution, const preheat_method& method, const std::vector<preheat_value>& inputs, bool made_up) {
  try {
    execution.Run(inputs, method.name);
  } catch (const Error& error) {
    if (!made_up || error.status() != PREHEAT_INVALID_ARGUMENT) throw;
    throw Error(error.status(), Printf("%s\nThe inputs were made up. Give real ones with -i.", error.what()));
  }
}

std::vector<Value> CopyOutputs(const Execution& execution, const preheat_method& method) {
  std::vector<Value> outputs;
  for (size_t i = 0; i < method.output_count; ++i) {
    const preheat_value view = execution.Output(i);
    if (view.kind != PREHEAT_TENSOR) {
      outputs.push_back(Value::CopyOf(view));
      continue;
    }
    Value& tensor = outputs.emplace_back(Value::Zeros(view.dtype, {view.sizes, view.sizes + view.rank}));
    Check(preheat_copy_output(execution.get(), i, tensor.bytes.data(), tensor.bytes.size()));
  }
  return outputs;
}

void WriteOutputs(const std::vector<Value>& outputs, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw std::runtime_error("cannot create the folder " + Quoted(folder) + ": " + error.message());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].kind != PREHEAT_NONE) WriteNpyFile(outputs[i], folder + "/" + std::to_string(i) + ".npy");
  }
}

}  // namespace preheat::cli
