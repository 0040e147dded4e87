#include "prepare/import/pte/callees.h"

#include <algorithm>

#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat::pte {
namespace {

constexpr bool kHasComposites = IsSelected(kCompositesName);

}  // namespace

const Operator* Callees::FindComposite(std::string_view name, bool is_pure) {
  return kHasComposites ? composites_.Find(name, is_pure) : nullptr;
}

const Operator* Callees::Find(std::string_view name) {
  const auto* custom =
      std::find_if(custom_.begin(), custom_.end(), [&](const Operator& op) { return name == op.name; });
  if (custom != custom_.end()) return custom;
  const Operator* op = FindOperator(name);
  return op != nullptr ? op : FindComposite(name, false);
}

const Operator* Callees::FindPure(const std::string& name) {
  if (const Operator* op = FindComposite(name, true)) return op;
  return Find(name + (name.find('.') == std::string::npos ? ".out" : "_out"));
}

void Callees::Refuse(std::string_view name, UnsupportedList& unsupported) {
  const bool backward = name.find("_backward") != std::string_view::npos;
  unsupported.Add(Format("operator {}", Quote(name)),
                  backward         ? "backward operators are for training, so export the model without its gradients"
                  : kHasComposites ? "have the exporter decompose an unknown operator, or supply it as a custom one"
                                   : "add the model to PREHEAT_MODELS, or supply the operator as a custom one");
}

}  // namespace preheat::pte
