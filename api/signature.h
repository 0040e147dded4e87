#pragma once

#include <preheat/preheat.h>

#include <deque>
#include <string>
#include <vector>

#include "kernels/common/local_tensor.h"
#include "schema/plan_generated.h"
#include "support/error.h"

namespace preheat {

// A method's name and ports as the C API shows them, in memory of their own.
class Signature {
 public:
  explicit Signature(const plan::Method& method);
  Signature(const Signature&) = delete;
  Signature& operator=(const Signature&) = delete;

  const std::string& name() const { return name_; }
  const preheat_method& method() const { return method_; }

  // The number of a port among those that have buffers, or -1 for a literal.
  int InputBuffer(size_t input) const { return buffers_[input]; }
  int OutputBuffer(size_t output) const { return buffers_[method_.input_count + output]; }

  // Whether the inputs have the right types, and the right values where those are fixed. Allocates nothing.
  bool Accepts(Span<const preheat_value> inputs) const;
  // The same, but says what was expected and what was given.
  Error CheckTypes(Span<const preheat_value> inputs) const;

 private:
  void AddPorts(const flatbuffers::Vector<flatbuffers::Offset<plan::Port>>& ports);
  bool Takes(size_t input, const preheat_value& given) const;

  std::string name_;
  std::vector<preheat_value> ports_;
  std::vector<int> buffers_;
  std::vector<bool> only_real_;
  std::vector<const char*> names_;
  std::deque<LocalTensor> layouts_;
  std::deque<std::string> texts_;
  preheat_method method_{};
};

// Whether a value can be read at all, apart from a tensor's elements.
Error CheckWellFormed(const preheat_value& value);
// Whether a well-formed value's elements can be read.
Error CheckElements(const preheat_value& value);

std::string_view TextOf(const preheat_value& string);
TensorType TypeOf(const preheat_value& tensor);

preheat_value ToValue(const Tensor& tensor);

// A checked tensor, with its strides filled in.
LocalTensor ToTensor(const preheat_value& value);

}  // namespace preheat
