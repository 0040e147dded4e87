// A tree spec is JSON inside a string: [1, {"type": "builtins.dict", "context": "[\"a\"]", "children_spec": [...]}].
#include "prepare/import/pt2/names.h"

#include "prepare/import/pt2/schema.h"

namespace preheat::pt2 {
namespace {

constexpr size_t kMaxNameLength = 255;

const Json& ChildrenOf(const Json& tree) { return tree["children_spec"]; }

class Namer {
 public:
  Namer(const Json& graph_module, std::string_view spec)
      : signature_(graph_module["module_call_graph"].at(0)["signature"]) {
    for (const Json& tuple : graph_module["treespec_namedtuple_fields"].items) named_tuples_[tuple.key()] = &tuple;
    is_valid_ = spec_.Parse(signature_[spec].text()).ok();
  }

  const Json& root() const { return spec_.root().at(1); }
  const Json& signature() const { return signature_; }

  std::vector<std::string> Finish(size_t count) {
    return is_valid_ && names_.size() == count ? std::move(names_) : std::vector<std::string>();
  }

  void Walk(const Json& tree, const std::string& name) {  // NOLINT(misc-no-recursion)
    if (!tree["type"]) return names_.push_back(name.empty() ? "output" : name);
    const std::vector<std::string> keys = KeysOf(tree);
    for (size_t i = 0; i < keys.size(); ++i)
      Walk(ChildrenOf(tree).at(i), JoinPath(name, keys[i]).substr(0, kMaxNameLength));
  }

  // Returns the keys of a dict, or the fields of a named tuple or a data class, and otherwise positions.
  std::vector<std::string> KeysOf(const Json& tree) const {
    JsonDocument parsed;
    const Json* listed = &tree["context"];
    if (const auto tuple = named_tuples_.find(listed->text()); tuple != named_tuples_.end()) {
      listed = &(*tuple->second)["field_names"];
    } else if (parsed.Parse(listed->text()).ok()) {
      listed = &parsed.root();
    }
    if (listed->at(0).Is(Json::Kind::kArray)) listed = &listed->at(0);
    const size_t count = ChildrenOf(tree).items.size();
    std::vector<std::string> keys;
    for (size_t i = 0; i < count; ++i) {
      const Json& key = listed->at(listed->items.size() == count ? i : SIZE_MAX);
      keys.push_back(key.Is(Json::Kind::kString) ? std::string(key.text().substr(0, kMaxNameLength))
                                                 : ToString(key.Integer().value_or(static_cast<int64_t>(i))));
    }
    return keys;
  }

 private:
  const Json& signature_;
  JsonDocument spec_;
  bool is_valid_;
  std::map<std::string_view, const Json*> named_tuples_;
  std::vector<std::string> names_;
};

}  // namespace

// The tree is a pair of the positional and the keyword arguments.
std::vector<std::string> InputNames(const Json& graph_module, size_t count) {
  Namer namer(graph_module, "in_spec");
  const Json& positional = ChildrenOf(ChildrenOf(namer.root()).at(0));
  for (size_t i = 0; i < positional.items.size(); ++i) {
    const std::string_view name = namer.signature()["forward_arg_names"].at(i).text();
    if (name.empty()) return {};
    namer.Walk(positional.at(i), std::string(name.substr(0, kMaxNameLength)));
  }
  namer.Walk(ChildrenOf(namer.root()).at(1), "");
  return namer.Finish(count);
}

std::vector<std::string> OutputNames(const Json& graph_module, size_t count) {
  Namer namer(graph_module, "out_spec");
  namer.Walk(namer.root(), "");
  return namer.Finish(count);
}

}  // namespace preheat::pt2
