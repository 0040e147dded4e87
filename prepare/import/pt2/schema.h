// Reads the records of torch/_export/serde/schema.py that several parts of the importer need. A union is an object with
// one member, whose name tells the alternative.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "prepare/import/eager/machine.h"
#include "prepare/import/pt2/json.h"

namespace preheat::pt2 {

using namespace eager;  // NOLINT(google-build-using-namespace, google-global-names-in-headers)

// The number of the schema's only layout for dense tensors.
inline constexpr int64_t kStridedLayout = 7;

// Converts the schema's number of a dtype to PyTorch's own, or to -1 if Preheat has no such dtype.
int64_t ScalarTypeOf(const Json& number);

// Returns a SymInt's value if it is fixed, and otherwise its value for the example inputs, if it has one.
std::optional<int64_t> HintOf(const Json& sym_int);
std::optional<std::vector<int64_t>> HintsOf(const Json& sym_ints);

// Returns a TensorMeta's type, with the example's sizes, and 1 for a size that depends on data.
Expected<TensorType> TypeOf(const Json& meta);

// Whether a TensorMeta's strides were row-major (kContiguous) or channels-last (kChannelsLast) for the example inputs.
// Returns nullopt if they depend on data.
inline constexpr int64_t kChannelsLast = 2;
std::optional<bool> HasMemoryFormat(const Json& meta, int64_t format);

// One of the tensors, numbers and constants that an Argument consists of.
struct Leaf {
  std::string_view form;  // The innermost alternative that is no name, such as "as_tensors" or "as_sym_int".
  const Json* value;
  std::string_view name;  // It is empty for a constant.
};

// Returns the leaves of an Argument, or of an array of them, in order.
std::vector<Leaf> LeavesOf(const Json& arguments);
// Describes the value of an alternative as a leaf. Returns nullopt if it is an array or a union, which have leaves
// inside.
std::optional<Leaf> AsLeaf(std::string_view form, const Json& value);

// Returns the value of a leaf that has no name.
Item ConstantOf(Machine& m, const Leaf& leaf);

}  // namespace preheat::pt2
