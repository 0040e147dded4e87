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
  // A literal has no value in the graph: an input must equal the value below, and an output always has it. None and
  // strings are always literals.
  bool literal = true;
  TensorType type;  // Unused for a literal. It has the file's dim order. A number is an i64, f64 or bool of rank 0.
  int64_t integer = 0;
  double real = 0;
  bool only_real = false;  // An integer may not be passed for this real input, since it would give another graph.
  std::string text;
  std::string name;  // An argument's name, or an output's place in what is returned, such as "1.boxes". May be empty.
};

// A parameter or buffer that the file names, and that the caller may therefore replace.
struct NamedWeight {
  std::vector<std::string> names;  // A tied weight has several names.
  TensorType type;                 // The type as it is stored in the file.
};

// A file that the author stored beside the model, such as a list of labels.
struct ExtraFile {
  std::string name;
  Bytes bytes;
};

}  // namespace preheat
