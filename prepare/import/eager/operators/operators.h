// The tensor operators as eager PyTorch calls them, composite ones included. Each is lowered as a pure function:
// tensor_call.h deals with what is written and what is shared, by what the signature says.
//
// An importer itself handles operators that give a Python value without reading a tensor's elements (sizes,
// strides, devices, lists, dicts, strings and arithmetic on numbers), and those that read one element (item, Bool, Int,
// Float).
#pragma once

#include <string_view>
#include <vector>

#include "prepare/graph/builder.h"
#include "prepare/import/eager/operators/datum.h"

namespace preheat::eager {

class KnownValues;

// Whether an operator's result aliases argument 0. If the result is a list of tensors, this applies to each.
enum class Sharing : uint8_t {
  kNever,
  // The result is a view, as from select or permute. Its nodes pick the same positions from any tensor of that shape.
  kAlways,
  kIfViewable,    // The result is a view if eager strides allow it, as from reshape.
  kIfContiguous,  // The result is the argument itself if that is dense in the order `memory_format`.
  // The result is the argument itself if the lowering returns the same Value, as `to` and `dropout` may, unless the
  // argument `copy` is true.
  kIfUnchanged,
  kUntracked,  // The result is a view whose nodes cannot be replayed, so a write to either tensor poisons the other.
};

struct StoredDefinition;

// A write that a pure operator makes to one of its arguments if a flag among them is true.
struct ConditionalWrite {
  std::string_view op;
  std::string_view flag;
  std::string_view target;
  // The helper that computes the target's new contents from the same arguments. If it is empty, the operator's result
  // is written, and the call returns the target.
  std::string_view update;
};

inline constexpr ConditionalWrite kConditionalWrites[] = {
    {"aten::batch_norm", "training", "running_mean", "next_batch_mean"},
    {"aten::batch_norm", "training", "running_var", "next_batch_variance"},
    {"aten::instance_norm", "use_input_stats", "running_mean", "next_batch_mean"},
    {"aten::instance_norm", "use_input_stats", "running_var", "next_instance_variance"},
    {"quantized::relu6", "inplace", "qx", ""},
};

struct Signature {
  struct Parameter {
    std::string_view name;
    std::string_view fallback;  // The default value as the schema spells it, or empty if there is none.
  };

  // Returns the index of the parameter with this name, or -1.
  int Find(std::string_view parameter) const;

  std::string name;  // The full name, such as "aten::add_.Tensor". It has no dot if the overload has no name.
  std::vector<Parameter> parameters;  // The out tensors are not among the parameters.
  // The number of out tensors, which follow the other arguments. Result i is written to out tensor i.
  size_t out_count = 0;
  size_t result_count = 1;
  // If set, result 0 is the new contents of argument 0, in its dtype and shape, and the call returns that argument.
  bool in_place = false;
  // If set together with `in_place`, argument 0 itself becomes the view that is result 0, as with unsqueeze_, and no
  // element is written.
  bool reshapes_in_place = false;
  Sharing sharing = Sharing::kNever;
  const StoredDefinition* definition = nullptr;
  const Signature* pure = nullptr;  // The pure operator from which an in-place or out variant is derived.
};

// Looks up an operator by a name such as "aten::add_" and an overload, which may be empty. Returns nullopt if there is
// none.
std::optional<Signature> FindSignature(std::string_view name, std::string_view overload);

// What the importer knows of a call, besides its arguments.
struct CallContext {
  int64_t operator_version = 0;
  int64_t size_limit = 0;  // The file's limit for a size of the result that depends on data, or 0 if it has none.
  KnownValues* known = nullptr;
  int depth = 0;  // The number of composite calls around this one.
};

// Adds the nodes of one call, and gives its `result_count` results. `arguments` has no out tensors, and those that have
// defaults may be left off its end. The builder is left without an error.
Expected<Data> Lower(Builder& b, const Signature& signature, Data arguments, const CallContext& context);

// Whether objects of this class, named as in Datum::Object, are understood.
bool IsKnownClass(std::string_view name);

}  // namespace preheat::eager
