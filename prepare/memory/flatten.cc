#include "prepare/memory/flatten.h"

#include <algorithm>
#include <functional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "kernels/portable/concat.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/views.h"
#include "prepare/graph/infer.h"
#include "prepare/graph/prefetched.h"
#include "prepare/graph/value_map.h"
#include "prepare/memory/dim_order.h"
#include "prepare/memory/step_list.h"

namespace preheat {
namespace {

using Home = Buffer::Home;

TensorType RowMajor(const TensorType& type) { return WithInnerAxis(type, kAnyAxis); }

bool IsSurelyRowMajor(const Placement& placement) {
  return (placement.dense || placement.exact_strides) && placement.tensor().IsRowMajor();
}

ViewTraits TraitsOf(const Node& view) {
  return view.kernel->view_traits != nullptr ? view.kernel->view_traits(view.attribute_words) : ViewTraits();
}

bool StaysDense(const Node& view, const Placement& base) {
  const ViewTraits::Dense dense = TraitsOf(view).dense;
  if (dense == ViewTraits::Dense::kIfInputIsDense) return base.dense;
  return dense == ViewTraits::Dense::kIfInputIsRowMajor && IsSurelyRowMajor(base);
}

// Whether the shape rule gives the node's declared result when it takes the operands' sizes as exact, not as bounds.
bool HasDeclaredSizes(const Node& view) {
  NodeCall operands(view);
  operands.call.sizes_are_bounds = false;
  Results results;
  return InferResults(operands.call, results).ok() && SameShape(results[0].shape(), view.output()->type.shape());
}

// Whether a view has the same sizes in every call in which its shape rule passes.
bool HasFixedSizes(const Node& view) {
  if (view.input(0)->type.is_static() && (view.dynamic_words.empty() || TraitsOf(view).only_offset_is_dynamic))
    return true;
  if (!view.dynamic_words.empty() || !TraitsOf(view).lists_sizes) return false;
  return SameShape(view.attributes<IntList>().span(), view.output()->type.shape());
}

// Whether the file declares a view static although its sizes depend on the call. Copying it into a static tensor checks
// that claim at run time.
bool NeedsSizeCheck(const Node& view) {
  const TensorType& type = view.output()->type;
  return type.is_static() && type.rank > 0 && !HasFixedSizes(view);
}

// Whether a node is a concat whose parts have the same places in every call.
bool IsFixedConcat(const Node& node) {
  const auto is_plain = [](const Value* value) {
    return value != nullptr && value->type.is_static() && value->type.ElementCount() > 0;
  };
  return RunsAs(node, kConcat) && node.dynamic_words.empty() && is_plain(node.output()) &&
         std::all_of(node.inputs.begin(), node.inputs.end(), is_plain) && HasDeclaredSizes(node);
}

// An operand of a concat.
struct ConcatPart {
  const Node* concat = nullptr;
  size_t index = 0;
  bool is_contiguous = false;
};

// Returns the part of a static concat in the same region as which `value` can be computed, or one without a concat. A
// part that is not contiguous must have no other reader, and pieces so long that writing them is not slow. The result
// of a copy is never such a part, since it was made to take little memory.
ConcatPart PartToWriteInto(const Value& value) {
  constexpr int64_t kMinRunBytes = 64;
  const auto user = std::find_if(value.users.begin(), value.users.end(), [&](const Node* node) {
    return node->parent == value.producer->parent && IsFixedConcat(*node);
  });
  if (user == value.users.end() || RunsAs(*value.producer, kCopy)) return {};
  const Node& concat = **user;
  int64_t run_bytes = ElementBytes(value.type.dtype);
  for (int64_t axis = concat.attributes<AxisAttributes>().axis; axis < value.type.rank; ++axis)
    run_bytes *= value.type.sizes[axis];
  const bool is_contiguous = run_bytes == value.type.ByteSize();
  if (!is_contiguous && (value.users.size() != 1 || run_bytes < kMinRunBytes)) return {};
  return {&concat, value.use_inputs[user - value.users.begin()], is_contiguous};
}

// Estimates the number of tensors in a method's schedule, which is also about the most steps that it has.
size_t TensorCountOf(const Region& body) {
  size_t count = body.parameters.size();
  for (const Node* node : Prefetched(Walk(body))) {
    const bool moves_inputs = node->Is(kYield) || node->Is(kLoop);
    count += 1 + std::count_if(node->inputs.begin(), node->inputs.end(), [&](const Value* input) {
               return moves_inputs || (input != nullptr && input->constant);
             });
  }
  return count + count / 8;
}

class Flattener {
 public:
  Flattener(const Graph& graph, const Method& method, const ScheduleOptions& options)
      : graph_(graph), method_(method), options_(options), output_ports_(OutputPortsOf(method)), list_(options) {}

  Schedule Run() {
    const Region& body = *method_.body;
    list_.Reserve(TensorCountOf(body));
    std::vector<int> inputs;
    for (const Port& port : method_.inputs) {
      if (port.literal) continue;
      inputs.push_back(Define(body.parameters[inputs.size()], list_.AddTensor(port.type, Home::kInput, inputs.size())));
    }
    std::vector<int> states;
    for (const size_t state : method_.states) {
      const Value* parameter = body.parameters[inputs.size() + states.size()];
      states.push_back(placements_[parameter] = list_.AddTensor(graph_.states[state].type, Home::kState, state));
    }
    AddBody(body);

    std::vector<int> outputs;
    for (const Port& port : method_.outputs) {
      if (port.literal) continue;
      const int result = Find(body.results()[outputs.size()]);
      outputs.push_back(list_.Copy(result, list_.AddTensor(port.type, Home::kOutput, outputs.size()), "output", true));
    }
    states = Store(body, outputs.size(), states, "state");
    for (const std::vector<int>* kept : {&outputs, &states}) {
      for (const int placement : *kept) list_.KeepAliveUntil(placement, list_.next_step());
    }
    Schedule schedule = list_.Take();
    schedule.inputs = std::move(inputs);
    schedule.outputs = std::move(outputs);
    return schedule;
  }

 private:
  struct OpenRegion {
    const Node* next;
    std::function<void()> finish;
  };

  // Records a value's placement. States and loop carries skip this, since one tensor holds several of their values.
  int Define(const Value* value, int placement) {
    list_[placement].source = value->source;
    return placements_[value] = placement;
  }

  int Find(const Value* value) {
    if (value == nullptr) return kNoIndex;
    if (placements_[value] != kNoIndex) return placements_[value];
    const int constant = Define(value, list_.AddTensor(value->type, Home::kConstant));
    list_.BufferOf(constant).constant = value;
    return constant;
  }

  int Relayout(int from, int inner_axis, std::string_view origin) {
    return list_.Copy(from, list_.AddTensor(WithInnerAxis(list_[from].type(), inner_axis)), origin);
  }

  Step StepOf(const Node& node) {
    Step step;
    step.kernel = node.kernel;
    step.node = &node;
    step.origin = node.origin;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      (i < node.operand_count() ? step.inputs : step.dynamic_scalars).push_back(Find(node.inputs[i]));
    }
    return step;
  }

  // Has the region's nodes added next, and `finish` called after them.
  void EnterRegion(const Region& region, std::function<void()> finish) {
    open_regions_.push_back({region.first, std::move(finish)});
  }

  // Keeps its own stack, since regions may be nested more deeply than a thread with a small stack could recurse.
  void AddBody(const Region& body) {
    for (EnterRegion(body, [] {}); !open_regions_.empty();) {
      const Node& node = *open_regions_.back().next;
      open_regions_.back().next = node.next;
      if (node.Is(kYield)) {
        const std::function<void()> finish = std::move(open_regions_.back().finish);
        open_regions_.pop_back();
        finish();
      } else if (node.Is(kCond)) {
        BeginCond(node);
      } else if (node.Is(kLoop)) {
        BeginLoop(node);
      } else if (node.kernel->view != nullptr) {
        AddView(node);
      } else if (concat_results_.count(&node) != 0 || IsConcatOfCopies(node)) {
        PlaceConcat(node);
        FinishConcat(node);
      } else {
        AddCall(node);
      }
    }
  }

  // A target that has a copy of its own need not link the concat kernel.
  bool IsConcatOfCopies(const Node& node) const {
    return options_.only_copy != nullptr && options_.concat_in_place && IsFixedConcat(node);
  }

  void AddCall(const Node& node) {
    Step step = StepOf(node);
    for (const Value* output : node.outputs)
      step.outputs.push_back(Define(output, list_.AddTensor(RowMajor(output->type))));
    std::vector<int> unit_axes(step.inputs.size() + step.outputs.size(), kAnyAxis);
    if (node.kernel->unit_axis != nullptr) {
      const StepList::Operands operands = list_.OperandsOf(step);
      for (size_t i = 0; i < unit_axes.size(); ++i) {
        if (operands.tensors[i].present()) unit_axes[i] = node.kernel->unit_axis(operands.call, i);
      }
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int axis = unit_axes[i];
      if (axis != kAnyAxis && list_[step.inputs[i]].type().sizes[axis] != 1 &&
          list_[step.inputs[i]].strides()[axis] != 1) {
        step.inputs[i] = Relayout(step.inputs[i], axis, node.origin);
      }
    }
    const StepList::Operands operands = list_.OperandsOf(step);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const int axis = unit_axes[step.inputs.size() + i];
      Placement& result = list_[step.outputs[i]];
      result.layout =
          list_.LayoutOf(options_.keep_dim_order ? ChooseDimOrder(output_ports_, node, i, operands.call.inputs, axis)
                                                 : WithInnerAxis(result.type(), axis));
    }
    if (options_.concat_in_place && step.outputs.size() == 1) WriteIntoConcat(*node.output(), step.outputs[0]);
    list_.Append(std::move(step));
  }

  // Makes a node write its result directly into a concat that reads it. Both must be row-major.
  void WriteIntoConcat(const Value& value, int& placement) {
    const ConcatPart part = PartToWriteInto(value);
    if (part.concat == nullptr || !list_[placement].tensor().IsRowMajor()) return;
    PlaceConcat(*part.concat);
    list_.BufferOf(placement).bytes = 0;
    placement = Define(&value, AddPartInPlace(part));
  }

  // Gives a concat's result a place if it has none: in a further concat of which it is a contiguous part, or else in a
  // buffer of its own.
  void PlaceConcat(const Node& concat) {
    std::vector<ConcatPart> nesting;
    for (const Node* inner = &concat; concat_results_.count(inner) == 0;) {
      if (const ConcatPart part = PartToWriteInto(*inner->output()); part.is_contiguous) {
        inner = nesting.emplace_back(part).concat;
      } else {
        concat_results_[inner] = list_.AddTensor(RowMajor(inner->output()->type));
      }
    }
    for (auto part = nesting.rbegin(); part != nesting.rend(); ++part) {
      const int placement = AddPartInPlace(*part);
      concat_results_[part->concat->input(part->index)->producer] = placement;
    }
  }

  int AddPartInPlace(const ConcatPart& part) {
    parts_in_place_.emplace(part.concat, part.index);
    return AddPart(*part.concat, part.index);
  }

  int AddPart(const Node& concat, size_t index) {
    const int64_t axis = concat.attributes<AxisAttributes>().axis;
    Placement part = list_[concat_results_.at(&concat)];
    part.layout = list_.LayoutOf(RowMajor(concat.input(index)->type), part.strides());
    part.fills = part.dense = false;
    for (size_t i = 0; i < index; ++i) {
      part.offset_bytes += concat.input(i)->type.sizes[axis] * part.strides()[axis] * ElementBytes(part.type().dtype);
    }
    return list_.AddView(part);
  }

  // Copies the parts of a concat that were not written in place.
  void FinishConcat(const Node& concat) {
    for (size_t i = 0; i < concat.inputs.size(); ++i) {
      const int from = Find(concat.input(i));
      if (parts_in_place_.count({&concat, i}) == 0) list_.Copy(from, AddPart(concat, i), concat.origin);
    }
    Define(concat.output(), concat_results_.at(&concat));
  }

  // A view of a tensor with static sizes and strides is resolved now, and costs nothing. Any other view becomes a step
  // that computes its offset and strides at run time.
  void AddView(const Node& node) {
    Step step = StepOf(node);
    Placement view;
    const TensorType type = RowMajor(node.output()->type);
    view.layout = list_.LayoutOf(type);
    step.outputs = {list_.AddView(view)};
    const bool is_unsound =
        type.is_static() && node.input(0)->type.is_static() && node.dynamic_words.empty() && !HasDeclaredSizes(node);
    view.run_time_view =
        !list_[step.inputs[0]].is_fixed() || !step.dynamic_scalars.empty() || !type.is_static() || is_unsound;

    const ViewTraits traits = TraitsOf(node);
    ViewLayout layout;
    const auto lay_out = [&] { return node.kernel->view(list_.OperandsOf(step).call, layout); };
    const bool could_fail_later =
        view.run_time_view && !traits.takes_any_strides && !IsSurelyRowMajor(list_[step.inputs[0]]);
    if (could_fail_later || !lay_out()) {
      step.inputs[0] = Relayout(step.inputs[0], kAnyAxis, node.origin);
      lay_out();
    }
    const Placement& base = list_[step.inputs[0]];
    view.layout = list_.LayoutOf(type, layout.strides);
    view.buffer = base.buffer;
    view.offset_bytes = view.run_time_view ? 0 : base.offset_bytes + layout.offset_bytes;
    view.dense = StaysDense(node, base);
    view.exact_strides =
        base.exact_strides && type.is_static() && (step.dynamic_scalars.empty() || traits.only_offset_is_dynamic);

    const int result = step.outputs[0];
    list_[result] = view;
    if (view.run_time_view) list_.Append(std::move(step));
    // A slice whose step is known only at run time may lose the stride of 1 that a kernel relies on, so it is copied.
    const bool has_unknown_stride =
        traits.stride_factor_word >= 0 && std::count(node.dynamic_words.begin(), node.dynamic_words.end(),
                                                     static_cast<uint32_t>(traits.stride_factor_word)) != 0;
    const bool is_copied = !options_.alias_views || has_unknown_stride || is_unsound || NeedsSizeCheck(node);
    Define(node.output(), is_copied ? Relayout(result, kAnyAxis, node.origin) : result);
  }

  int AddJump(Step::Kind kind, const Node& node, std::vector<int> inputs = {}, std::vector<int> outputs = {}) {
    Step step;
    step.kind = kind;
    step.origin = node.origin;
    step.inputs = std::move(inputs);
    step.outputs = std::move(outputs);
    return list_.Append(std::move(step));
  }

  void BeginCond(const Node& node) {
    const int test = AddJump(Step::Kind::kJumpIfFalse, node, {Find(node.input(0))});
    EnterRegion(*node.regions[0], [this, &node, test] { BeginElse(node, test); });
  }

  void BeginElse(const Node& node, int test) {
    std::vector<int> results;
    for (const Value* result : node.regions[0]->results()) {
      const int from = Find(result);
      results.push_back(
          list_.Copy(from, list_.AddTensor(RowMajor(node.output(results.size())->type)), node.origin, true));
    }
    const int skip = AddJump(Step::Kind::kJump, node);
    for (const int result : results) list_.KeepAliveUntil(result, skip);

    list_.step(test).target = list_.next_step();
    EnterRegion(*node.regions[1], [this, &node, results, skip] { FinishCond(node, results, skip); });
  }

  void FinishCond(const Node& node, const std::vector<int>& results, int skip) {
    for (size_t i = 0; i < results.size(); ++i) {
      const int from = Find(node.regions[1]->results()[i]);
      Define(node.output(i), list_.Copy(from, list_.AddSuccessor(results[i]), node.origin, true));
    }
    list_.step(skip).target = list_.next_step();
  }

  void BeginLoop(const Node& node) {
    const Region& body = *node.regions[0];
    std::vector<int> carries;
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      const int from = Find(node.input(i));
      const int carry = list_.AddTensor(RowMajor(body.parameters[i]->type));
      carries.push_back(placements_[body.parameters[i]] = list_.Copy(from, carry, node.origin, true));
    }
    const int count = Find(node.input(0));
    const int index = Define(body.parameters[0], list_.AddTensor(body.parameters[0]->type));
    const int begin = AddJump(Step::Kind::kLoopBegin, node, {count}, {index});
    for (const int carry : carries) list_.KeepAliveUntil(carry, begin);

    list_.EnterLoop(carries);
    const bool is_while = node.attributes<LoopAttributes>().is_while != 0;
    const int exit = is_while ? AddJump(Step::Kind::kJumpIfFalse, node, {carries[0]}) : kNoIndex;
    EnterRegion(body, [this, &node, carries, index, begin, exit] {
      FinishLoop(node, carries, index, begin);
      if (exit != kNoIndex) list_.step(exit).target = list_.step(begin).target;
    });
  }

  void FinishLoop(const Node& node, std::vector<int> carries, int index, int begin) {
    carries = Store(*node.regions[0], 0, carries, node.origin);
    const int end = AddJump(Step::Kind::kLoopEnd, node);
    list_.KeepAliveUntil(index, end);
    list_.LeaveLoop(carries);

    list_.step(begin).target = end + 1;
    list_.step(end).target = begin;
    for (size_t i = 0; i < carries.size(); ++i) placements_[node.output(i)] = carries[i];
  }

  // Copies a region's results, from `first` on, over their destinations, as a parallel assignment. Returns the
  // placements of the new contents.
  std::vector<int> Store(const Region& region, size_t first, std::vector<int> destinations, std::string_view origin) {
    std::unordered_set<int> overwritten;
    for (const int destination : destinations) overwritten.insert(list_[destination].buffer);
    std::vector<int> sources;
    for (size_t i = 0; i < destinations.size(); ++i) {
      const int source = Find(region.results()[first + i]);
      const bool is_overwritten = source != destinations[i] && overwritten.count(list_[source].buffer) != 0;
      sources.push_back(is_overwritten ? Relayout(source, kAnyAxis, origin) : source);
    }
    for (size_t i = 0; i < destinations.size(); ++i) {
      if (sources[i] != destinations[i])
        destinations[i] = list_.Copy(sources[i], list_.AddSuccessor(destinations[i]), origin, true);
    }
    return destinations;
  }

  const Graph& graph_;
  const Method& method_;
  const ScheduleOptions& options_;
  const OutputPorts output_ports_;
  StepList list_;
  std::vector<OpenRegion> open_regions_;
  ValueMap<int> placements_{kNoIndex};
  // Maps each concat that has a part written in place to the placement of its result.
  std::unordered_map<const Node*, int> concat_results_;
  std::set<std::pair<const Node*, size_t>> parts_in_place_;
};

}  // namespace

Schedule Flatten(const Graph& graph, const Method& method, const ScheduleOptions& options) {
  return Flattener(graph, method, options).Run();
}

}  // namespace preheat
