// Finds, without any shapes, what the methods of a module may change. State must be known before the first example,
// since all Plans of a model share one block of it.
#pragma once

#include <map>
#include <set>

#include "prepare/import/ptl/file/bytecode.h"

namespace preheat::ptl {

// What the methods may change. It may list more than is ever changed, but never less. The maps are keyed by box serial,
// and so are in the file's order.
struct Mutations {
  using Attribute = std::pair<size_t, size_t>;

  std::map<size_t, Item> written;  // Tensors that are written in place.
  // Tensors that are written through a complex view or under an operator's flag. The first release kept no state for
  // those that are not also in `written`, so their states must follow all others for its snapshots to fit.
  std::map<size_t, Item> written_indirectly;
  std::map<size_t, Item> changed;  // Lists and dicts that are changed.
  // Attributes that are assigned and that some call reads before assigning, each mapped to its object.
  std::map<Attribute, Item> reassigned;
};

Expected<Mutations> AnalyzeMutations(const Bytecode& bytecode, const std::vector<const Function*>& methods,
                                     const Item& root, Heap& heap);

}  // namespace preheat::ptl
