// Lowers the nodes of a graph and of its subgraphs. The machine turns views and writes in place into immutable values.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "prepare/import/pt2/callees.h"
#include "prepare/import/pt2/symbols.h"

namespace preheat::pt2 {

// The types that a graph declares for its values.
class Declarations {
 public:
  explicit Declarations(const Json& graph);

  // These return a TensorMeta and a SymInt, or null.
  const Json& Tensor(std::string_view name) const { return Find(tensors_, name); }
  const Json& Integer(std::string_view name) const { return Find(integers_, name); }
  // Whether some tensor has this SymInt as a size.
  bool IsSize(const Json& sym_int) const { return sizes_.count(sym_int["as_expr"]["expr_str"].text()) != 0; }

 private:
  using Table = std::unordered_map<std::string_view, const Json*>;
  static const Json& Find(const Table& table, std::string_view name);

  Table tensors_;
  Table integers_;
  std::unordered_set<std::string_view> sizes_;
};

class Lowering {
 public:
  Lowering(Machine& machine, Callees& callees, Symbols& symbols) : m(machine), callees_(callees), symbols_(symbols) {}
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  ~Lowering();

  // Adds the nodes of a graph for these inputs, and returns its outputs. Errors are recorded in the machine.
  Items Run(const Json& graph, const Items& inputs);

  // Makes the call fail with `message` unless the number or the tensor of one element is true.
  void Assert(const Item& condition, std::string_view message);
  // Adds a bool scalar to `checks`.
  void AddChecks(Value* passed);
  // Returns a number or a tensor of one element as a bool scalar.
  Value* Truth(const Item& item);

  // Calls a row of a table of lowerings, whose results have the types `declared`.
  Items CallLowering(const Operator& op, const Items& arguments, std::vector<TensorType> declared = {});

  // Names the operator that new nodes come from.
  void SetOrigin(std::string_view name) { m.b.SetOrigin(origin_ = name); }
  std::string_view origin() const { return origin_; }

  Machine& m;
  // The conjunction of the current region's checks so far, or null if there are none. A result of the region must
  // depend on it, or the checks would be removed as dead code.
  Value* checks = nullptr;

 private:
  struct Scope {
    const Declarations& declarations;
    std::unordered_map<std::string_view, Item> values;
  };

  Item Read(const Scope& scope, std::string_view form, const Json& value);
  Item Read(const Scope& scope, const Leaf& leaf);
  void Define(Scope& scope, const std::vector<Leaf>& leaves, const Items& items, size_t first_new);
  Item Conform(const Item& tensor, const Json& meta, bool is_new);
  Error Bound(Value& value, const std::vector<const Json*>& sizes);

  Items Call(const Scope& scope, const Callee& callee, const Json& node);
  Items CallWithEffects(const Scope& scope, const Json& node, const Items& given);
  Items CallFunctionally(const Scope& scope, const Json& node, const Items& given);
  Items CallInner(const Scope& scope, const Json& op, const Json& node, const Items& given);
  Items Dispatch(const Scope& scope, const Callee& callee, const Json& node, const Items& given);
  Items CallComposite(const Scope& scope, const Signature& signature, const Json& node, const Items& given);
  Items CallWithDeclaredTypes(const Scope& scope, const Callee& callee, const Json& node, Items given);

  Callees& callees_;
  Symbols& symbols_;
  std::string_view origin_ = "input";
  int depth_ = 0;
  std::vector<Value*> marked_;  // The values whose fixed axes have been marked.
};

// Appends an item, or the items of a list, to `flat`.
void AppendFlattened(const Item& item, Items& flat);

}  // namespace preheat::pt2
