// Calls of as_strided and its relatives, which address a tensor's storage instead of the tensor itself.
#pragma once

#include "prepare/import/eager/tensor_call.h"

namespace preheat::eager {

bool AddressesStorage(const Signature& signature);

// Rewrites such a call to one on the whole storage, which `lower` must then treat as any other.
using TensorCallFunction = Items (*)(Machine&, const Signature&, const Items&, const CallOptions&);
Items CallOnStorage(Machine& m, const Signature& signature, Items arguments, const CallOptions& options,
                    TensorCallFunction lower);

}  // namespace preheat::eager
