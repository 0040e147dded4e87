#pragma once

#include "prepare/import/eager/machine.h"
#include "prepare/import/eager/operators/operators.h"

namespace preheat::eager {

struct CallOptions {
  CallContext context;
  // Every result must fold to a constant, because no method exists while the module is being loaded.
  bool constants_only = false;
  bool static_only = false;  // A result whose shape is known only at run time is an error.
};

// Lowers one call of a tensor operator, applies its in-place writes, and returns its results with their aliasing
// recorded.
Items CallTensorOperator(Machine& m, const Signature& signature, const Items& arguments, const CallOptions& options);

// Returns the name of an object's C++ class, which follows "__torch__.torch.classes.". It is empty for a class written
// in TorchScript.
std::string_view NativeName(const Box& object);

}  // namespace preheat::eager
