#include "prepare/import/pte/lower_method.h"

#include <algorithm>

#include "kernels/portable/stack_row.h"
#include "prepare/graph/infer.h"
#include "prepare/import/operators/selection.h"
#include "prepare/import/pte/cell_access.h"
#include "prepare/import/pte/cpu_delegate.h"
#include "prepare/import/pte/operator_names.h"
#include "prepare/import/pte/ports.h"
#include "prepare/import/xnnpack/delegate.h"

namespace preheat::pte {
namespace {

class Lowering {
 public:
  Lowering(const AnalyzedMethod& source, const StoredData& data, Callees& callees, Graph& graph, Region& body)
      : source_(source),
        code_(source.code),
        data_(data),
        callees_(callees),
        b_(graph, body),
        cells_(b_, code_, source.aliases, data) {}

  Error Run(Method& method) {
    Graph& graph = b_.graph();
    for (size_t i = 0; i < method.inputs.size(); ++i) {
      if (method.inputs[i].literal) continue;
      cells_.variables.Set(code_.inputs[i], graph.AddParameter(b_.region(), LogicalType(method.inputs[i].type)));
    }
    const Indices& states = source_.aliases.states;
    for (size_t i = 0; i < states.size(); ++i) {
      // Another method may have given a shared state another shape.
      Value* state = graph.AddParameter(b_.region(), LogicalType(graph.states[method.states[i]].type));
      cells_.variables.Set(states[i], ReshapeTo(b_, state, code_.cells[states[i]].type()));
    }
    PREHEAT_TRY(LowerBlock(source_.body));

    b_.SetOrigin("output");
    Values results;
    for (size_t i = 0; i < method.outputs.size(); ++i) {
      if (!method.outputs[i].literal) results.push_back(Output(i, method.outputs[i]));
    }
    for (size_t i = 0; i < states.size(); ++i) {
      results.push_back(ReshapeTo(b_, cells_.Read(states[i]), graph.states[method.states[i]].type));
    }
    b_.Yield(results);
    return b_.TakeError().In("the outputs");
  }

 private:
  Value* Output(size_t position, Port& port) {
    Value* value = cells_.Read(code_.outputs[position]);
    if (port.kind == PortKind::kTensor &&
        (value->type.dtype != port.type.dtype || value->type.rank != port.type.rank)) {
      b_.Fail(BadModel("output {} is declared as {}, but comes to {}", position, port.type, value->type));
    }
    if (port.kind != PortKind::kTensor && (value->type.rank != 0 || IsComplex(value->type.dtype))) {
      b_.Fail(BadModel("output {} is declared as a number, but comes to {}", position, value->type));
    }
    if (b_.ok()) RefinePort(port, value->type);
    return Cast(b_, value, port.type.dtype);
  }

  Error LowerBlock(const Block& block) {
    for (const Statement& statement : block) {
      if (statement.kind == Statement::Kind::kCond) {
        PREHEAT_TRY(LowerCond(statement));
      } else if (statement.kind == Statement::Kind::kLoop) {
        PREHEAT_TRY(LowerLoop(statement));
      } else {
        LowerStep(code_.steps[statement.step]);
      }
      PREHEAT_TRY(Check(statement));
    }
    return {};
  }

  Error Check(const Statement& statement) { return b_.ok() ? Error() : b_.TakeError().In(code_.Place(statement.step)); }

  void LowerStep(const Step& step) {
    b_.SetOrigin(step.name);
    if (step.kind == Step::Kind::kCall) {
      LowerCall(step);
    } else if (step.kind == Step::Kind::kDelegate) {
      step.name == kXnnpackName ? LowerXnnpackCall(step) : LowerCpuCall(step);
    } else if (step.kind == Step::Kind::kView) {
      LowerView(step);
    } else if (step.kind == Step::Kind::kMove) {
      cells_.Define(step.results[0], cells_.Read(step.inputs[0]));
    }
  }

  std::vector<Argument> Arguments(const Step& step) {
    std::vector<Argument> arguments;
    arguments.reserve(step.inputs.size());
    for (const int input : step.inputs) arguments.push_back(cells_.ReadArgument(input));
    return arguments;
  }

  void LowerCall(const Step& step) {
    using Form = Operator::Form;
    const Indices targets = step.op->form == Form::kInPlace ? Indices{step.inputs[0]} : step.results;
    std::vector<TensorType> declared;
    for (const int target : targets) {
      if (code_.cells[target].is_tensor()) declared.push_back(code_.cells[target].type());
    }
    OpCall call(b_, *step.op, Arguments(step), std::move(declared));
    if (b_.ok()) step.op->lower(call);
    if (call.results().size() != targets.size()) {
      b_.Fail(BadModel("it has {} results, but the file takes {}", call.results().size(), targets.size()));
    }
    for (const auto& [argument, contents] : call.mutations()) {
      if (b_.ok()) cells_.Update(step.inputs[argument], contents);
    }
    for (size_t i = 0; i < targets.size() && b_.ok(); ++i) {
      Value* result = call.results()[i];
      if (result == nullptr) continue;
      if (step.op->form == Form::kInPlace) {
        cells_.Update(targets[i], result);
        if (step.results[0] != targets[i]) cells_.DefineView(step.results[0], result);
      } else {
        cells_.DefineAsDeclared(targets[i], result);
      }
    }
  }

  void LowerCpuCall(const Step& step) {
    constexpr bool kKept = IsSelected(kCpuBackendName);
    if (!kKept) return;  // Decoding has refused the call.
    Values inputs;
    for (const int input : step.inputs) inputs.push_back(cells_.Read(input));
    const Values outputs = LowerCpuDelegate(b_, step.payload, inputs, callees_, data_);
    if (outputs.size() != step.results.size()) {
      b_.Fail(BadModel("it has {} results, but the file takes {}", outputs.size(), step.results.size()));
    }
    for (size_t i = 0; i < outputs.size() && b_.ok(); ++i) cells_.DefineAsDeclared(step.results[i], outputs[i]);
  }

  void LowerXnnpackCall(const Step& step) {
    constexpr bool kKept = IsSelected(kXnnpackName);
    if (!kKept) return static_cast<void>(b_.Fail(LeftOut("the reader of XNNPACK delegates")));
    DelegateCall call;
    call.payload = step.payload;
    for (const int argument : step.arguments) call.types.push_back(code_.cells[argument].type());
    call.read = [&](size_t i) {
      const int cell = step.arguments[i];
      return code_.cells[cell].is_tensor() ? cells_.Read(cell) : b_.Fail(BadModel("argument {} must be a tensor", i));
    };
    call.write = [&](size_t i, Value* result) { cells_.DefineAsDeclared(step.arguments[i], result); };
    call.find_data = [&](std::string_view key) { return data_.Find(key); };
    LowerXnnpack(b_, call);
  }

  void LowerView(const Step& step) {
    static constexpr Operator kView = {"view", nullptr};
    OpCall call(b_, kView, Arguments(step), {});
    const TensorType& declared = code_.cells[step.results[0]].type();
    Dims sizes = call.GetDims(1);
    for (size_t axis = 0; axis < sizes.size() && axis < static_cast<size_t>(declared.rank); ++axis) {
      if (!sizes[axis].known() && !sizes[axis].value->estimate) sizes[axis].estimate = declared.sizes[axis];
    }
    cells_.DefineView(step.results[0], Reshape(b_, call.Tensor(0), sizes));
  }

  // Returns a cond's predicate as a bool of rank 0. A tensor is true if all its elements are.
  Value* Predicate(int index) {
    Value* truth = Cast(b_, cells_.Read(index), DType::kBool);
    if (truth->type.is_static() && truth->type.ElementCount() == 1) return Reshape(b_, truth, {});
    return Reduce(b_, ReduceOp::kMinimum, Reshape(b_, truth, {-1}), {0}, false);
  }

  Error LowerCond(const Statement& statement) {
    b_.SetOrigin("cond");
    Value* predicate = Predicate(code_.steps[statement.step].inputs[0]);
    PREHEAT_TRY(Check(statement));
    Node& cond = b_.BeginCond(predicate);
    Variables::Scope scopes[2];
    for (size_t i = 0; i < 2; ++i) {
      cells_.variables.EnterBranch(*cond.regions[i]);
      PREHEAT_TRY(LowerBlock(statement.blocks[i]));
      scopes[i] = cells_.variables.LeaveBranch();
    }
    cells_.variables.FinishCond(cond, scopes[0], scopes[1]);
    return {};
  }

  Error LowerLoop(const Statement& statement) {
    const char* const origin = statement.carries.empty() ? "map" : "scan";
    b_.SetOrigin(origin);
    Value* count = cells_.Read(statement.count);
    for (const Carry& carry : statement.carries) {
      cells_.DefineAsDeclared(carry.cell, Cast(b_, cells_.Read(carry.initial), code_.cells[carry.cell].type().dtype));
    }
    if (count->type.dtype != DType::kI64) b_.Fail(BadModel("a loop's count must be an integer"));
    PREHEAT_TRY(Check(statement));

    Node& loop = b_.BeginLoop(count, {}, {});
    Value* index = loop.regions[0]->parameters[0];
    cells_.variables.EnterLoop(loop);
    cells_.Define(statement.counter, index);
    PREHEAT_TRY(Check(statement));
    PREHEAT_TRY(LowerBlock(statement.blocks[0]));

    // As in PyTorch, the rows and the next value of every carry are read before any carry is updated.
    b_.SetOrigin(origin);
    bool rows_are_static = true;
    for (const Stack& stack : statement.stacks) {
      Value* row = cells_.Read(stack.row);
      rows_are_static = rows_are_static && row->type.is_static();
      StackRow(stack.cell, row, index, count);
    }
    Values next;
    for (const Carry& carry : statement.carries) {
      next.push_back(Cast(b_, cells_.Read(carry.next), code_.cells[carry.cell].type().dtype));
    }
    for (size_t i = 0; i < next.size(); ++i) cells_.Update(statement.carries[i].cell, next[i]);
    PREHEAT_TRY(Check(statement));
    cells_.variables.FinishLoop();
    PREHEAT_TRY(Check(statement));

    // The file declares every stack dynamic, because ExecuTorch's runtime grows it row by row. It is static if the
    // count and the rows are.
    if (!Dim::Of(count).known() || !rows_are_static) return {};
    for (const Stack& stack : statement.stacks) {
      Value& result = *cells_.variables.Peek(stack.cell);
      PREHEAT_TRY(Declare(result, TensorType::Of(result.type.dtype, result.type.shape())));
    }
    return {};
  }

  // Adds a carry that starts with no rows, and gets one in each iteration.
  void StackRow(int cell, Value* row, Value* index, Value* count) {
    const TensorType& declared = code_.cells[cell].type();
    if (declared.dtype != row->type.dtype || declared.rank != row->type.rank + 1) {
      b_.Fail(BadModel("rows of {} cannot make a stack of {}", row->type, declared));
    } else if (cells_.variables.Peek(cell) != nullptr || source_.aliases.owners[cell] != cell) {
      b_.Fail(Unsupported("value {} is a loop's result, but is already in use", cell));
    }
    if (!b_.ok()) return;
    Dim rows = Dim::Of(count);
    if (!count->estimate) rows.estimate = declared.sizes[0];
    TensorType type = LogicalType(declared);
    std::copy(row->type.shape().begin(), row->type.shape().end(), type.sizes + 1);
    type.sizes[0] = 0;
    const TensorType empty = TensorType::Of(type.dtype, type.shape());
    type.sizes[0] = rows.estimate;
    type.dynamism = std::max({Dynamism::kBounded, declared.dynamism, row->type.dynamism});
    if (!type.IsValid()) {
      b_.Fail(BadModel("a stack cannot have {} rows of {}", rows.estimate, row->type));
      return;
    }
    Value* stack = cells_.variables.AddCarry(cell, b_.graph().AddSlot(empty, {}), type);
    Dynamic<StackRowAttributes> attributes;
    attributes.Set(attributes.index, Dim::Of(index));
    attributes.Set(attributes.count, rows);
    cells_.variables.Set(cell, b_.Add(kStackRow, {stack, row}, attributes));
  }

  const AnalyzedMethod& source_;
  const MethodCode& code_;
  const StoredData& data_;
  Callees& callees_;
  Builder b_;
  CellAccess cells_;
};

}  // namespace

Error LowerMethod(const AnalyzedMethod& source, const StoredData& data, Callees& callees, Graph& graph,
                  Method& method) {
  Region* body = graph.AddRegion();
  PREHEAT_TRY(Lowering(source, data, callees, graph, *body).Run(method));
  method.body = body;
  return {};
}

}  // namespace preheat::pte
