#include "tasks/generation/calling_convention.h"

#include <algorithm>
#include <optional>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

const preheat_method* FindByName(const preheat_model* model, std::initializer_list<const char*> names) {
  for (const std::string_view name : names) {
    for (size_t i = 0; const preheat_method* method = preheat_method_at(model, i); ++i) {
      if (method->name == name) return method;
    }
  }
  return nullptr;
}

// Gives the only method that takes inputs, or else lists the methods in a refusal.
const preheat_method& OnlyMethod(const preheat_model* model, std::string_view wanted) {
  std::vector<const preheat_method*> callable;
  std::string names;
  for (size_t i = 0; const preheat_method* method = preheat_method_at(model, i); ++i) {
    if (method->input_count == 0) continue;
    callable.push_back(method);
    names += Concatenate(names.empty() ? ", only " : ", ", Excerpt(method->name));
  }
  if (callable.size() != 1) RefuseUnsupported("the model has no method ", wanted, names);
  return *callable[0];
}

bool IsIntegers(const preheat_value& type) {
  return type.kind == PREHEAT_TENSOR && (type.dtype == PREHEAT_I64 || type.dtype == PREHEAT_I32);
}

bool IsFloats(const preheat_value& type) {
  return type.kind == PREHEAT_TENSOR &&
         (type.dtype == PREHEAT_F32 || type.dtype == PREHEAT_F16 || type.dtype == PREHEAT_BF16);
}

bool IsNamed(const preheat_method& method, size_t input, std::string_view part) {
  return FindText(method.input_names[input], part) != std::string_view::npos;
}

bool CanVary(const preheat_method& method, size_t input, int axis) {
  const preheat_axis* axes = method.input_axes[input];
  if (axes != nullptr) return axes[axis].max > axes[axis].min;
  return method.inputs[input].dynamic != 0 && method.inputs[input].sizes[axis] > 1;
}

std::string DescribeInput(const preheat_method& method, size_t input) {
  const preheat_value& type = method.inputs[input];
  std::string text = Concatenate("input ", input, " of method ", Excerpt(method.name));
  if (method.input_names[input][0] != '\0') text += ", " + Excerpt(method.input_names[input]);
  if (type.kind != PREHEAT_TENSOR) return text;
  text += Concatenate(", ", preheat_dtype_name(type.dtype), "[");
  for (int axis = 0; axis < type.rank; ++axis) text += Concatenate(axis > 0 ? "," : "", type.sizes[axis]);
  return text + "],";
}

// Fills in all but the roles.
Convention Begin(const preheat_method& method) {
  if (method.needs_shapes != 0) RefuseUnsupported("a generator needs a file with shapes, such as a .pte or a .pt2");
  Convention convention;
  convention.method = &method;
  const preheat_value* end = method.outputs + method.output_count;
  const auto is_rows = [](const preheat_value& type) { return IsFloats(type) && type.rank >= 1 && type.rank <= 3; };
  convention.output = std::find_if(method.outputs, end, is_rows) - method.outputs;
  return convention;
}

// Gives a role that encoders and decoders share, if the input has one.
std::optional<Role> SharedRole(Convention& convention, size_t input) {
  const preheat_method& method = *convention.method;
  const preheat_value& type = method.inputs[input];
  if (type.kind != PREHEAT_TENSOR) return type.dynamic == 0 ? std::optional(Role::kFixed) : std::nullopt;
  if (type.rank != 2) return std::nullopt;
  if (type.dtype == PREHEAT_BOOL || IsNamed(method, input, "mask")) return Role::kMask;
  if (!IsIntegers(type) || IsNamed(method, input, "pos") || convention.Takes(Role::kTokens)) return std::nullopt;
  const preheat_axis* axes = method.input_axes[input];
  if (type.sizes[0] != 1 && !CanVary(method, input, 0))
    RefuseUnsupported(DescribeInput(method, input), " takes a batch: export it for one text");
  convention.max_tokens =
      static_cast<size_t>(std::min<int64_t>(axes != nullptr ? axes[1].max : type.sizes[1], INT32_MAX));
  return Role::kTokens;
}

std::optional<Role> DecoderRole(const Convention& convention, size_t input, bool has_encoder, bool has_state) {
  const preheat_method& method = *convention.method;
  const preheat_value& type = method.inputs[input];
  if (IsFloats(type) && type.rank == 3 && has_encoder && !convention.Takes(Role::kEncoded)) return Role::kEncoded;
  if (type.kind != PREHEAT_INTEGER && (!IsIntegers(type) || type.rank > 2)) return std::nullopt;
  // A second [1, n] without a name is a mask, unless it is all that can tell a cache where to write.
  if (type.rank == 2 && !IsNamed(method, input, "pos") && (!has_state || method.input_count > 2)) return Role::kMask;
  if (convention.Takes(Role::kFirstPosition) || (convention.Takes(Role::kPositions) && !IsNamed(method, input, "pos")))
    return std::nullopt;
  return type.rank > 0 && CanVary(method, input, type.rank - 1) ? Role::kPositions : Role::kFirstPosition;
}

void CheckDecoder(const Convention& convention, bool has_encoder, bool has_state) {
  const preheat_method& method = *convention.method;
  const std::string name = "method " + Excerpt(method.name);
  if (!convention.Takes(Role::kTokens)) RefuseUnsupported(name, " takes no tokens, which are integers of shape [1, n]");
  if (convention.output == method.output_count) RefuseUnsupported(name, " gives no logits");
  if (has_encoder && !has_state && !convention.Takes(Role::kEncoded))
    RefuseUnsupported(name, " neither takes the encoder's output nor shares state with the encoder");
  const size_t tokens = &convention.TypeOf(Role::kTokens) - method.inputs;
  const preheat_axis* axes = method.input_axes[tokens];
  const bool takes_one = CanVary(method, tokens, 1) ? axes == nullptr || axes[1].min <= 1 : convention.max_tokens == 1;
  if (has_state ? !takes_one : !CanVary(method, tokens, 1)) {
    RefuseUnsupported(DescribeInput(method, tokens), has_state ? " cannot take a single token" : " has a fixed length",
                      ": export it with a dynamic length");
  }
}

}  // namespace

bool Convention::Takes(Role role) const { return std::find(roles.begin(), roles.end(), role) != roles.end(); }

const preheat_value& Convention::TypeOf(Role role) const {
  return method->inputs[std::find(roles.begin(), roles.end(), role) - roles.begin()];
}

const preheat_method* FindEncoder(const preheat_model* model, bool is_required) {
  const preheat_method* named = FindByName(model, {"encoder", "encode"});
  return named != nullptr || !is_required ? named : &OnlyMethod(model, "'encoder' or 'encode'");
}

const preheat_method& FindDecoder(const preheat_model* model) {
  const preheat_method* named = FindByName(model, {"text_decoder", "decoder", "decode", "forward"});
  return named != nullptr ? *named : OnlyMethod(model, "'forward', 'decode', 'decoder' or 'text_decoder'");
}

Convention ConventionOfEncoder(const preheat_method& method) {
  Convention convention = Begin(method);
  for (size_t input = 0; input < method.input_count; ++input) {
    const preheat_value& type = method.inputs[input];
    std::optional<Role> role = SharedRole(convention, input);
    if (!role && input == 0 && IsFloats(type)) role = Role::kFeatures;
    if (!role && IsIntegers(type) && type.rank == 2) role = Role::kMask;
    if (!role || (role == Role::kMask && convention.Takes(Role::kFeatures)))
      RefuseUnsupported(DescribeInput(method, input), " is not an encoder's tokens, their mask, or its features");
    convention.roles.push_back(*role);
  }
  if (convention.Takes(Role::kTokens) == convention.Takes(Role::kFeatures))
    RefuseUnsupported("method ", Excerpt(method.name), " must take either tokens or features");
  return convention;
}

Convention ConventionOfDecoder(const preheat_method& method, bool has_encoder, bool has_state) {
  Convention convention = Begin(method);
  for (size_t input = 0; input < method.input_count; ++input) {
    std::optional<Role> role = SharedRole(convention, input);
    if (!role) role = DecoderRole(convention, input, has_encoder, has_state);
    if (role == Role::kMask && has_encoder && !StartsWith(method.input_names[input], "decoder"))
      role = Role::kEncoderMask;
    if (!role && !has_encoder && convention.Takes(Role::kTokens) && method.inputs[input].rank == 3) {
      RefuseUnsupported(DescribeInput(method, input), " looks like an encoder's output, but the model has no method ",
                        "'encoder' or 'encode': give the encoder's file too");
    }
    if (!role || (role == Role::kMask && has_state)) {
      RefuseUnsupported(DescribeInput(method, input), " is not what a language model takes: tokens, their positions, ",
                        "or an encoder's output. Any KV cache must be a mutable buffer, with its own mask");
    }
    convention.roles.push_back(*role);
  }
  CheckDecoder(convention, has_encoder, has_state);
  return convention;
}

std::vector<int64_t> ReadConstants(const preheat_model* model, preheat_execution* execution,
                                   std::initializer_list<const char*> names) {
  const preheat_method* method = FindByName(model, names);
  if (method == nullptr || method->input_count > 0) return {};
  CheckCore(preheat_run(execution, method->name, nullptr, 0));
  std::vector<int64_t> numbers;
  for (size_t i = 0; i < preheat_output_count(execution); ++i) {
    preheat_value output = {};
    CheckCore(preheat_output(execution, i, &output));
    if (output.kind == PREHEAT_INTEGER) numbers.push_back(output.integer);
  }
  return numbers;
}

}  // namespace preheat::tasks
