// What a caller sees of a model: its methods' inputs and outputs, its named weights and its extra files.
#pragma once

#include <string>
#include <vector>

#include "runtime/tensor.h"

namespace preheat {

// The numbers are stored in Plans and shown by the C API.
enum class PortKind : uint8_t { kNone = 0, kTensor = 1, kInt = 2, kDouble = 3, kBool = 4, kString = 5 };

// A method's input or output, as the caller sees it.
struct Port {
  PortKind kind = PortKind::kNone;
  // The graph has no value for a literal. An input must equal it, and an output is it. None and strings always are.
  bool literal = true;
  TensorType type;  // Unless literal. With the file's dim order; i64, f64 or bool of rank 0 for a number.
  int64_t integer = 0;
  double real = 0;
  bool only_real = false;  // An integer in the place of this input would make another graph.
  std::string text;
  std::string name;  // An argument's name, or an output's place in what is returned, such as "1.boxes". May be empty.
};

// A parameter or buffer that the file names, and that the caller may therefore replace.
struct NamedWeight {
  std::vector<std::string> names;  // Several if it is tied.
  TensorType type;                 // As the file has it.
};

// What the author put beside the model, such as labels.
struct ExtraFile {
  std::string name;
  Bytes bytes;
};

}  // namespace preheat
