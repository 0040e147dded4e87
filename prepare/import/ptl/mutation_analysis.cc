#include "prepare/import/ptl/mutation_analysis.h"

#include <algorithm>
#include <iterator>

namespace preheat::ptl {
namespace {

using Op = Instruction::Op;
using Boxes = std::map<size_t, Item>;
using Attribute = Mutations::Attribute;

// What the analysis knows of a value: which of the file's tensors and containers it may alias.
struct AbstractValue {
  std::optional<Item> exact;
  Boxes is;     // The value may be one of these boxes, or a view of one.
  Boxes holds;  // The value may be a new container that holds one of these, at any depth.
};

using AbstractValues = std::vector<AbstractValue>;

// The abstract state on one path of control. Registers are not part of it, because each is assigned in only one place.
struct FlowState {
  AbstractValues stack;
  std::set<Attribute> assigned;  // The attributes that are definitely assigned so far in this call.
  bool is_reachable = true;
};

// Whether an operator is one of the views whose writes count as indirect.
bool IsComplexView(const Signature& signature) {
  return signature.name == "aten::imag" || signature.name == "aten::view_as_real" ||
         signature.name == "aten::view_as_complex";
}

class MutationAnalyzer {
 public:
  MutationAnalyzer(const Bytecode& bytecode, Heap& heap) : bytecode_(bytecode), heap_(heap) {}

  Expected<Mutations> Run(const std::vector<const Function*>& methods, const Item& root) {
    PREHEAT_TRY(Converge(methods, root));
    mutations_.written = written_;
    if (has_complex_views_) {
      follows_complex_views_ = true;
      PREHEAT_TRY(Converge(methods, root));
      mutations_.written_indirectly.merge(written_);
    }
    for (const auto& [serial, statistic] : running_statistics_) {
      if (observed_.count(serial) != 0) mutations_.written_indirectly.emplace(serial, statistic);
    }
    for (const auto& [attribute, object] : read_first_) {
      if (assigned_.count(attribute) != 0) mutations_.reassigned.emplace(attribute, object);
    }
    return std::move(mutations_);
  }

 private:
  // Analyzes all methods until a fixed point is reached, because one method may read what another stores.
  Error Converge(const std::vector<const Function*>& methods, const Item& root) {
    do {
      changed_ = false;
      for (const Function* method : methods) {
        FlowState flow{AbstractValues(method->parameters.size() + 1), {}};
        flow.stack[0] = Exactly(root);
        heap_.Spend(flow.stack.size() * sizeof(AbstractValue));
        Call(*method, flow);
        for (const AbstractValue& result : flow.stack) Observe(result);
      }
      if (heap_.exhausted()) return Unsupported("its code takes too many steps to analyze");
    } while (changed_);
    return {};
  }

  static AbstractValue Exactly(const Item& item) {
    AbstractValue value{item, {}, {}};
    if (item.has_box()) value.is.emplace(item.box->serial, item);
    return value;
  }

  static size_t CostOf(const AbstractValue& value) {
    return sizeof(AbstractValue) + (value.is.size() + value.holds.size()) * sizeof(Box);
  }

  bool Add(Boxes& to, const Boxes& more) {
    heap_.Spend(more.size() * sizeof(Box));
    const size_t before = to.size();
    to.insert(more.begin(), more.end());
    return to.size() != before;
  }

  // Widens `to` so that it also covers `other`. Returns true if `to` changed.
  bool Join(AbstractValue& to, const AbstractValue& other) {
    const bool loses_exactness = to.exact && !(other.exact && to.exact->IsIdentical(*other.exact));
    if (loses_exactness) to.exact.reset();
    const bool is_more = Add(to.is, other.is);
    return Add(to.holds, other.holds) || is_more || loses_exactness;
  }

  AbstractValue Holding(const AbstractValues& parts) {
    AbstractValue container;
    for (const AbstractValue& part : parts) {
      Add(container.holds, part.is);
      Add(container.holds, part.holds);
    }
    return container;
  }

  AbstractValue PartOf(const AbstractValue& container) {
    AbstractValue part{std::nullopt, container.holds, {}};
    Add(part.is, escaped_);
    part.holds = part.is;
    for (const auto& [serial, item] : container.is) {
      if (item.Is(Kind::kTensor)) continue;
      heap_.Spend(item.box->items.size());
      for (const Item& inner : item.box->items) {
        if (inner.has_box()) Add(part.is, {{inner.box->serial, inner}});
      }
    }
    return part;
  }

  void Escape(const AbstractValues& values) { changed_ = Add(escaped_, Holding(values).holds) || changed_; }

  AbstractValues Pop(FlowState& flow, size_t count) {
    flow.is_reachable = flow.is_reachable && count <= flow.stack.size();
    if (!flow.is_reachable) return AbstractValues(2);
    const auto first = flow.stack.end() - static_cast<ptrdiff_t>(count);
    AbstractValues values(std::make_move_iterator(first), std::make_move_iterator(flow.stack.end()));
    flow.stack.erase(first, flow.stack.end());
    return values;
  }

  void Push(FlowState& flow, const AbstractValue& value, size_t count = 1) {
    heap_.Spend(std::min<size_t>(count, UINT16_MAX) * CostOf(value));
    flow.is_reachable = flow.is_reachable && count <= UINT16_MAX && !heap_.exhausted();
    if (flow.is_reachable) flow.stack.insert(flow.stack.end(), count, value);
  }

  static void Mark(Boxes& marked, const AbstractValue& value, bool tensors) {
    for (const auto& [serial, item] : value.is) {
      const bool is_container = (item.Is(Kind::kList) || item.Is(Kind::kDict)) && item.box->path != nullptr;
      if (tensors ? item.Is(Kind::kTensor) : is_container) marked.emplace(serial, item);
    }
  }

  // Notes that the elements of the tensors in a value may be read.
  void Observe(const AbstractValue& value) {
    Add(observed_, value.is);
    Add(observed_, value.holds);
  }

  // Notes the writes that an operator may make under a flag, and the arguments that it reads.
  void NoteConditionalWrites(const Signature& signature, const AbstractValues& arguments) {
    std::vector<bool> is_statistic(arguments.size());
    for (const ConditionalWrite& write : kConditionalWrites) {
      if (write.op != signature.name) continue;
      const auto flag = static_cast<size_t>(signature.Find(write.flag));
      const auto target = static_cast<size_t>(signature.Find(write.target));
      if (std::max(flag, target) >= arguments.size()) continue;
      const std::optional<Item>& known = arguments[flag].exact;
      if (known && known->IsIdentical(Item::Bool(false))) continue;
      Mark(write.update.empty() ? mutations_.written_indirectly : running_statistics_, arguments[target], true);
      is_statistic[target] = known.has_value() && !write.update.empty();
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!is_statistic[i]) Observe(arguments[i]);
    }
  }

  void CallTensorOperator(const Signature& signature, const AbstractValues& arguments, FlowState& flow) {
    NoteConditionalWrites(signature, arguments);
    AbstractValue result;
    if (IsComplexView(signature) && !arguments.empty()) {
      has_complex_views_ = true;
      if (follows_complex_views_) Mark(result.is, arguments[0], true);
      return Push(flow, result, signature.result_count);
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      const bool is_written = (i == 0 && signature.in_place) || i + signature.out_count >= arguments.size();
      if (is_written) Mark(written_, arguments[i], true);
      if (!is_written && (i > 0 || signature.sharing == Sharing::kNever)) continue;
      // The argument or the result may be a list of tensors.
      Add(result.is, Holding({arguments[i]}).holds);
      for (const auto& [serial, item] : arguments[i].is) {
        if (item.is_sequence()) Add(result.is, PartOf(Exactly(item)).is);
      }
      result.holds = result.is;
    }
    Push(flow, result, signature.result_count);
  }

  // Evaluates `is None`, `is not None` and `not` on known values, which is enough to skip code that only runs in
  // training.
  static std::optional<Item> Evaluate(const std::string& name, const AbstractValues& arguments) {
    const auto is_exact = [](const AbstractValue& value) { return value.exact.has_value(); };
    if (arguments.empty() || !std::all_of(arguments.begin(), arguments.end(), is_exact)) return std::nullopt;
    const Item& first = *arguments[0].exact;
    if (name == "aten::__not__" && first.Is(Kind::kBool)) return Item::Bool(first.integer == 0);
    if ((name != "aten::__is__" && name != "aten::__isnot__") || !arguments.back().exact->Is(Kind::kNone)) {
      return std::nullopt;
    }
    return Item::Bool(first.Is(Kind::kNone) == (name == "aten::__is__"));
  }

  void CallPythonOperator(const Callee& callee, const AbstractValues& arguments, FlowState& flow) {
    const PythonOperator& op = *callee.python;
    AbstractValue result{Evaluate(callee.name, arguments), {}, {}};
    if (op.flow == Flow::kSelf && !arguments.empty()) result = arguments[0];
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (op.flow == Flow::kNothing && !result.exact) Observe(arguments[i]);
      if (op.flow == Flow::kPart) Join(result, i == 0 ? PartOf(arguments[0]) : arguments[i]);
      if (op.flow == Flow::kParts) Join(result, Holding({PartOf(arguments[i])}));
      if (op.mutates && i == 0) Mark(mutations_.changed, arguments[0], false);
      if (op.mutates && i > 0) Escape({arguments[i], PartOf(arguments[i])});
    }
    Push(flow, result, op.results);
  }

  AbstractValue GetAttribute(const AbstractValue& owner, size_t index, const FlowState& flow) {
    AbstractValue value;
    if (!owner.exact) value.is = value.holds = escaped_;
    for (const auto& [serial, object] : owner.is) {
      if (!object.Is(Kind::kObject) || index >= object.box->items.size()) continue;
      const Attribute attribute{serial, index};
      const auto assigned = assigned_.find(attribute);
      AbstractValue stored = Exactly(object.box->items[index]);
      if (flow.assigned.count(attribute) == 0) read_first_.emplace(attribute, object);
      if (owner.exact && assigned == assigned_.end()) return stored;
      Join(value, stored);
      if (assigned != assigned_.end()) Join(value, assigned->second);
    }
    return value;
  }

  void SetAttribute(const AbstractValue& owner, size_t index, const AbstractValue& value, FlowState& flow) {
    Observe(value);
    if (!owner.exact) Escape({value});
    for (const auto& [serial, object] : owner.is) {
      if (!object.Is(Kind::kObject)) continue;
      const auto [assigned, is_new] = assigned_.try_emplace({serial, index});
      changed_ = Join(assigned->second, value) || is_new || changed_;
      if (owner.exact) flow.assigned.insert(assigned->first);
    }
  }

  FlowState Fork(const FlowState& flow, AbstractValues stack = {}) {
    heap_.Spend(flow.assigned.size() * sizeof(Box));
    return {std::move(stack), flow.assigned};
  }

  void Meet(FlowState& to, FlowState other) {
    if (!to.is_reachable)
      to = std::move(other);
    else if (other.is_reachable) {
      for (size_t i = 0; i < std::min(to.stack.size(), other.stack.size()); ++i) Join(to.stack[i], other.stack[i]);
      for (auto at = to.assigned.begin(); at != to.assigned.end();) {
        at = other.assigned.count(*at) != 0 ? std::next(at) : to.assigned.erase(at);
      }
    }
  }

  void Continue(FlowState& flow, FlowState inner) {
    flow.is_reachable = inner.is_reachable;
    flow.assigned = std::move(inner.assigned);
    for (const AbstractValue& value : inner.stack) Push(flow, value);
  }

  void CallMethod(const std::string& name, const AbstractValues& arguments, FlowState& flow) {
    FlowState all{{}, {}, false};
    // An object that the code made itself has its methods inlined.
    for (const auto& [serial, object] : arguments.empty() ? Boxes() : arguments[0].is) {
      heap_.Spend(name.size() + arguments.size() * sizeof(AbstractValue));
      const Function* method = object.Is(Kind::kObject) ? bytecode_.Find(*object.box->class_name, name) : nullptr;
      if (method == nullptr || heap_.exhausted()) continue;
      FlowState call = Fork(flow, arguments);
      call.stack[0] = Exactly(object);
      Call(*method, call);
      Meet(all, std::move(call));
    }
    if (all.is_reachable) return Continue(flow, std::move(all));
    Escape(arguments);
    Push(flow, PartOf({}));
  }

  void Execute(const Function& function, const Instruction& instruction, AbstractValues& registers, FlowState& flow) {
    const auto x = static_cast<size_t>(instruction.x);
    const auto n = static_cast<size_t>(instruction.n);
    switch (instruction.op) {
      case Op::kNothing:
        return;
      case Op::kCall:
        if (instruction.callee->python != nullptr) return CallPythonOperator(*instruction.callee, Pop(flow, n), flow);
        if (instruction.callee->signature)
          return CallTensorOperator(*instruction.callee->signature, Pop(flow, n), flow);
        break;
      case Op::kCallMethod:
        return CallMethod(*function.constants[x].text, Pop(flow, n), flow);
      case Op::kLoad:
        return Push(flow, registers[x]);
      case Op::kLoadConstant:
        return Push(flow, Exactly(function.constants[x]));
      case Op::kStore: {
        AbstractValues values = Pop(flow, n);
        if (flow.is_reachable) std::move(values.begin(), values.end(), registers.begin() + instruction.x);
        return;
      }
      case Op::kDrop:
        Pop(flow, 1);
        return;
      case Op::kGetAttribute:
        return Push(flow, GetAttribute(Pop(flow, 1)[0], x, flow));
      case Op::kSetAttribute: {
        const AbstractValues operands = Pop(flow, 2);
        return SetAttribute(operands[0], x, operands[1], flow);
      }
      case Op::kMakeList:
      case Op::kMakeDict:
      case Op::kMakeTuple:
        return Push(flow, Holding(Pop(flow, n)));
      case Op::kMakeObject:
        return Push(flow, {});
      case Op::kUnpack:
        return Push(flow, PartOf(Pop(flow, 1)[0]), n);
      case Op::kSliceTuple:
        return Push(flow, Holding({PartOf(Pop(flow, 1)[0])}));
      case Op::kIsInstance:
        Pop(flow, 1);
        return Push(flow, {});
      default:
        break;
    }
    flow.is_reachable = false;  // The interpreter would also stop at this instruction.
  }

  void Branch(const Function& function, int32_t at, AbstractValues& registers, FlowState& flow) {
    const Instruction& branch = function.code[at];
    const std::optional<Item> condition = Pop(flow, 1)[0].exact;
    if (!flow.is_reachable) return;
    FlowState all{{}, {}, false};
    for (const bool truth : {true, false}) {
      if (condition && condition->IsIdentical(Item::Bool(!truth))) continue;
      FlowState arm = Fork(flow);
      Walk(function, truth ? at + 1 : branch.x, truth ? branch.x - 1 : branch.n, registers, arm);
      Meet(all, std::move(arm));
    }
    Continue(flow, std::move(all));
  }

  void Loop(const Function& function, int32_t at, AbstractValues& registers, FlowState& flow) {
    const Instruction& loop = function.code[at];
    // The stack position of the condition also serves for the index.
    AbstractValues carried = Pop(flow, static_cast<size_t>(loop.n) + 1);
    Pop(flow, 2);
    carried[0] = {};
    for (bool has_widened = flow.is_reachable; has_widened;) {
      FlowState round = Fork(flow);
      for (const AbstractValue& value : carried) Push(round, value);
      Walk(function, at + 1, loop.x - 1, registers, round);
      has_widened = false;
      for (size_t i = 1; round.is_reachable && i < std::min(carried.size(), round.stack.size()); ++i) {
        has_widened = Join(carried[i], round.stack[i]) || has_widened;
      }
    }
    for (size_t i = 1; i < carried.size(); ++i) Push(flow, carried[i]);
  }

  void Walk(const Function& function, int32_t begin, int32_t end, AbstractValues& registers, FlowState& flow) {
    if (++depth_ > kMaxNesting) flow.is_reachable = false;
    for (int32_t at = begin; at < end && flow.is_reachable;) {
      const Instruction& instruction = function.code[at];
      heap_.Spend(sizeof(Item));
      if (instruction.op == Op::kBranch) {
        Branch(function, at, registers, flow);
        at = instruction.n;
      } else if (instruction.op == Op::kLoop) {
        Loop(function, at, registers, flow);
        at = instruction.x;
      } else {
        Execute(function, instruction, registers, flow);
        ++at;
      }
      if (heap_.exhausted()) flow.is_reachable = false;
    }
    --depth_;
  }

  void Call(const Function& function, FlowState& flow) {
    heap_.Spend(function.register_count * sizeof(AbstractValue));
    if (heap_.exhausted()) return;
    AbstractValues registers(function.register_count);
    Walk(function, 0, static_cast<int32_t>(function.code.size()), registers, flow);
  }

  const Bytecode& bytecode_;
  Heap& heap_;
  Mutations mutations_;
  Boxes written_;
  Boxes escaped_;  // Boxes that were stored in some container or object, so any container or object may yield them.
  // A norm in training mode updates these tensors, but that needs state only if they are among the observed ones.
  Boxes running_statistics_;
  Boxes observed_;
  std::map<Attribute, AbstractValue> assigned_;
  std::map<Attribute, Item> read_first_;
  bool has_complex_views_ = false;
  bool follows_complex_views_ = false;
  bool changed_ = false;
  int depth_ = 0;
};

}  // namespace

Expected<Mutations> AnalyzeMutations(const Bytecode& bytecode, const std::vector<const Function*>& methods,
                                     const Item& root, Heap& heap) {
  return MutationAnalyzer(bytecode, heap).Run(methods, root);
}

}  // namespace preheat::ptl
