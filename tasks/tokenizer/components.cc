#include "tasks/tokenizer/components.h"

namespace preheat::tasks {

std::vector<Value> Flatten(const Value& component, std::string_view members) {
  constexpr size_t kMaxSteps = 64;
  if (component.is_missing()) return {};
  if (component.String("type") != "Sequence") return {component};
  std::vector<Value> steps;
  for (const Value& member : component.Items(members)) {
    for (Value& step : Flatten(member, members)) steps.push_back(std::move(step));
    if (steps.size() > kMaxSteps) RefuseFile("it has more than ", kMaxSteps, " steps");
  }
  return steps;
}

Metaspace::Metaspace(const Value& component) : replacement(component.String("replacement")) {
  if (CharacterCount(replacement) != 1) RefuseFile("the replacement must be one character");
  const std::string scheme =
      component.String("prepend_scheme", component.Flag("add_prefix_space", true) ? "always" : "never");
  if (scheme == "always") return;
  if (scheme != "first" && scheme != "never") RefuseUnsupported("there is no prepend_scheme ", Excerpt(scheme));
  prepend = scheme == "first" ? Prepend::kFirst : Prepend::kNever;
}

}  // namespace preheat::tasks
