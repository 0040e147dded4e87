// The subset of Python's pickle that PyTorch writes for modules and tensors. Nothing that a file names is imported or
// called.
#pragma once

#include <vector>

#include "prepare/import/eager/heap.h"

namespace preheat::eager {

// The contents of a pickle. Tensors and objects are listed in the order in which they were completed, so an object
// comes after those that it holds.
struct Pickle {
  Item root;
  std::vector<Box*> tensors;  // Each holds the arguments of _rebuild_tensor_v2, or the seven of _rebuild_qtensor.
  std::vector<Box*> objects;  // Each box holds the object's pickled state.
};

Expected<Pickle> Unpickle(Bytes bytes, Heap& heap);

}  // namespace preheat::eager
