// The test cases that a .bpte file carries beside its program.
#pragma once

#include <string>
#include <vector>

#include "prepare/graph/graph.h"

namespace preheat {

struct BundledValue {
  PortKind kind = PortKind::kNone;  // The value is a tensor, an int, a bool or a double.
  TensorType type;                  // A tensor's type, which is valid and static.
  Bytes bytes;                      // A tensor's elements in its dim order. They lie in the file and may be unaligned.
  int64_t integer = 0;              // The value of an int or a bool.
  double real = 0;                  // The value of a double.
};

struct BundledTest {
  std::string method;
  std::vector<BundledValue> inputs;
  // The outputs that the author recorded, usually from eager PyTorch. Leading outputs that are mutated inputs may be
  // missing.
  std::vector<BundledValue> expected_outputs;
};

// Returns the tests in the file's order, or none if the file is not a .bpte.
Expected<std::vector<BundledTest>> ReadBundledTests(Bytes file);

}  // namespace preheat
