// The one intermediate form, between every importer and the Plan.
//
// Values are immutable tensors; a scalar is a tensor of rank 0. A value says nothing of where or in what order its
// elements are stored, except at the edges (slots, state and a method's ports): layout is decided after the passes.
// State is functional too: a method takes each state that it uses as a parameter, and gives its new contents as a
// result.
#pragma once

#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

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

// A parameter, buffer or literal of the model.
struct Slot {
  std::string name;  // Empty where the file has none.
  Bytes bytes;       // In the dim order of the slot's value, and not always aligned.
};

// What a scalar holds when all sizes are at their bounds.
struct Estimate {
  int64_t integer = 0;
  double real = 0;
  bool exact = false;  // It holds this in every call.
};

struct Value {
  explicit Value(Pool* lists = nullptr) : users(lists), use_inputs(lists) {}

  int id = 0;  // Dense, over the whole graph.
  TensorType type;
  Node* producer = nullptr;  // Null for a parameter and a slot. That of a lazy constant is in no region.
  const Slot* slot = nullptr;
  bool constant = false;              // A slot, or a lazy expression over slots.
  PooledVector<Node*> users;          // Once for each use. Not kept for constants, which all methods share.
  PooledVector<uint32_t> use_inputs;  // For each of those, which of the user's inputs it is.
  std::optional<Estimate> estimate;
  bool pinned = false;  // The type is the file's, and says more than the shape rule does.
  int source = -1;      // The id of the imported value that this one equals, if any.
};

using Values = PooledVector<Value*>;

struct Node {
  explicit Node(Pool* lists = nullptr)
      : regions(lists), outputs(lists), inputs(lists), use_places(lists), attribute_words(lists) {}

  // What every pass reads comes first.
  const Kernel* kernel = nullptr;
  Region* parent = nullptr;  // Null once erased.
  Node* previous = nullptr;
  Node* next = nullptr;
  PooledVector<Region*> regions;
  Values outputs;
  // The kernel's operands, null where an optional one is absent, and then an i64 scalar for each of `dynamic_words`.
  // Change them only through the Graph.
  Values inputs;
  PooledVector<uint32_t> use_places;  // For each input, this node's place among its users.
  PooledVector<int64_t> attribute_words;
  std::vector<uint32_t> dynamic_words;  // Attribute words that are set at run time, and until then hold estimates.
  std::string_view origin;              // The file's operator that this came from.
  // Of a lazy constant: the work of evaluating it with all that it needs, and where that is counted.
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

// The nodes that the executor interprets itself.
extern const Kernel kYield;  // yield(results...)
extern const Kernel kCond;   // cond(bool scalar) gives the results of region 0 if true, and else those of region 1.
// loop(i64 count, initial carries...) runs its region `count` times, from (index, carries...) to the next carries.
extern const Kernel kLoop;

// A mutable buffer, which lasts between calls and may serve several methods.
struct State {
  std::string name;
  TensorType type;           // Static.
  Value* initial = nullptr;  // A constant, or null for zeros.
};

struct Method {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<size_t> states;  // Indices into Graph::states.
  // From (inputs that are not literals..., states...) to (outputs that are not literals..., new states...).
  Region* body = nullptr;
  Error failure;  // Why the method cannot be prepared, listing every cause. Only its name and ports are then usable.
  // The file has no shapes for it, so it has no body and no outputs, and its inputs have only a kind and a name. Each
  // Example gives a further method of the same name.
  bool needs_example = false;
};

// Owns everything, and frees nothing before it dies, so pointers stay valid across edits.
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

  // The constant for bytes that outlive the graph and fit the valid, static `type`. Equal contents of one type are one
  // slot, unless their names differ.
  Value* AddSlot(const TensorType& type, Bytes bytes, std::string_view name = {});
  // The same, for bytes that are copied.
  Value* AddLiteral(const TensorType& type, const void* data);
  const Values& slots() const { return slot_values_; }

  // The lazy constant that `node`, whose inputs are all constant, gives as result `index`. Nothing is computed until
  // someone evaluates it. Equal expressions give the same value.
  Value* Fold(const Node& node, size_t index = 0);

  Region* AddRegion(Node* owner = nullptr);  // With a yield of nothing.
  Value* AddParameter(Region& region, const TensorType& type);
  Node* AddNode(const Kernel& kernel, const Values& inputs, Node& before);  // Without outputs; see Builder.
  Value* AddOutput(Node& node, const TensorType& type);
  Value* AddValue(const TensorType& type);  // That nothing defines.
  std::string_view Intern(std::string_view text) { return *strings_.emplace(text).first; }
  size_t value_count() const { return values_.size(); }

  static void SetInputs(Node& node, Values inputs);
  static void SetInput(Node& node, size_t index, Value* value);
  // Gives every use of `from`, which is not a constant, to `to`. It must hold the same elements, and must not be
  // computed from `from`. What the file declared of `from` carries over.
  static void Replace(Value& from, Value& to);
  static void MoveBefore(Node& node, Node& before);
  // Removes a node whose outputs have no users, with its regions.
  static void Erase(Node& node);
  // Erases `node` if nothing uses it, and so on through the producers of its inputs.
  static void EraseIfUnused(Node& node);

 private:
  Value* FindSlot(const TensorType& type, Bytes bytes, std::string_view name, uint64_t key);

  Pool value_pool_;
  Pool node_pool_;
  Pool list_pool_;
  std::deque<Value, PoolAllocator<Value>> values_{&value_pool_};
  std::deque<Node, PoolAllocator<Node>> nodes_{&node_pool_};
  std::deque<Region, PoolAllocator<Region>> regions_{&list_pool_};
  std::deque<Slot> slots_;
  Values slot_values_;
  std::deque<std::vector<std::byte>> literals_;
  std::unordered_multimap<uint64_t, Value*> slots_by_sample_;
  std::map<std::vector<int64_t>, Node*> folded_;
  std::set<std::string, std::less<>> strings_;
};

// The one walker: every node of a region and of those nested in it, yields included, in order and owners first. The
// list is a snapshot, so a pass may edit as it goes, and skips nodes that it has erased (their `parent` is null).
std::vector<Node*> Walk(const Region& region);

// The values, other than constants, that a node's regions read from outside.
Values Captures(const Node& node);

// The node that computes `value` at run time, if it has this kernel.
Node* Producer(const Value* value, const Kernel& kernel);
// The same, but only if `value` has a single use, which is in the producer's region.
Node* ExclusiveProducer(const Value* value, const Kernel& kernel);

// Equal for two nodes exactly if they apply the same kernel and attributes to the same inputs.
std::vector<int64_t> StructuralKey(const Node& node);

}  // namespace preheat
