#include "prepare/import/pte/instructions.h"

#include <algorithm>

#include "prepare/import/operators/selection.h"
#include "prepare/import/pte/cpu_delegate.h"
#include "prepare/import/pte/operator_names.h"
#include "prepare/import/xnnpack/delegate.h"
#include "prepare/import/xnnpack/payload.h"

namespace preheat::pte {
namespace {

constexpr std::string_view kViewName = "executorch_prim::et_view.default";
constexpr std::string_view kStackRowName = "executorch_prim::et_copy_index.tensor";

class Decoder {
 public:
  Decoder(const wire::Method& method, const DecodeContext& context, MethodCode& code)
      : method_(method), context_(context), code_(code), cells_(code.cells) {}

  Error Run() {
    PREHEAT_ASSIGN(cells_, DecodeCells(method_, context_.budget, unsupported_));
    PREHEAT_ASSIGN(Indices inputs, DecodeIndices(method_.inputs(), cells_.size(), context_.budget));
    PREHEAT_ASSIGN(code_.outputs, DecodeIndices(method_.outputs(), cells_.size(), context_.budget));
    code_.inputs = std::move(inputs);
    for (const int index : code_.inputs) cells_[index].is_input = true;
    for (const Indices* ports : {&code_.inputs, &code_.outputs}) {
      for (const int index : *ports) {
        if (cells_[index].kind >= Cell::Kind::kList) unsupported_.Add("a list as one input or output");
        PREHEAT_TRY(context_.budget.Spend(cells_[index].text.size()));
      }
    }
    PREHEAT_TRY(FindOperators());
    Error error = DecodeSteps();
    PREHEAT_TRY(unsupported_.ToError());
    return error;
  }

 private:
  struct Callee {
    std::string name;
    const Operator* op = nullptr;
  };

  Error FindOperators() {
    for (const wire::Operator* stored : Items(method_.operators())) {
      Callee callee{FullName(*stored)};
      PREHEAT_TRY(context_.budget.Spend(callee.name.size()));
      callee.op = context_.callees.Find(callee.name);
      callees_.push_back(std::move(callee));
    }
    return {};
  }

  // Returns the first error, but decodes every step so that all unsupported features are listed.
  Error DecodeSteps() {
    if (Items(method_.chains()).size() > 1) return Unsupported("a method of several chains is not supported");
    const wire::Chain* chain = ItemAt(method_.chains(), 0);
    Error first;
    const auto& instructions = Items(chain != nullptr ? chain->instructions() : nullptr);
    code_.steps.reserve(instructions.size());
    for (const wire::Instruction* instruction : instructions) {
      Step& step = code_.steps.emplace_back();
      Error error = DecodeStep(*instruction, step);
      if (error.ok()) error = MarkCells(step);
      if (first.ok() && !error.ok()) first = error.In(code_.Place(code_.steps.size() - 1));
    }
    return first;
  }

  // Marks a cell as read. Export stores a symbolic integer input as None, whereas a real None is baked into the graph
  // and never read, so a None input that is read is an integer.
  void MarkRead(int index) {
    Cell& cell = cells_[index];
    cell.read = true;
    if (cell.is_input && cell.kind == Cell::Kind::kNone) cell.kind = Cell::Kind::kInt;
  }

  Error MarkCells(const Step& step) {
    for (const int input : step.inputs) {
      const Cell& cell = cells_[input];
      PREHEAT_TRY(context_.budget.Spend(cell.items.size() + cell.numbers.size()));
      if (cell.kind == Cell::Kind::kString) PREHEAT_TRY(context_.budget.Spend(cell.text.size()));
      code_.ForEachItem(input, [&](int item) { MarkRead(item); });
    }
    const bool gives_number = step.kind == Step::Kind::kMove ? cells_[step.inputs[0]].is_number()
                                                             : step.op != nullptr && step.op->form == Form::kNumber;
    for (const int result : step.results) {
      if (result == kNoCell || !(gives_number ? cells_[result].is_number() : cells_[result].is_tensor())) {
        return BadModel("its result must be a {}", gives_number ? "number" : "tensor");
      }
      cells_[result].written = true;
    }
    return {};
  }

  Expected<Indices> One(int32_t index) const {
    if (index < 0 || static_cast<size_t>(index) >= cells_.size()) return BadModel("there is no value {}", index);
    return Indices{index};
  }

  Error DecodeStep(const wire::Instruction& instruction, Step& step) {
    if (const wire::KernelCall* call = instruction.action_as_KernelCall()) return DecodeCall(*call, step);
    if (const auto* call = instruction.action_as_DelegateCall()) return DecodeDelegate(*call, step);
    if (const wire::Move* move = instruction.action_as_Move()) {
      step.kind = Step::Kind::kMove;
      PREHEAT_ASSIGN(step.inputs, One(move->source()));
      PREHEAT_ASSIGN(step.results, One(move->target()));
    } else if (const wire::JumpFalse* jump = instruction.action_as_JumpFalse()) {
      step.kind = Step::Kind::kJump;
      PREHEAT_ASSIGN(step.inputs, One(jump->condition()));
      if (jump->destination() < 0) return BadModel("it jumps to instruction {}", jump->destination());
      step.destination = static_cast<size_t>(jump->destination());
    } else if (instruction.action_type() != wire::Action::Free) {
      return BadModel("it is of an unknown kind");
    }
    return {};
  }

  Error DecodeCall(const wire::KernelCall& call, Step& step) {
    const auto index = static_cast<size_t>(call.operator_index());
    if (index >= callees_.size()) return BadModel("there is no operator {}", call.operator_index());
    const Callee& callee = callees_[index];
    if (callee.name == kViewName || callee.name == kStackRowName) {
      step.kind = callee.name == kViewName ? Step::Kind::kView : Step::Kind::kStackRow;
      step.name = callee.name == kViewName ? kViewName : kStackRowName;
    } else if (callee.op != nullptr) {
      step.kind = Step::Kind::kCall;
      step.op = callee.op;
      step.name = callee.op->name;
    } else {
      Callees::Refuse(callee.name, unsupported_);
      return {};
    }
    PREHEAT_ASSIGN(step.inputs, DecodeIndices(call.arguments(), cells_.size(), context_.budget));
    if (step.op == nullptr ? step.inputs.size() != 3 : step.inputs.size() < 2) {
      return BadModel("it cannot have {} arguments", step.inputs.size());
    }
    const auto result = step.kind == Step::Kind::kStackRow ? step.inputs.begin() : step.inputs.end() - 1;
    step.results = {*result};
    step.inputs.erase(result);
    if (step.op != nullptr && step.op->form == Form::kOut) return SplitOffOuts(step);
    const bool needs_tensor = step.op == nullptr || step.op->form == Form::kInPlace;
    return needs_tensor && !cells_[step.inputs[0]].is_tensor() ? BadModel("it needs a tensor to work on") : Error();
  }

  // Moves the out tensors from the step's inputs to its results. They are the last arguments, one by one or as a list,
  // and the return value repeats them.
  Error SplitOffOuts(Step& step) {
    const Cell& slot = cells_[step.results[0]];
    if (slot.kind == Cell::Kind::kList) {
      PREHEAT_TRY(context_.budget.Spend(slot.items.size()));
      step.results = slot.items;
      const Cell& last = cells_[step.inputs.back()];
      if (last.kind == Cell::Kind::kList && last.items == slot.items) {
        step.inputs.pop_back();
        return {};
      }
    }
    const size_t count = step.results.size();
    if (count > step.inputs.size() || !std::equal(step.results.rbegin(), step.results.rend(), step.inputs.rbegin())) {
      return BadModel("its last arguments are not its out tensors");
    }
    step.inputs.resize(step.inputs.size() - count);
    if (step.name.rfind("cortex_m::", 0) == 0) DropScratch(step);
    return {};
  }

  // The last arguments of a cortex_m:: operator may be u8 tensors that its own kernel uses as scratch. Nothing writes
  // them, so they would pass for state.
  void DropScratch(Step& step) const {
    const auto is_scratch = [](const Cell& cell) { return cell.is_tensor() && cell.type().dtype == DType::kU8; };
    while (step.inputs.size() > 2 && is_scratch(cells_[step.inputs.back()])) step.inputs.pop_back();
  }

  Error DecodeDelegate(const wire::DelegateCall& call, Step& step) {
    const wire::Delegate* delegate = ItemAt(method_.delegates(), static_cast<uint64_t>(call.delegate_index()));
    if (delegate == nullptr) return BadModel("there is no delegate {}", call.delegate_index());
    const std::string_view backend = Text(delegate->backend());
    if (backend != kXnnpackName && backend != kCpuBackendName) {
      unsupported_.Add(
          Format("backend {}", Quote(backend)),
          "only its own runtime can run another backend's code, so export the model without that partitioner");
      return {};
    }
    step.kind = Step::Kind::kDelegate;
    step.name = backend == kXnnpackName ? kXnnpackName : kCpuBackendName;
    PREHEAT_ASSIGN(step.arguments, DecodeIndices(call.arguments(), cells_.size(), context_.budget));
    PREHEAT_ASSIGN(step.payload, context_.data.Payload(*delegate));
    return backend == kXnnpackName ? SplitXnnpackArguments(step) : SplitCpuArguments(*delegate, step);
  }

  Error SplitCpuArguments(const wire::Delegate& delegate, Step& step) {
    constexpr bool kKept = IsSelected(kCpuBackendName);
    if (!kKept) return LeftOut("the reader of CpuBackend delegates");
    PREHEAT_TRY(context_.delegate_budget.Spend(step.payload.size()));
    PREHEAT_ASSIGN(const size_t inputs, CheckCpuDelegate(delegate, step.payload, context_.callees, unsupported_));
    if (inputs > step.arguments.size())
      return BadModel("it has {} arguments for {} inputs", step.arguments.size(), inputs);
    const auto first_result = step.arguments.begin() + static_cast<ptrdiff_t>(inputs);
    step.inputs.assign(step.arguments.begin(), first_result);
    step.results.assign(first_result, step.arguments.end());
    return {};
  }

  Error SplitXnnpackArguments(Step& step) {
    PREHEAT_ASSIGN(const XnnpackPayload payload, XnnpackPayload::Open(step.payload));
    PREHEAT_TRY(context_.delegate_budget.Spend(payload.graph_bytes()));
    PREHEAT_ASSIGN(const std::vector<size_t> outputs, XnnpackOutputs(step.payload, step.arguments.size()));
    const std::set<size_t> written(outputs.begin(), outputs.end());
    for (size_t i = 0; i < step.arguments.size(); ++i) {
      (written.count(i) > 0 ? step.results : step.inputs).push_back(step.arguments[i]);
    }
    return {};
  }

  using Form = Operator::Form;

  const wire::Method& method_;
  const DecodeContext& context_;
  MethodCode& code_;
  Cells& cells_;
  std::vector<Callee> callees_;
  UnsupportedList unsupported_;
};

}  // namespace

std::string MethodCode::Place(size_t step) const {
  const std::string_view name = steps[step].name;
  return name.empty() ? Format("instruction {}", step) : Format("instruction {} ({})", step, name);
}

Error DecodeMethod(const wire::Method& method, const DecodeContext& context, MethodCode& code) {
  return Decoder(method, context, code).Run();
}

}  // namespace preheat::pte
