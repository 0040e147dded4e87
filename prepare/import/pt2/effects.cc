// The part of Lowering for the wrappers that run_decompositions() puts around operators with side effects.
#include <algorithm>

#include "prepare/import/pt2/lowering.h"

namespace preheat::pt2 {
namespace {

// The wrapper moves the arguments that are written to the end. These are their places in the operators of `llama`,
// which are the only ones outside of aten that write.
constexpr std::pair<std::string_view, size_t> kWrittenArguments[] = {
    {"_cache_base_index", 1}, {"_key_cache_base_index", 3}, {"_value_cache_base_index", 4}};

// Returns a copy of a node without its first few inputs and outputs.
Json Without(Json node, size_t inputs, size_t outputs) {
  for (Json& field : node.items) {
    const size_t count = field.key() == "inputs" ? inputs : field.key() == "outputs" ? outputs : 0;
    field.items.erase(field.items.begin(),
                      field.items.begin() + static_cast<ptrdiff_t>(std::min(count, field.items.size())));
  }
  return node;
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): the wrappers do not nest.
// A wrapper has a result of None for an operator that gives nothing.
Items Lowering::CallInner(const Scope& scope, const Json& op, const Json& node, const Items& given) {
  const Callee& callee = callees_.Find(op["arg"]["as_operator"].text());
  if (callee.form == Callee::Form::kUnknown || callee.name.rfind("higher_order::", 0) == 0) {
    return {m.Fail(Unsupported("it cannot call {}", Quote(callee.name)))};
  }
  SetOrigin(callee.name);
  const Items results = Dispatch(scope, callee, node, given);
  return results.empty() && node["outputs"].at(0) ? Items{Item::None()} : results;
}

// The arguments are (token, operator, operands...), and the results are the next token and then the operator's.
Items Lowering::CallWithEffects(const Scope& scope, const Json& node, const Items& given) {
  if (given.size() < 2) return {m.Fail(BadModel("it has no operator to call"))};
  Items results = CallInner(scope, node["inputs"].at(1), Without(node, 2, 1), {given.begin() + 2, given.end()});
  results.insert(results.begin(), given[0]);
  return results;
}

// The arguments are the operator and then all of its own, by keyword but in order. The results are the operator's, and
// then the new contents of the tensors that it writes, which themselves stay as they are.
Items Lowering::CallFunctionally(const Scope& scope, const Json& node, const Items& given) {
  const Json& inputs = node["inputs"];
  std::vector<std::pair<Item, Value*>> copies;
  const auto copy_of = [&](const Item& item) {
    if (!item.Is(Kind::kTensor)) return item;
    Value* contents = m.tensors.Read(m.tensors.ViewOf(item));
    return copies.emplace_back(m.tensors.New(contents), contents).first;
  };
  Items operands;
  Items bases;
  std::map<size_t, Item> base_indices;
  for (size_t i = 1; i < given.size(); ++i) {
    const std::string_view name = inputs.at(i)["name"].text();
    const auto is_named = [&](const auto& written) { return written.first == name; };
    const auto* written = std::find_if(std::begin(kWrittenArguments), std::end(kWrittenArguments), is_named);
    if (name.substr(0, 1) != "_") {
      operands.push_back(copy_of(given[i]));
    } else if (written != std::end(kWrittenArguments)) {
      base_indices[written->second] = given[i];
    } else if (name == "_all_bases") {
      AppendFlattened(given[i], bases);
    } else {
      m.Fail(Unsupported("the argument {} is not supported: save the model without run_decompositions()", Quote(name)));
    }
  }
  for (Item& base : bases) base = copy_of(base);
  for (const auto& [place, index] : base_indices) {
    if (!index.Is(Kind::kInt) || static_cast<uint64_t>(index.integer) >= bases.size() || place > operands.size()) {
      return {m.Fail(BadModel("a tensor that it writes is missing"))};
    }
    operands.insert(operands.begin() + static_cast<ptrdiff_t>(place), bases[index.integer]);
  }
  Items results = CallInner(scope, inputs.at(0), Without(node, SIZE_MAX, 0), operands);
  for (const auto& [copy, contents] : copies) {
    if (m.tensors.Read(m.tensors.ViewOf(copy)) != contents) results.push_back(copy);
  }
  return results;
}
// NOLINTEND(misc-no-recursion)

}  // namespace preheat::pt2
