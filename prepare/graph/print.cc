#include "prepare/graph/print.h"

namespace preheat {

std::string Print(const Graph& /*graph*/, const Method& method) {
  std::string text;
  for (const Node* node : Walk(*method.body)) {
    for (const Value* output : node->outputs) text += Format("%{}: {} ", output->id, output->type);
    text += Format("= {}(", node->kernel->name);
    for (const Value* input : node->inputs)
      text += input == nullptr ? "_ " : Format("{}{} ", input->constant ? "$" : "%", input->id);
    text += ")\n";
  }
  return text;
}

}  // namespace preheat
