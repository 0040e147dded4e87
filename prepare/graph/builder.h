#pragma once

#include <utility>
#include <vector>

#include "prepare/graph/graph.h"

namespace preheat {

// An integer, such as a size, that is either known now or computed at run time.
struct Dim {
  Dim(int64_t known = 0) : estimate(known) {}  // NOLINT(google-explicit-constructor)
  // Makes a Dim of an i64 scalar. It is known if the scalar's estimate is exact.
  static Dim Of(Value* scalar);

  bool known() const { return value == nullptr; }
  bool Is(int64_t number) const { return known() && estimate == number; }

  int64_t estimate;  // The value when all sizes are at their bounds, or 0 if it depends on data.
  Value* value = nullptr;
};

using Dims = std::vector<Dim>;

struct Binding {
  uint32_t word;
  Value* value;
};

// An attribute struct in which any integer may be a Dim:  Dynamic<SliceAttributes> a; a.Set(a.start, start);
template <typename Attributes>
class Dynamic : public Attributes {
 public:
  Dynamic() : Attributes{} {}
  // Starts with a node's attributes and bindings.
  explicit Dynamic(const Node& node) : Attributes(node.attributes<Attributes>()) {
    for (size_t i = 0; i < node.dynamic_words.size(); ++i) {
      bindings_.push_back({node.dynamic_words[i], node.inputs[node.operand_count() + i]});
    }
  }

  void Set(int64_t& field, const Dim& dim) {
    field = dim.estimate;
    if (const Binding* old = Find(field)) bindings_.erase(bindings_.begin() + (old - bindings_.data()));
    if (!dim.known()) bindings_.push_back({WordOf(field), dim.value});
  }
  void Set(IntList& list, const Dims& dims) {
    list.count = static_cast<int64_t>(dims.size());
    for (size_t i = 0; i < kMaxRank; ++i) Set(list.items[i], i < dims.size() ? dims[i] : Dim());
  }
  Dim Get(const int64_t& field) const {
    Dim dim(field);
    if (const Binding* binding = Find(field)) dim.value = binding->value;
    return dim;
  }
  Dims Get(const IntList& list) const {
    Dims dims;
    for (const int64_t& item : list.span()) dims.push_back(Get(item));
    return dims;
  }
  const std::vector<Binding>& bindings() const { return bindings_; }

 private:
  uint32_t WordOf(const int64_t& field) const {
    const auto* start = reinterpret_cast<const char*>(static_cast<const Attributes*>(this));
    return static_cast<uint32_t>((reinterpret_cast<const char*>(&field) - start) / sizeof(int64_t));
  }
  const Binding* Find(const int64_t& field) const {
    for (const Binding& binding : bindings_) {
      if (binding.word == WordOf(field)) return &binding;
    }
    return nullptr;
  }

  std::vector<Binding> bindings_;
};

// Adds nodes to a graph and derives their types. The first error sticks: from then on nothing is added, and every
// function gives a placeholder (an f32 scalar), so that a formula needs one check at its end.
class Builder {
 public:
  Builder(Graph& graph, Region& region) : graph_(graph), before_(region.yield) {}
  // Makes a builder for a rewrite. New nodes go in front of `before`, and get its origin.
  Builder(Graph& graph, Node& before) : graph_(graph), before_(&before), origin_(before.origin) {}

  Graph& graph() const { return graph_; }
  Region& region() const { return *before_->parent; }
  void AppendTo(Region& region) { before_ = region.yield; }
  void SetOrigin(std::string_view origin) { origin_ = graph_.Intern(origin); }

  bool ok() const { return error_.ok(); }
  Error TakeError() { return std::exchange(error_, {}); }
  Value* Fail(Error error);

  // Add appends a node, and returns its first result.
  Value* Add(const Kernel& kernel, const Values& inputs) { return AddNode(kernel, inputs, {}, {})[0]; }
  template <typename Attributes>
  Value* Add(const Kernel& kernel, const Values& inputs, const Attributes& attributes) {
    return AddAll(kernel, inputs, attributes)[0];
  }
  // AddAll and AddNode return all results of the new node, or kMaxOutputs placeholders after an error.
  template <typename Attributes>
  Values AddAll(const Kernel& kernel, const Values& inputs, const Attributes& attributes) {
    return AddNode(kernel, inputs, Words<Attributes>(attributes), {});
  }
  template <typename Attributes>
  Values AddAll(const Kernel& kernel, const Values& inputs, const Dynamic<Attributes>& attributes) {
    return AddNode(kernel, inputs, Words<Attributes>(attributes), attributes.bindings());
  }
  Values AddNode(const Kernel& kernel, Values inputs, Span<const int64_t> words, const std::vector<Binding>& bindings);
  // Adds a node with the kernel, attributes, bindings and origin of `node`, on new operands.
  Values AddLike(const Node& node, const Values& operands);

  // Real and Integer return constants of rank 0, converted to `dtype`.
  Value* Real(double number, DType dtype);
  Value* Integer(int64_t number, DType dtype = DType::kI64);
  Value* Scalar(const Dim& dim) { return dim.known() ? Integer(dim.estimate) : dim.value; }

  // To build a cond or a loop, begin it, fill each region (AppendTo), give it its results (Yield), and call Finish.
  // That returns the node's outputs, and resumes in the enclosing region. `carries` are types that hold in every
  // iteration.
  Node& BeginCond(Value* predicate);
  Node& BeginLoop(Value* count, const Values& initial, const std::vector<TensorType>& carries);
  void Yield(const Values& results) { Graph::SetInputs(*region().yield, results); }
  Values Finish(Node& node);

 private:
  Value* Placeholder();

  Graph& graph_;
  Node* before_;
  std::string_view origin_;
  Error error_;
};

}  // namespace preheat
