// Turns eager PyTorch's mutable, aliasing tensors into the Graph's immutable values.
//
// A storage holds the current value of the tensor that it was created for. A view records the nodes that derive it from
// the storage, so it can be recomputed after a write, and a write to it can be scattered back. If aliasing depends on
// eager strides that are not known, each tensor gets its own storage, and a write to one poisons the other.
#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "prepare/graph/ops.h"
#include "prepare/import/eager/heap.h"
#include "prepare/import/eager/operators/datum.h"

namespace preheat::eager {

using Strides = std::optional<std::vector<int64_t>>;  // A tensor's strides in eager PyTorch, if they are known.

// Returns the strides of a dense tensor of this type, or nullopt if the type is dynamic.
Strides StridesOf(const TensorType& type);

// Gives a slice or select at a run-time position the tightest type that it is sure to fit. Returns `value`.
Value* Bounded(Value* value);

// PyTorch's numbers for two of its memory formats. All higher numbers are channels-last.
inline constexpr int64_t kContiguous = 0;
inline constexpr int64_t kPreserve = 1;
TensorType InMemoryFormat(const TensorType& type, int64_t format);

struct View {
  const TensorType& type() const { return value->type; }
  // Returns the view of the whole storage from which this one derives.
  const View& whole() const {
    const View* view = this;
    while (view->parent != nullptr) view = view->parent;
    return *view;
  }

  Box* storage = nullptr;
  const View* parent = nullptr;  // It is null for a view of the whole storage.
  std::vector<Node> steps;       // The chain of nodes that derives this view from its parent's value.
  Value* value = nullptr;        // The view's value, valid for as long as the storage holds `source`.
  Value* source = nullptr;
  std::optional<Quantization> quantization;
  Strides strides;
};

// Creates, reads and writes the interpreter's tensors. Errors are recorded in the builder.
class Tensors {
 public:
  Tensors(Builder& b, Heap& heap) : b_(b), heap_(heap), first_writable_(heap.next_serial()) {}

  // Creates a tensor with a storage of its own.
  Item New(Value* value, std::optional<Quantization> quantization = std::nullopt, Strides strides = std::nullopt);
  // Creates a view of `parent`, whose current value is `from`, through the nodes that lead from `from` to `to`.
  Item NewView(const View& parent, Value* from, Value* to, std::optional<Quantization> quantization);
  // Computes the strides of the view that NewView would create, or nullopt if they are unknown. Returns false if the
  // strides of `parent` allow no such view.
  bool FindStrides(const View& parent, Value* from, Value* to, Strides& strides) const;
  // Returns the number of elements by which a view begins after its storage, or nullopt if that is unknown.
  std::optional<int64_t> FindOffset(const View& view);
  // Records that a new tensor may really be `other`, or a view of it.
  void MayAlias(const Item& tensor, const View& other);

  // Returns a tensor's view. For anything else it fails the builder and returns a placeholder.
  const View& ViewOf(const Item& tensor);
  Value* Read(const View& view) { return Read(view, *view.storage); }
  Value* Read(const View& view, const Contents& storage);
  void Write(const Item& tensor, Value* value, const std::optional<Quantization>& quantization);

  // Makes all existing storages read-only, until AllowWrites is called for one.
  void ProtectAll() { first_writable_ = heap_.next_serial(); }
  void AllowWrites(const Box& storage) { allowed_.insert(&storage); }
  void ForbidWrites(const Box& storage) { forbidden_.insert(&storage); }

  bool IsWritable(const Box& storage) const;
  // Returns the storages that this one may really be, itself included.
  std::vector<Box*> PossibleAliases(Box& storage) const;
  bool IsUncertain(const Box& storage) const { return origins_.count(&storage) + aliases_.count(&storage) != 0; }

 private:
  Item Wrap(View view);
  std::vector<const Node*> StepsTo(const View& view);
  Value* Apply(const Node& step, Value* input);
  Value* ScatterBack(const Node& step, Value* input, Value* update);
  void CheckWritable(const Box& storage);

  Builder& b_;
  Heap& heap_;
  size_t first_writable_;
  std::deque<View> views_;
  std::unordered_set<const Box*> allowed_;
  std::unordered_set<const Box*> forbidden_;
  std::unordered_map<const Box*, std::vector<Box*>> origins_;
  std::unordered_map<const Box*, std::vector<Box*>> aliases_;  // The inverse of `origins_`.
};

}  // namespace preheat::eager
