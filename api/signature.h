#pragma once

#include <preheat/preheat.h>

#include <deque>
#include <string>
#include <vector>

#include "api/port_axes.h"
#include "kernels/common/local_tensor.h"
#include "schema/plan_generated.h"
#include "support/error.h"

namespace preheat {

// A method's name, inputs and outputs as the C API shows them. It holds copies, so it can outlive the Plan.
class Signature {
 public:
  explicit Signature(const plan::Method& method);
  Signature(const Signature&) = delete;
  Signature& operator=(const Signature&) = delete;

  const std::string& name() const { return name_; }
  const preheat_method& method() const { return method_; }
  const PortAxes& axes() const { return axes_; }

  // The Executor's number for an input or output, or -1 for a literal, which has no buffer.
  int InputBuffer(size_t input) const { return buffers_[input]; }
  int OutputBuffer(size_t output) const { return buffers_[method_.input_count + output]; }

  // Whether the inputs have the right types, and the right values where those are fixed. Allocates nothing.
  bool Accepts(Span<const preheat_value> inputs) const;
  // Checks what Accepts does, and says in the error what was expected and what was given.
  Error CheckTypes(Span<const preheat_value> inputs) const;
  // Whether the method takes these inputs only once it has been prepared again, for larger sizes. Allocates nothing.
  bool IsOutgrownBy(Span<const preheat_value> inputs) const;
  // Whether the method takes these inputs, now or after growing.
  bool Allows(Span<const preheat_value> inputs) const;

 private:
  void AddPorts(const flatbuffers::Vector<flatbuffers::Offset<plan::Port>>& ports);
  bool Takes(size_t input, const preheat_value& given) const;
  bool HasKindOfPort(size_t input, const preheat_value& given) const;
  std::string PlaceOf(size_t input) const;
  Error Explain(const AxisFault& fault) const;

  std::string name_;
  PortAxes axes_;
  std::vector<preheat_value> ports_;
  std::vector<int> buffers_;
  std::vector<bool> only_real_;
  std::vector<const char*> names_;
  std::deque<LocalTensor> layouts_;
  std::deque<std::string> texts_;
  preheat_method method_{};
};

// Puts inputs in the method's order. Those without a name come first, and keep their places.
Error OrderByName(const preheat_method& method, Span<const preheat_named_value> given,
                  std::vector<preheat_value>& ordered);
// Finds one of a method's input_names or output_names. `side` is "input" or "output".
Expected<size_t> FindPort(Span<const char* const> names, const char* name, const char* side);

// Checks that a value has a known kind and, if it is a tensor, a valid dtype and shape.
Error CheckWellFormed(const preheat_value& value);
// Checks that a well-formed tensor's strides, data pointer and byte count allow its elements to be read.
Error CheckElements(const preheat_value& value);

std::string_view TextOf(const preheat_value& string);
TensorType TypeOf(const preheat_value& tensor);

preheat_value ToValue(const Tensor& tensor);

// Converts a well-formed tensor value. Missing strides become row-major ones.
LocalTensor ToTensor(const preheat_value& value);

}  // namespace preheat
