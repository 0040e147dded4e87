#include "prepare/graph/copy_method.h"

#include <unordered_map>

namespace preheat {
namespace {

class Copier {
 public:
  explicit Copier(Graph& graph) : graph_(graph) {}

  Region* Copy(const Region& region, Node* owner) {
    Region& copy = *graph_.AddRegion(owner);
    for (const Value* parameter : region.parameters) Adopt(*parameter, *graph_.AddParameter(copy, parameter->type));
    for (const Node* node = region.first; node != region.yield; node = node->next) {
      Node& added = *graph_.AddNode(*node->kernel, CopiesOf(node->inputs), *copy.yield);
      added.attribute_words.assign(node->attribute_words.begin(), node->attribute_words.end());
      added.dynamic_words = node->dynamic_words;
      added.origin = node->origin;
      for (const Region* inner : node->regions) Copy(*inner, &added);
      for (const Value* output : node->outputs)
        Adopt(*output, *graph_.AddOutput(added, output->type)).source = output->id;
    }
    Graph::SetInputs(*copy.yield, CopiesOf(region.results()));
    return &copy;
  }

 private:
  Value& Adopt(const Value& original, Value& copy) {
    copy.estimate = original.estimate;
    copy.pinned = original.pinned;
    copy.axes = original.axes;
    copies_[&original] = &copy;
    return copy;
  }

  Values CopiesOf(const Values& originals) const {
    Values copies;
    for (Value* value : originals) copies.push_back(value == nullptr || value->constant ? value : copies_.at(value));
    return copies;
  }

  Graph& graph_;
  std::unordered_map<const Value*, Value*> copies_;
};

}  // namespace

Method CopyMethod(Graph& graph, const Method& method) {
  Method copy = method;
  copy.body = Copier(graph).Copy(*method.body, nullptr);
  return copy;
}

}  // namespace preheat
