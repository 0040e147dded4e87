#include "prepare/import/pt2/higher_order.h"

#include <algorithm>

#include "kernels/portable/stack_row.h"
#include "prepare/import/eager/control.h"
#include "prepare/import/operators/movement.h"

namespace preheat::pt2 {
namespace {

Items Joined(Items first, const Items& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// NOLINTBEGIN(misc-no-recursion): Lowering::Run limits the depth.
class HigherOrderCall {
 public:
  HigherOrderCall(Lowering& lowering, const Json& inputs, const Items& arguments)
      : lowering_(lowering),
        m_(lowering.m),
        b_(m_.b),
        origin_(lowering.origin()),
        inputs_(inputs),
        arguments_(arguments) {}

  // The arguments are (options..., graph, operands...), where a name may precede the operands.
  Items Wrapper() {
    size_t graph = 0;
    while (graph < arguments_.size() && !GraphAt(graph)) ++graph;
    Items operands;
    for (size_t i = graph + 1; i < arguments_.size(); ++i) {
      const bool is_operand = !arguments_[i].Is(Kind::kString) && inputs_.at(i)["name"].text().empty();
      if (is_operand) AppendFlattened(arguments_[i], operands);
    }
    return lowering_.Run(GraphAt(graph), operands);
  }

  // The arguments are (device, dtype, enabled, cache_enabled, graph, operands...).
  Items Autocast() {
    if (arguments_.size() < 3 || !arguments_[2].IsIdentical(Item::Bool(false))) {
      m_.Fail(Unsupported("autocast is not supported: call run_decompositions(), which writes out its casts"));
    }
    return Wrapper();
  }

  // The arguments are (predicate, true graph, false graph, operands).
  Items Cond() {
    const Items predicate = List(0);
    if (predicate.size() != 1) m_.Fail(BadModel("it needs one predicate"));
    Value* truth = m_.ok() ? lowering_.Truth(predicate[0]) : nullptr;
    if (!m_.ok()) return {};
    Node& cond = b_.BeginCond(truth);
    Outcome sides[2];
    for (const size_t i : {0, 1}) {
      b_.AppendTo(*cond.regions[i]);
      sides[i] = RunPure(1 + i, List(3));
    }
    const bool has_checks = sides[0].checks != nullptr || sides[1].checks != nullptr;
    for (const size_t i : {0, 1}) {
      if (has_checks) sides[i].values.push_back(sides[i].checks != nullptr ? sides[i].checks : True());
      Graph::SetInputs(*cond.regions[i]->yield, sides[i].values);
    }
    return Finish(cond, has_checks, 0, sides[0].items);
  }

  // The arguments are (graph, initial carries, tensors, operands), without the carries for a map. The graph takes the
  // carries, a row of each tensor and the operands. It gives the next carries and then rows to stack.
  Items Scan(bool has_carries) {
    const Items initial = has_carries ? List(1) : Items();
    const Values carries = ValuesOf(initial);
    const Values tensors = ValuesOf(List(has_carries ? 2 : 1));
    if (tensors.empty() || tensors[0]->type.rank == 0) m_.Fail(BadModel("it has no rows to go through"));
    const Dim count = m_.ok() ? SizeOf(b_, tensors[0], 0) : 0;
    if (!m_.ok()) return {};

    Node& loop = b_.BeginLoop(b_.Scalar(count), carries, TypesOf(carries));
    Region& body = *loop.regions[0];
    Value* index = body.parameters[0];
    b_.AppendTo(body);
    Items inputs = Like(initial, body.parameters, 1);
    for (Value* tensor : tensors) inputs.push_back(m_.tensors.New(Take(b_, tensor, 0, index)));
    Outcome step = RunPure(0, Joined(inputs, List(has_carries ? 3 : 2)));
    for (size_t i = carries.size(); i < step.values.size() && m_.ok(); ++i) {
      step.values[i] = Stack(loop, step.values[i], count);
    }
    return FinishLoop(loop, step, 0);
  }

  // The arguments are (condition graph, body graph, initial carries, operands). Both graphs take the carries and the
  // operands. The condition is lowered twice: before the loop, and at the end of its body.
  Items While() {
    const Items initial = List(2);
    const auto goes_on = [&](const Items& carries, Value*& checks) {
      const Outcome test = RunPure(0, Joined(carries, List(3)), checks);
      checks = test.checks;
      if (test.values.size() != 1) return b_.Fail(BadModel("its condition has {} results", test.values.size()));
      return lowering_.Truth(Like(test.items, test.values, 0)[0]);
    };
    Values carries = ValuesOf(initial);
    carries.insert(carries.begin(), goes_on(initial, lowering_.checks));
    if (!m_.ok()) return {};

    Node& loop = BeginWhile(b_, b_.Integer(INT64_MAX), carries, TypesOf(carries));
    b_.AppendTo(*loop.regions[0]);
    Outcome step = RunPure(1, Joined(Like(initial, loop.regions[0]->parameters, 2), List(3)));
    Value* next = goes_on(Like(step.items, step.values, 0), step.checks);
    step.values.insert(step.values.begin(), next);
    return FinishLoop(loop, step, 1);
  }

 private:
  // What a subgraph gives.
  struct Outcome {
    Items items;
    Values values;  // One for each item that is not None.
    Value* checks = nullptr;
  };

  const Json& GraphAt(size_t i) const { return inputs_.at(i)["arg"]["as_graph"]["graph"]; }
  Value* True() { return b_.Integer(1, DType::kBool); }

  Items List(size_t i) const {
    Items items;
    if (i < arguments_.size()) AppendFlattened(arguments_[i], items);
    return items;
  }

  Values ValuesOf(const Items& items) {
    Values values;
    for (const Item& item : items) {
      if (item.Is(Kind::kNone)) continue;
      values.push_back(item.is_number() ? m_.Scalar(item) : m_.tensors.Read(m_.tensors.ViewOf(item)));
    }
    return values;
  }

  // Undoes ValuesOf for other values, which begin at `next`.
  Items Like(const Items& models, const Values& values, size_t next) {
    Items items;
    for (const Item& model : models) {
      if (model.Is(Kind::kNone) || next == values.size()) {
        items.push_back(Item::None());
      } else {
        Value* value = values[next++];
        items.push_back(model.is_number() ? m_.Number(value) : m_.tensors.New(value));
      }
    }
    return items;
  }

  // Lowers a subgraph that may not write to its inputs. `checks` are those that its region has made so far.
  Outcome RunPure(size_t graph, const Items& inputs, Value* checks = nullptr) {
    Value* outer_checks = std::exchange(lowering_.checks, checks);
    m_.heap.Record();
    Outcome outcome;
    outcome.items = lowering_.Run(GraphAt(graph), inputs);
    outcome.values = ValuesOf(outcome.items);
    if (!m_.heap.Undo().empty()) m_.Fail(Unsupported("a branch or a loop's body may not write to its inputs"));
    outcome.checks = std::exchange(lowering_.checks, outer_checks);
    lowering_.SetOrigin(origin_);
    return outcome;
  }

  Value* AddCarry(Node& loop, Value* initial, const TensorType& type) {
    Values inputs = loop.inputs;
    inputs.push_back(initial);
    m_.heap.Spend(inputs.size() * sizeof(void*));
    Graph::SetInputs(loop, std::move(inputs));
    return b_.graph().AddParameter(*loop.regions[0], type);
  }

  // Adds a carry that starts with no rows, and returns it with this iteration's row.
  Value* Stack(Node& loop, Value* row, const Dim& count) {
    std::vector<int64_t> sizes = {count.estimate};
    sizes.insert(sizes.end(), row->type.sizes, row->type.sizes + row->type.rank);
    if (sizes.size() > kMaxRank || !TensorType::Of(row->type.dtype, sizes).IsValid() || !m_.Step()) {
      return b_.Fail(BadModel("a stack cannot have {} rows of {}", count.estimate, row->type));
    }
    TensorType type = TensorType::Of(row->type.dtype, sizes);
    type.dynamism = Dynamism::kBounded;
    sizes[0] = 0;
    Value* stack = AddCarry(loop, b_.graph().AddSlot(TensorType::Of(type.dtype, sizes), {}), type);
    Dynamic<StackRowAttributes> attributes;
    attributes.Set(attributes.index, Dim::Of(loop.regions[0]->parameters[0]));
    attributes.Set(attributes.count, count);
    return b_.Add(kStackRow, {stack, row}, attributes);
  }

  Items FinishLoop(Node& loop, Outcome& step, size_t first) {
    if (step.checks != nullptr) {
      step.values.push_back(Binary(b_, BinaryOp::kAnd, AddCarry(loop, True(), True()->type), step.checks));
    }
    b_.Yield(step.values);
    return Finish(loop, step.checks != nullptr, first, step.items);
  }

  // Returns the node's results from `first` on. If it `has_checks`, those are its last result.
  Items Finish(Node& node, bool has_checks, size_t first, const Items& models) {
    const Values results = b_.Finish(node);
    if (!m_.ok()) return {};
    if (has_checks) lowering_.AddChecks(results.back());
    return Like(models, results, first);
  }

  Lowering& lowering_;
  Machine& m_;
  Builder& b_;
  std::string_view origin_;
  const Json& inputs_;
  const Items& arguments_;
};

}  // namespace

Items CallHigherOrder(Lowering& lowering, Callee::Form form, const Json& inputs, const Items& arguments) {
  HigherOrderCall call(lowering, inputs, arguments);
  switch (form) {
    case Callee::Form::kWrapper:
      return call.Wrapper();
    case Callee::Form::kAutocast:
      return call.Autocast();
    case Callee::Form::kCond:
      return call.Cond();
    case Callee::Form::kMap:
    case Callee::Form::kScan:
      return call.Scan(form == Callee::Form::kScan);
    case Callee::Form::kWhile:
      return call.While();
    default:
      return {lowering.m.Fail(Unsupported("it is not supported"))};
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace preheat::pt2
