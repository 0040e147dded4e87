#include "prepare/graph/print.h"

#include <xxhash.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "kernels/cpu/formula/formula.h"
#include "prepare/graph/fields.h"

namespace preheat {
namespace {

constexpr int64_t kMaxElementsShown = 16;

template <typename Items, typename Show>
std::string Join(const Items& items, const char* separator, const Show& show) {
  std::string text;
  const char* gap = "";
  for (const auto& item : items) text += std::exchange(gap, separator) + show(item);
  return text;
}

std::string ShowType(const TensorType& type) {
  const std::vector<int64_t> order(type.dim_order, type.dim_order + type.rank);
  if (std::is_sorted(order.begin(), order.end())) return ToString(type);
  return ToString(type) + " order" + ToString(order);
}

// Formats a float with the fewest digits, from six on, that read back as the same number.
std::string ShowFloat(float number) {
  char text[32];
  for (int digits = 6; digits <= 9; ++digits) {
    std::snprintf(text, sizeof(text), "%.*g", digits, static_cast<double>(number));
    if (static_cast<float>(std::strtod(text, nullptr)) == number) break;
  }
  return text;
}

std::string ShowElement(const Tensor& tensor, int64_t offset) {
  return tensor.dtype == DType::kF64 ? ToString(Load<double>(tensor, offset))
         : IsFloat(tensor.dtype)     ? ShowFloat(Load<float>(tensor, offset))
                                     : ToString(Load<int64_t>(tensor, offset));
}

// Formats a step as a call. x0 is the formula's first operand, and t0 the result of its first step.
std::string ShowStep(FormulaStep step) {
  using Kind = FormulaStep::Kind;
  std::vector<std::string> arguments;
  for (const int source : Span<const uint8_t>(step.sources, step.arity())) {
    arguments.push_back(source == FormulaStep::kNumber       ? ShowElement({&step.number, DType{step.number_type}}, 0)
                        : source < FormulaStep::kFirstResult ? Format("x{}", source)
                                                             : Format("t{}", source - FormulaStep::kFirstResult));
  }
  if (step.kind == Kind::kUnary && (step.parameters[0] != 0 || step.parameters[1] != 0)) {
    for (const float parameter : step.parameters) arguments.push_back(ShowFloat(parameter));
  }
  const std::string_view name = step.kind == Kind::kCast    ? DTypeName(step.dtype())
                                : step.kind == Kind::kWhere ? "where"
                                : step.kind == Kind::kMultiplyAdd
                                    ? "multiply_add"
                                    : FieldsOf(step.kind == Kind::kUnary ? kUnary : kBinary)[0].choices[step.op];
  return Format("{}({})", name, Join(arguments, ",", [](const std::string& argument) { return argument; }));
}

std::string ShowFormula(Span<const int64_t> words, size_t first) {
  if (words.size() <= first) return "";
  const Formula formula(words.subspan(first, words.size() - first));
  return formula.steps().empty() ? "" : "[" + Join(formula.steps(), " ", ShowStep) + "]";
}

// Lists a slot's elements in the order in which they are stored.
std::string ShowElements(const Value& slot) {
  const LocalTensor tensor(slot.type, const_cast<std::byte*>(slot.slot->bytes.data()));
  std::string text;
  for (int64_t i = 0; i < tensor.ElementCount(); ++i) {
    if (i > 0) text += ",";
    text += ShowElement(tensor, i);
  }
  return text;
}

std::string ShowSlot(const Value& value) {
  const std::string name = value.slot->name.empty() ? "" : " " + Quote(value.slot->name);
  if (IsReal(value.type.dtype) && value.type.ElementCount() <= kMaxElementsShown) {
    return "[" + ShowElements(value) + "]" + name;
  }
  char hash[16];
  const Bytes bytes = value.slot->bytes;
  std::snprintf(hash, sizeof(hash), "#%08x", static_cast<unsigned>(XXH3_64bits(bytes.data(), bytes.size())));
  return hash + name;
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph) {}

  std::string PrintMethod(const Method& method) {
    for (const size_t index : method.states) PrintState(index);
    const Values& parameters = method.body->parameters;
    const size_t input_count = parameters.size() - method.states.size();
    size_t next = 0;
    const std::string list = Join(parameters, ", ", [&](const Value* parameter) {
      const size_t i = next++;
      return i < input_count ? Define(parameter) : Name(parameter) + Format(": @{}", method.states[i - input_count]);
    });
    Line(Format("method {}({}){} {", Quote(method.name), list, ShowOutputs(method)));
    ++depth_;
    for (const Node* node : Walk(*method.body)) PrintNode(*node);
    return std::move(text_);
  }

 private:
  // Lists the outputs' types, but only if they differ from the types of the body's results.
  static std::string ShowOutputs(const Method& method) {
    std::vector<std::string> types;
    bool differs = false;
    for (const Port& port : method.outputs) {
      if (port.literal) continue;
      types.push_back(ShowType(port.type));
      differs = differs || types.back() != ToString(method.body->results()[types.size() - 1]->type);
    }
    return differs ? " -> (" + Join(types, ", ", [](const std::string& type) { return type; }) + ")" : "";
  }

  void Line(const std::string& line) { text_.append(2 * depth_, ' ').append(line).append("\n"); }

  // Returns a value's name. The first time that a constant is named, this prints the line that defines it.
  std::string Name(const Value* value) {
    if (value == nullptr) return "_";
    if (const auto known = names_.find(value); known != names_.end()) return known->second;
    if (!value->constant) return names_[value] = Format("%{}", value_count_++);
    if (value->slot == nullptr) {
      PrintNode(*value->producer);
    } else if (value->estimate && value->slot->name.empty()) {
      return Format("{}({})", value->type.dtype, ShowElements(*value));
    } else {
      Line(Define(value) + " = " + ShowSlot(*value));
    }
    return names_[value];
  }

  std::string Define(const Value* value) {
    if (value->constant) names_[value] = Format("${}", constant_count_++);
    return Name(value) + ": " + ShowType(value->type);
  }

  std::string Names(Span<Value* const> values) {
    return Join(values, ", ", [&](const Value* value) { return Name(value); });
  }
  std::string Definitions(const Values& values) {
    return Join(values, ", ", [&](const Value* value) { return Define(value); });
  }

  void PrintState(size_t index) {
    const State& state = graph_.states[index];
    const std::string initial = state.initial != nullptr ? Name(state.initial) : "";
    Line(Format("@{}: {} = state({}) {}", index, ShowType(state.type), initial, Quote(state.name)));
  }

  // Formats one attribute word. A zero gives an empty string.
  std::string ShowWord(const Node& node, const Field& field, size_t word) {
    const int64_t number = word < node.attribute_words.size() ? node.attribute_words[word] : 0;
    const auto bound = std::find(node.dynamic_words.begin(), node.dynamic_words.end(), word);
    if (bound != node.dynamic_words.end()) {
      const Value* scalar = node.inputs[node.operand_count() + (bound - node.dynamic_words.begin())];
      return Name(scalar) + (scalar->estimate || number == 0 ? "" : Format("~{}", number));
    }
    if (number == 0) return "";
    if (field.kind == Field::Kind::kReal) return ToString(ReadAttributes<double>({&number, 1}));
    return static_cast<uint64_t>(number) < field.choices.size() ? ToString(field.choices[number]) : ToString(number);
  }

  // Formats an attribute, or gives an empty string if it is all zeros. An array's trailing zeros are left out.
  std::string ShowField(const Node& node, const Field& field) {
    if (field.kind == Field::Kind::kFormula) return ShowFormula(node.attribute_words, field.first_word);
    std::vector<std::string> words;
    for (size_t i = 0; i < field.word_count; ++i) words.push_back(ShowWord(node, field, field.first_word + i));
    if (field.kind == Field::Kind::kList) {
      const size_t count = words[0].empty() ? 0 : node.attribute_words[field.first_word];
      words.erase(words.begin());
      words.resize(std::min(count, words.size()));
    } else if (field.kind == Field::Kind::kArray) {
      while (!words.empty() && words.back().empty()) words.pop_back();
    } else {
      // A node's own operation is worth naming, even if it is the first of its enum.
      return words[0].empty() && field.name == "op" && !field.choices.empty() ? ToString(field.choices[0]) : words[0];
    }
    const auto show = [](const std::string& word) { return word.empty() ? "0" : word; };
    return words.empty() ? "" : "[" + Join(words, ",", show) + "]";
  }

  void PrintNode(const Node& node) {
    std::string line = Format("{}({})", node.kernel->name, Names({node.inputs.data(), node.operand_count()}));
    for (const Field& field : FieldsOf(*node.kernel)) {
      if (const std::string shown = ShowField(node, field); !shown.empty()) line += Format(" {}={}", field.name, shown);
    }
    if (const Values captures = Captures(node); !captures.empty()) line += Format(" captures({})", Names(captures));
    if (!node.outputs.empty()) line = Definitions(node.outputs) + " = " + line;
    node.regions.empty() ? Line(line) : OpenRegion(line, *node.regions[0]);
    if (node.Is(kYield)) CloseRegion(*node.parent);
  }

  void OpenRegion(const std::string& line, const Region& region) {
    Line(line + (region.parameters.empty() ? " {" : Format(" ({}) {", Definitions(region.parameters))));
    ++depth_;
  }

  // The line that closes a cond's first branch also opens the second.
  void CloseRegion(const Region& region) {
    --depth_;
    const Region* last = region.owner != nullptr ? region.owner->regions.back() : &region;
    last == &region ? Line("}") : OpenRegion("}", *last);
  }

  const Graph& graph_;
  std::string text_;
  std::unordered_map<const Value*, std::string> names_;
  size_t depth_ = 0;
  int value_count_ = 0;
  int constant_count_ = 0;
};

}  // namespace

std::string Print(const Graph& graph, const Method& method) { return Printer(graph).PrintMethod(method); }

}  // namespace preheat
