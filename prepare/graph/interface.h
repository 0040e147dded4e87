// What a caller sees of a model: its methods' inputs and outputs, its named weights and its extra files.
#pragma once

#include <string>
#include <vector>

#include "runtime/tensor.h"

namespace preheat {

// The numbers are stored in Plans and shown by the C API.
enum class PortKind : uint8_t { kNone = 0, kTensor = 1, kInt = 2, kDouble = 3, kBool = 4, kString = 5 };

// A size that varies between calls of a method, and from which the sizes of some axes follow.
struct Symbol {
  static constexpr int64_t kNoMax = INT64_MAX;

  std::string name;
  int64_t min = 0;
  int64_t max = kNoMax;
  // The largest value that the method is planned for. An importer sets it to the example's value, and ChooseBounds then
  // decides. A call that is beyond it, but within `max`, has the method prepared again.
  int64_t bound = 0;
};

// What the file says of the size of one axis of a port: it is factor * symbol + offset.
struct AxisRule {
  static constexpr int32_t kFixed = -1;    // The size is `offset`.
  static constexpr int32_t kUnknown = -2;  // Only the type's bound is known. No input has such an axis.

  int32_t symbol = kFixed;  // An index into Method::symbols, or one of the above.
  int64_t factor = 1;       // It is positive.
  int64_t offset = 0;
};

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
  // Empty, or one rule for each axis of a dynamic tensor, or one for the value of an integer that is no literal.
  std::vector<AxisRule> axes;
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
