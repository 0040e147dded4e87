#include "cli/call.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <random>
#include <stdexcept>

#include "cli/internals.h"
#include "cli/json.h"
#include "cli/npy.h"
#include "cli/open.h"
#include "cli/text.h"
#include "kernels/common/half.h"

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
  // This avoids std::uniform_real_distribution, whose output differs between standard libraries.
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

// Makes up a tensor for text such as "f32[1,8]". Returns nullopt unless the text is a dtype's name followed by
// brackets.
std::optional<Value> MakeUpFromType(std::string_view text, std::mt19937_64& random) {
  constexpr int64_t kMaxElements = int64_t{1} << 31;
  const size_t bracket = text.find('[');
  if (bracket == std::string_view::npos || text.back() != ']') return std::nullopt;
  int dtype = PREHEAT_C128;
  while (dtype != PREHEAT_NO_DTYPE && text.substr(0, bracket) != preheat_dtype_name(static_cast<preheat_dtype>(dtype)))
    --dtype;
  if (dtype == PREHEAT_NO_DTYPE) return std::nullopt;

  std::vector<int64_t> sizes;
  int64_t elements = 1;
  for (const char* next = &text[bracket + 1]; next < &text.back();) {
    while (*next == ' ') ++next;
    int64_t size = 0;
    const auto [end, error] = std::from_chars(next, &text.back(), size);
    if (error != std::errc() || (*end != ',' && end != &text.back()) || size < 0 || size > kMaxElements / elements) {
      throw std::runtime_error(Quoted(text) + " is no type, such as f32[1,3,224,224], of at most 2^31 elements");
    }
    sizes.push_back(size);
    elements *= std::max<int64_t>(size, 1);
    next = end + 1;
  }
  return MakeUpTensor(
      preheat_tensor(static_cast<preheat_dtype>(dtype), static_cast<int32_t>(sizes.size()), sizes.data(), nullptr),
      random);
}

// Returns the first bundled inputs of a .ptl's method, if it has any. PyTorch Mobile stores them as a method that
// returns a list of tuples.
std::optional<std::vector<Value>> FirstBundledInputs(ModelArguments arguments, const preheat_method& method) {
  arguments.cache_dir.clear();
  const Model model = Open(arguments);
  const std::string getter = std::string("get_all_bundled_inputs_for_") + method.name;
  const preheat_method* found = nullptr;
  if (preheat_find_method(model.get(), getter.c_str(), &found) != PREHEAT_OK) return std::nullopt;
  Execution execution(model);
  execution.Run({}, found->name);
  std::vector<Value> inputs = CopyOutputs(execution);
  size_t count = 0;
  while (count < inputs.size() && std::strncmp(execution.OutputName(count), "0.", 2) == 0) ++count;
  inputs.resize(count);
  return inputs;
}

// Returns the number of the output that a file of this name holds, or nullopt if WriteOutputs gives no such name.
std::optional<size_t> OutputNumber(const std::string& name) {
  size_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return name == std::to_string(number) + ".npy" ? std::optional(number) : std::nullopt;
}

// Splits NAME=VALUE. Text that starts with no name, or that is a file's path as a whole, gets an empty name.
std::pair<std::string, std::string> SplitName(const std::string& text) {
  const auto is_in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c > 127; };
  const auto end = std::find_if_not(text.begin(), text.end(), is_in_name);
  std::error_code absent;
  if (end == text.begin() || end == text.end() || *end != '=' || std::filesystem::exists(text, absent))
    return {"", text};
  return {{text.begin(), end}, {end + 1, text.end()}};
}

bool IsInput(const std::filesystem::path& file, const Arguments& arguments) {
  std::error_code absent;
  for (const Call& call : arguments.calls) {
    for (const std::string& input : call.inputs) {
      if (std::filesystem::equivalent(file, SplitName(input).second, absent)) return true;
    }
  }
  return false;
}

void RemoveStaleOutputs(const std::vector<Value>& outputs, const std::string& folder, const Arguments& arguments) {
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    const std::optional<size_t> number = OutputNumber(entry.path().filename().string());
    if (!number || (*number < outputs.size() && outputs[*number].kind != PREHEAT_NONE)) continue;
    if (!entry.is_regular_file() || IsInput(entry.path(), arguments)) continue;
    std::error_code error;
    std::filesystem::remove(entry.path(), error);
    if (error)
      throw std::runtime_error("cannot remove the old " + Quoted(entry.path().string()) + ": " + error.message());
  }
}

// Gives an input the spare capacity with which the library reads it in place.
void Pad(Value& input) { input.bytes.reserve(input.bytes.size() + PREHEAT_PADDING); }

}  // namespace

std::vector<Value> ReadInputs(const Call& call, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Value> inputs;
  for (const std::string& argument : call.inputs) {
    const auto [name, text] = SplitName(argument);
    std::optional<Value> literal = ParseLiteral(text);
    if (!literal) literal = MakeUpFromType(text, random);
    inputs.push_back(literal ? std::move(*literal) : ReadNpyFile(text));
    inputs.back().name = name;
    Pad(inputs.back());
  }
  return inputs;
}

std::vector<Value> MakeUpInputs(const preheat_method& method, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Value> inputs;
  for (size_t i = 0; i < method.input_count; ++i) {
    const preheat_value& type = method.inputs[i];
    inputs.push_back(type.kind == PREHEAT_TENSOR ? MakeUpTensor(type, random) : Value::CopyOf(type));
    Pad(inputs.back());
  }
  return inputs;
}

std::optional<std::vector<Value>> DefaultInputs(const ModelArguments& arguments, const preheat_method& method,
                                                uint64_t seed) {
  if (method.needs_shapes == 0 || method.input_count == 0) return MakeUpInputs(method, seed);
  return FirstBundledInputs(arguments, method);
}

std::vector<Value> RequireDefaultInputs(const ModelArguments& arguments, const preheat_method& method, uint64_t seed) {
  if (auto inputs = DefaultInputs(arguments, method, seed)) return std::move(*inputs);
  throw std::runtime_error("method " + Quoted(method.name) +
                           ": the file has no shapes and no bundled inputs. Give inputs with -i, or their types, as in "
                           "-i 'f32[1,3,224,224]'");
}

std::vector<preheat_value> InputViews(const std::vector<Value>& inputs, const preheat_method& method) {
  std::vector<preheat_named_value> given;
  for (const Value& input : inputs) {
    given.push_back({input.name.empty() ? nullptr : input.name.c_str(), input.View()});
    if (input.kind == PREHEAT_TENSOR) given.back().value.bytes = input.bytes.capacity();
  }
  std::vector<preheat_value> views = InMethodOrder(method, given);
  for (size_t i = 0; method.needs_shapes == 0 && i < std::min(views.size(), method.input_count); ++i) {
    if (method.inputs[i].kind == PREHEAT_REAL && views[i].kind == PREHEAT_INTEGER)
      views[i] = Input::Real(static_cast<double>(views[i].integer)).get();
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

std::vector<Value> CopyOutputs(const Execution& execution) {
  std::vector<Value> outputs;
  for (size_t i = 0; i < execution.OutputCount(); ++i) {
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

void WriteOutputs(const std::vector<Value>& outputs, const std::string& folder, const Arguments& arguments) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw std::runtime_error("cannot create the folder " + Quoted(folder) + ": " + error.message());
  RemoveStaleOutputs(outputs, folder, arguments);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].kind != PREHEAT_NONE) WriteNpyFile(outputs[i], folder + "/" + std::to_string(i) + ".npy");
  }
}

}  // namespace preheat::cli
