#include "prepare/import/pt2/callees.h"

#include <algorithm>

#include "prepare/import/operators/list.h"
#include "prepare/import/unsupported_list.h"

namespace preheat::pt2 {
namespace {

using Form = Callee::Form;

constexpr std::pair<std::string_view, Form> kSpecialForms[] = {
    {"aten::_assert_async", Form::kAssert},
    {"aten::_assert_async.msg", Form::kAssert},
    {"aten::_assert_scalar", Form::kAssert},
    {"aten::_assert_tensor_metadata", Form::kIgnored},
    {"aten::_linalg_check_errors", Form::kAssertSolved},
    {"aten::_print", Form::kIgnored},
    {"aten::sym_storage_offset", Form::kLayoutQuery},
    {"aten::sym_stride.int", Form::kLayoutQuery},
    {"aten::sym_constrain_range", Form::kIgnored},
    {"aten::sym_constrain_range_for_size", Form::kIgnored},
    {"export::access_subclass_inner_tensor", Form::kInnerTensor},
    {"higher_order::auto_functionalized", Form::kFunctional},
    {"higher_order::auto_functionalized_v2", Form::kFunctional},
    {"higher_order::cond", Form::kCond},
    {"higher_order::hints_wrapper", Form::kWrapper},
    {"higher_order::invoke_subgraph", Form::kWrapper},
    {"higher_order::map_impl", Form::kMap},
    {"higher_order::scan", Form::kScan},
    {"higher_order::strict_mode", Form::kWrapper},
    {"higher_order::while_loop", Form::kWhile},
    {"higher_order::with_effects", Form::kWithEffects},
    {"higher_order::wrap_with_autocast", Form::kAutocast},
    {"higher_order::wrap_with_set_grad_enabled", Form::kWrapper},
};

// Returns the names that an operator may have in a table of lowerings, which mostly has the out variants.
std::vector<std::string> RowNames(const std::string& base, const std::string& overload) {
  if (overload.empty()) return {base, base + ".out"};
  const std::string whole = Format("{}.{}", base, overload);
  return {whole, overload == "tensor" ? base + ".Tensor_out" : whole + "_out"};
}

void ListIfUnknown(const Callee& callee, bool is_decomposed, UnsupportedList& unsupported) {
  if (callee.form != Form::kUnknown) return;
  const auto is_in = [&](std::string_view space) { return callee.name.rfind(space, 0) == 0; };
  const char* advice = "an app can supply an operator of its own as a custom one";
  if (is_in("aten::") || is_in("higher_order::")) {
    advice = is_decomposed ? "" : "run_decompositions() before torch.export.save replaces most operators of PyTorch";
  }
  unsupported.Add("operator " + Quote(callee.name), advice);
}

// NOLINTNEXTLINE(misc-no-recursion): a document's depth is limited.
void ListUnknown(Callees& callees, const Json& graph, bool is_decomposed, UnsupportedList& unsupported) {
  for (const Json& node : graph["nodes"].items) {
    ListIfUnknown(callees.Find(node["target"].text()), is_decomposed, unsupported);
    for (const Json& input : node["inputs"].items) {
      if (const Json& op = input["arg"]["as_operator"])
        ListIfUnknown(callees.Find(op.text()), is_decomposed, unsupported);
      if (const Json& inner = input["arg"]["as_graph"])
        ListUnknown(callees, inner["graph"], is_decomposed, unsupported);
    }
  }
}

}  // namespace

const Operator* FindNumberFunction(std::string_view name) {
  if (name == "_sym_sqrt") name.remove_prefix(1);
  const Operator* op = FindOperator(Format("executorch_prim::{}.Scalar", name));
  return op != nullptr ? op : FindOperator(Format("python::{}", name));
}

Callee Callees::Resolve(std::string_view target) const {
  constexpr std::string_view kPrefix = "torch.ops.";
  Callee callee;
  const size_t space_end = target.find('.', kPrefix.size());
  if (target.substr(0, kPrefix.size()) != kPrefix || space_end == std::string_view::npos) {
    callee.name = target;
    callee.op = FindNumberFunction(target.substr(target.rfind('.') + 1));
    if (callee.op != nullptr) callee.form = Form::kLowering;
    return callee;
  }
  const size_t name_end = std::min(target.find('.', space_end + 1), target.size());
  const std::string base = Format("{}::{}", target.substr(kPrefix.size(), space_end - kPrefix.size()),
                                  target.substr(space_end + 1, name_end - space_end - 1));
  std::string overload(target.substr(std::min(name_end + 1, target.size())));
  if (overload == "default") overload.clear();
  const std::vector<std::string> rows = RowNames(base == "aten::item" ? "aten::_local_scalar_dense" : base, overload);
  callee.name = overload.empty() ? base : rows[0];

  for (const Operator& op : custom_) {
    if (op.name == rows[0] || op.name == rows[1]) return {callee.name, Form::kLowering, std::nullopt, &op, true};
  }
  for (const auto& [name, form] : kSpecialForms) {
    if (name == callee.name) return {callee.name, form};
  }
  callee.signature = FindSignature(base, overload);
  if (callee.signature) {
    callee.form = Form::kComposite;
    return callee;
  }
  // The row with exactly this name would be an out or in-place variant, unless it gives a number.
  const Operator* exact = FindOperator(rows[0]);
  callee.op = exact != nullptr && exact->form == Operator::Form::kNumber ? exact : FindOperator(rows[1]);
  if (callee.op != nullptr) callee.form = Form::kLowering;
  return callee;
}

const Callee& Callees::Find(std::string_view target) {
  const auto found = found_.find(target);
  return (found != found_.end() ? found : found_.emplace(target, Resolve(target)).first)->second;
}

Error Callees::CheckKnown(const Json& program) {
  UnsupportedList unsupported;
  ListUnknown(*this, program["graph_module"]["graph"], program["verifiers"].at(0).text() != "TRAINING", unsupported);
  return unsupported.ToError();
}

std::set<std::string> Callees::Names() const {
  std::set<std::string> names;
  for (const auto& [target, callee] : found_) names.insert(callee.name);
  return names;
}

}  // namespace preheat::pt2
