// The intermediate representation (IR) that every importer produces, the passes rewrite, and the Plan is made from.
//
// Values are immutable tensors; a scalar is a tensor of rank 0. A value says nothing of where or in what order its
// elements are stored, except at the edges (slots, state and a method's ports): layout is decided after the passes.
// State is functional too: a method takes each state that it uses as a parameter, and gives its new contents as a
// result.
#pragma once

#include <cstring>
#include <deque>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "prepare/graph/hash_index.h"
#include "prepare/graph/interface.h"
#include "prepare/graph/pool.h"
#include "prepare/graph/work.h"
#include "runtime/kernel.h"
#include "support/error.h"

namespace preheat {

struct Node;
struct Region;

// Whether the same bytes are the same tensor under both types.
bool SameStorage(const TensorType& a, const TensorType& b);

// A constant of the model whose bytes are stored: a parameter, a buffer or a literal.
struct Slot {
  std::string name;  // Empty where the file has none.
  Bytes bytes;       // They are in the dim order of the slot's value, and are not always aligned.
};

// The value that a scalar has when all sizes are at their bounds.
struct Estimate {
  int64_t integer = 0;
  double real = 0;
  bool exact = false;  // The scalar has this value in every call.
};

struct Value {
  explicit Value(Pool* lists = nullptr) : users(lists), use_inputs(lists) {}

  // The fields that every pass reads come first, which keeps them close in memory.
  int id = 0;                // Values are numbered from 0, over the whole graph.
  bool constant = false;     // True for a slot, and for a lazy expression over slots.
  bool pinned = false;       // The type comes from the file, and says more than the shape rule could.
  int source = -1;           // The id of the imported value that this one equals, if any.
  Node* producer = nullptr;  // Null for a parameter and a slot. A lazy constant's producer is in no region.
  const Slot* slot = nullptr;
  PooledVector<Node*> users;  // One entry for each use. Empty for constants, which all methods share.
  TensorType type;
  PooledVector<uint32_t> use_inputs;  // For each entry of `users`, the position of this value among its inputs.
  std::optional<Estimate> estimate;
  // For a method's parameter, the rules of its port, which every call is checked against. ApplyBounds sets them. While
  // an importer builds a method, it may also mark the fixed axes of other values, for SizeOf.
  std::vector<AxisRule> axes;
};

using Values = PooledVector<Value*>;

struct Node {
  explicit Node(Pool* lists = nullptr)
      : regions(lists), outputs(lists), inputs(lists), use_places(lists), attribute_words(lists) {}

  // The fields that every pass reads come first, which keeps them close in memory.
  const Kernel* kernel = nullptr;
  Region* parent = nullptr;  // Null once erased.
  Node* previous = nullptr;
  Node* next = nullptr;
  PooledVector<Region*> regions;
  Values outputs;
  // The kernel's operands, null where an optional one is absent, and then an i64 scalar for each of `dynamic_words`.
  // Change them only through the Graph, which keeps the lists of users.
  Values inputs;
  PooledVector<uint32_t> use_places;  // For each input, the position of this node in that value's `users`.
  PooledVector<int64_t> attribute_words;
  // The positions of the dynamic attributes: words that are set at run time, and until then hold estimates.
  std::vector<uint32_t> dynamic_words;
  std::string_view origin;  // The name of the file's operator that this node came from.
  // Only for a lazy constant: the work of evaluating it and its inputs, and the budget to which that is charged.
  int64_t work = 0;
  WorkBudget* work_budget = nullptr;

  bool Is(const Kernel& other) const { return kernel == &other; }
  size_t operand_count() const { return inputs.size() - dynamic_words.size(); }
  Value* input(size_t i) const { return i < operand_count() ? inputs[i] : nullptr; }
  Value* output(size_t i = 0) const { return outputs[i]; }
  template <typename Attributes>
  Attributes attributes() const {
    return ReadAttributes<Attributes>(attribute_words);
  }
};

// Nodes in execution order, of which the last is a yield. They may read any value defined earlier in an enclosing
// region.
struct Region {
  Node* owner = nullptr;  // Null for a method's body.
  Values parameters;
  Node* first = nullptr;
  Node* yield = nullptr;

  const Values& results() const { return yield->inputs; }
};

// The control flow nodes. They have no kernel functions, since the layout stage turns them into jumps and copies.
extern const Kernel kYield;  // yield(results...)
extern const Kernel kCond;   // cond(bool scalar) gives the results of region 0 if true, and else those of region 1.
// loop(i64 count, initial carries...) runs its region `count` times, from (index, carries...) to the next carries.
extern const Kernel kLoop;
struct LoopAttributes {
  int64_t is_while;  // Carry 0 is a bool scalar, and the loop ends as soon as it is false.
};

// A mutable buffer, which lasts between calls and may serve several methods.
struct State {
  std::string name;
  TensorType type;           // Always static.
  Value* initial = nullptr;  // A constant, or null for zeros.
  bool is_added = false;     // The snapshots of the first release lack this state. Such states come last.
};

struct Method {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Symbol> symbols;  // Those that the ports' rules name. Empty if the file does not say which axes vary.
  std::vector<size_t> states;   // Indices into Graph::states.
  // The body takes the inputs that are not literals, then the states. It yields the outputs that are not literals, then
  // the new states.
  Region* body = nullptr;
  // Why the method cannot be prepared, with every cause. If it is set, only the name and the ports are valid.
  Error failure;
  // True if the file gives no shapes for the method. It then has no body and no outputs, and its inputs have only a
  // kind and a name. Each Example adds a further method of the same name.
  bool needs_example = false;
};

// Owns all nodes, values and regions, and frees none before it is destroyed, so pointers stay valid across edits.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  std::deque<Method> methods;
  std::vector<State> states;
  std::vector<NamedWeight> weights;
  std::vector<ExtraFile> extra_files;
  WorkBudget work_budget;
  std::set<std::string_view> lowerings;  // The rows of the table of lowerings that importing a .pt2 has used.

  // Returns the constant for `bytes`, which must outlive the graph and fit the valid, static `type`. Equal contents of
  // one type share a slot, unless their names differ.
  Value* AddSlot(const TensorType& type, Bytes bytes, std::string_view name = {});
  // Like AddSlot, but copies the bytes.
  Value* AddLiteral(const TensorType& type, const void* data);
  const Values& slots() const { return slot_values_; }

  // Returns result `index` of `node`, whose inputs are all constant, as a lazy constant. Nothing is computed until it
  // is evaluated. Equal expressions give the same value.
  Value* Fold(const Node& node, size_t index = 0);

  Region* AddRegion(Node* owner = nullptr);  // The new region has only an empty yield.
  Value* AddParameter(Region& region, const TensorType& type);
  // The new node has no outputs yet. Builder adds them.
  Node* AddNode(const Kernel& kernel, const Values& inputs, Node& before);
  Value* AddOutput(Node& node, const TensorType& type);
  Value* AddValue(const TensorType& type);  // Adds a value that no node or region defines.
  std::string_view Intern(std::string_view text) { return *strings_.emplace(text).first; }
  size_t value_count() const { return values_.size(); }
  // Whether a node was ever added, to any method, with one of these kernels or with a replacement for one. A pass whose
  // patterns all need such a node asks this first, to spare a walk over the graph.
  bool MayHave(std::initializer_list<const Kernel*> kernels) const;

  static void SetInputs(Node& node, Values inputs);
  static void SetInput(Node& node, size_t index, Value* value);
  // Replaces every use of `from`, which is not a constant, by `to`. `to` must hold the same elements, and must not be
  // computed from `from`. It inherits what the file declared about the type of `from`.
  static void Replace(Value& from, Value& to);
  static void MoveBefore(Node& node, Node& before);
  // Removes a node whose outputs have no users, with its regions.
  static void Erase(Node& node);
  // Erases `node` if nothing uses it, and then does the same for the producers of its inputs.
  static void EraseIfUnused(Node& node);

 private:
  // Returns the place of the equal slot, which holds null if there is none.
  Value*& FindSlot(const TensorType& type, Bytes bytes, std::string_view name);

  Pool value_pool_;
  Pool node_pool_;
  Pool list_pool_;
  std::deque<Value, PoolAllocator<Value>> values_{&value_pool_};
  std::deque<Node, PoolAllocator<Node>> nodes_{&node_pool_};
  std::deque<Region, PoolAllocator<Region>> regions_{&list_pool_};
  std::deque<Slot> slots_;
  Values slot_values_;
  std::deque<std::vector<std::byte>> literals_;
  HashIndex<Value> slots_by_sample_;
  HashIndex<Node> folded_;
  std::vector<const Kernel*> added_kernels_;
  std::set<std::string, std::less<>> strings_;
};

// Lists every node of a region and of the regions nested in it, yields included. They are in execution order, with a
// cond or loop before its contents. A pass may edit the graph while it goes through the list, but must skip the nodes
// that it has erased, whose `parent` is null.
std::vector<Node*> Walk(const Region& region);

// Returns the values, other than constants, that a node's regions read from outside.
Values Captures(const Node& node);

// Returns the node that computes `value` at run time if it has this kernel, and otherwise null.
Node* Producer(const Value* value, const Kernel& kernel);
// Like Producer, but returns null unless `value` has a single use, which is in the producer's region.
Node* ExclusiveProducer(const Value* value, const Kernel& kernel);

// Returns the place in `index` of a node that applies the same kernel and attributes to the same inputs as `node`. It
// holds null if there is none.
Node*& FindTwin(HashIndex<Node>& index, const Node& node);

}  // namespace preheat
