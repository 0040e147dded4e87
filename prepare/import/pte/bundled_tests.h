// The test cases that a .bpte file carries beside its program.
#pragma once

#include <string>
#include <vector>

#include "prepare/graph/graph.h"

namespace preheat {

struct BundledValue {
  PortKind kind = PortKind::kNone;  // A tensor, or one of the three numbers.
  TensorType type;                  // Of a tensor: valid and static.
  Bytes bytes;                      // Its ByteSize() bytes, in its dim order. They lie in the file, not always aligned.
  int64_t integer = 0;              // Of an int or a bool.
  double real = 0;                  // Of a double.
};

struct BundledTest {
  std::string method;
  std::vector<BundledValue> inputs;
  // The author's, as a rule from eager PyTorch. They may leave out the leading outputs that are mutated inputs.
  std::vector<BundledValue> expected_outputs;
};

// In the file's order, and none if it is not a .bpte. `file` is at least 16-byte aligned.
Expected<std::vector<BundledTest>> ReadBundledTests(Bytes file);

}  // namespace preheat
