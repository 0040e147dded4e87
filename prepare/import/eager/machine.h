// The context of importing one method of a .ptl or a .pt2: the heap, the graph that is being built, and the tensors.
#pragma once

#include <unordered_set>

#include "prepare/import/eager/known_values.h"
#include "prepare/import/eager/tensors.h"

namespace preheat::eager {

// The builder keeps the first error, and after it all functions return harmless values. An error with the code
// kInvalidArgument is one that PyTorch would also raise at that point. Any other code means that Preheat refuses the
// model.
class Machine {
 public:
  Machine(Graph& graph, Region& region, Heap& memory)
      : b(graph, region), heap(memory), tensors(b, memory), known(graph, memory), values_paid_(graph.value_count()) {}
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  bool ok() const { return b.ok(); }
  Item Fail(Error error);
  // Fails for an item that is not what was `wanted`.
  Item Reject(const Item& item, std::string_view wanted);
  // Charges the budget for one step and for the nodes added since the last one. Returns false once the budget is
  // exhausted or an error has occurred.
  bool Step();

  // Read and Change return the items of a list, tuple, dict or object.
  const Items& Read(const Item& container);
  Items& Change(const Item& container);
  // Forbids changes to a container that may alias another, because they could not be tracked.
  void Freeze(const Box& container) { frozen_.insert(&container); }
  bool IsFrozen(const Box& container) const { return frozen_.count(&container) != 0; }

  // Scalar converts a number to a graph value of rank 0, and Number converts it back. The result of Number is a known
  // number if the value depends on no input.
  Value* Scalar(const Item& number);
  Item Number(Value* scalar);
  Item Number(const Dim& dim) { return dim.known() ? Item::Int(dim.estimate) : Item::Computed(dim.value); }

  Builder b;
  Heap& heap;
  Tensors tensors;
  KnownValues known;
  bool is_grad_enabled = true;  // As in the lite interpreter by default. No gradient is ever computed.

 private:
  size_t values_paid_;
  std::unordered_set<const Box*> frozen_;
  Items nothing_;
};

}  // namespace preheat::eager
