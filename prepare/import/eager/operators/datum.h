// The arguments and results of tensor operators.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "prepare/graph/graph.h"

namespace preheat::eager {

// PyTorch's numbers for its quantized dtypes.
enum class QuantizedType : uint8_t { kQInt8 = 12, kQUInt8 = 13, kQInt32 = 14, kQUInt4x2 = 16 };

// How the integers of a quantized tensor stand for reals: (integer - zero_point) * scale.
//
// A stored quint8 tensor is u8, as in the file. A computed one is i8, with both its integers and its zero point 128
// less than PyTorch's, which is the form that the integer kernels take.
struct Quantization {
  QuantizedType type = QuantizedType::kQUInt8;
  // The scale is of any float type. It has rank 0, or rank 1 with one item for each position of `axis`.
  Value* scale = nullptr;
  // The zero point has the scale's shape. It is an integer, except for per_channel_affine_float_qparams.
  Value* zero_point = nullptr;
  int64_t axis = 0;
};

// A nested tensor is an object of this name. It holds a padded tensor [batch, token, feature] and a bool mask
// [batch, token] of the tokens that are not padding.
inline constexpr std::string_view kNestedTensor = "nested_tensor";

struct Datum {
  enum class Kind : uint8_t { kNone, kTensor, kNumber, kString, kList, kObject };

  static Datum Tensor(Value* tensor, std::optional<Quantization> quantization = std::nullopt) {
    return {Kind::kTensor, tensor, quantization, {}, {}};
  }
  // Wraps a Python number: a value of rank 0 and dtype i64, f64 or bool, which is a constant or is computed at run
  // time. Dtypes, layouts and memory formats are integers.
  static Datum Number(Value* scalar) { return {Kind::kNumber, scalar, {}, {}, {}}; }
  // Wraps a string, or the name of a device.
  static Datum String(std::string text) { return {Kind::kString, nullptr, {}, std::move(text), {}}; }
  // Wraps a list or a tuple.
  static Datum List(std::vector<Datum> items) { return {Kind::kList, nullptr, {}, {}, std::move(items)}; }
  // Wraps packed parameters or a prepacked operator's context. `name` is what follows "__torch__.torch.classes.", and
  // `state` has the items of the pickled tuple, in which weights are plain tensors.
  static Datum Object(std::string name, std::vector<Datum> state) {
    return {Kind::kObject, nullptr, {}, std::move(name), std::move(state)};
  }

  Kind kind = Kind::kNone;
  Value* value = nullptr;
  std::optional<Quantization> quantization;
  std::string text;
  std::vector<Datum> items;
};

using Data = std::vector<Datum>;

}  // namespace preheat::eager
