#include "tests/support/parse_graph.h"

#include <xxhash.h>

#include <algorithm>
#include <optional>
#include <random>

#include "kernels/common/elements.h"
#include "kernels/list.h"
#include "kernels/portable/complex.h"
#include "kernels/portable/list.h"
#include "prepare/graph/builder.h"
#include "prepare/graph/fields.h"
#include "prepare/graph/infer.h"
#include "tests/support/tokens.h"

namespace preheat {
namespace {

constexpr int64_t kLargestSlotBytes = int64_t{1} << 30;
constexpr int kDeepestRegion = 64;

const Kernel* KernelNamed(std::string_view name) {
  static constexpr const Kernel* kControl[] = {&kCond, &kLoop};
  for (const KernelList list : {KernelList(kControl), PortableKernels(), FastKernels()}) {
    for (const Kernel* kernel : list) {
      if (name == kernel->name) return kernel;
    }
  }
  return nullptr;
}

struct Definition {
  std::string_view name;
  std::optional<TensorType> type;
};

class Parser {
 public:
  Parser(std::string_view text, Graph& graph) : in_(text), graph_(graph) {}

  Error ParseAll() {
    Region& outside = *graph_.AddRegion();
    while (!in_.Peek().empty()) {
      if (in_.TakeIf("method")) {
        ParseMethod();
      } else if (in_.NextStartsWith('@')) {
        ParseState();
      } else if (in_.NextStartsWith('$')) {
        ParseStatement(outside);
      } else {
        Fail("expected a method, a state or a constant, not {}", Quote(in_.Take()));
      }
    }
    return in_.error();
  }

 private:
  bool ok() const { return in_.error().ok(); }
  template <typename... Items>
  void Fail(const char* pattern, const Items&... items) {
    in_.Fail(BadModel(pattern, items...));
  }
  void Check(const Error& error) {
    if (!error.ok()) in_.Fail(error);
  }

  DType ParseDType() {
    const std::string_view name = in_.Take();
    for (int64_t t = 1; IsValid(DType{t}); ++t) {
      if (name == DTypeName(DType{t})) return DType{t};
    }
    Fail("{} is no dtype", Quote(name));
    return DType::kF32;
  }

  TensorType ParseType() {
    TensorType type = TensorType::Of(ParseDType(), {});
    in_.TakeList("[", "]", [&] {
      if (in_.TakeIf("<=")) type.dynamism = Dynamism::kBounded;
      if (in_.TakeIf("~")) type.dynamism = Dynamism::kUnbounded;
      if (type.rank == kMaxRank) return Fail("a type has too many axes");
      type.sizes[type.rank++] = in_.TakeInteger();
    });
    int next = 0;
    if (in_.TakeIf("order")) {
      in_.TakeList("[", "]", [&] { type.dim_order[next++ % kMaxRank] = static_cast<uint8_t>(in_.TakeInteger()); });
    }
    if (type.IsValid()) return type;
    Fail("{} is no valid type", type);
    return TensorType::Of(type.dtype, {});
  }

  void ParseElement(const Tensor& to, int64_t offset) {
    IsFloat(to.dtype) ? Store(in_.TakeReal(), to, offset) : Store(in_.TakeInteger(), to, offset);
  }

  // Returns the operand's value, or null for "_" and after an error.
  Value* ParseOperand() {
    if (in_.TakeIf("_")) return nullptr;
    if (in_.NextStartsWith('%') || in_.NextStartsWith('$')) {
      const std::string_view name = in_.Take();
      Value* value = values_[name];
      if (value == nullptr) Fail("{} is not defined", Quote(name));
      return value;
    }
    alignas(int64_t) std::byte element[ElementBytes(DType::kC128)] = {};
    const DType dtype = ParseDType();
    in_.TakeList("(", ")", [&] { ParseElement({element, PartType(dtype)}, 0); });
    return graph_.AddLiteral(TensorType::Of(dtype, {}), element);
  }

  Values ParseOperands(bool may_be_absent) {
    Values operands;
    in_.TakeList("(", ")", [&] {
      operands.push_back(ParseOperand());
      if (operands.back() == nullptr && !may_be_absent) Fail("an operand is missing");
    });
    return operands;
  }

  // Fills a tensor with uniform numbers in [low, high), which are the same wherever a text has this seed.
  void ParseRandom(std::string_view seed, const Tensor& to, int64_t count) {
    std::vector<double> range;
    if (in_.Peek() == "(") in_.TakeList("(", ")", [&] { range.push_back(in_.TakeReal()); });
    if (range.empty()) range = IsFloat(to.dtype) ? std::vector<double>{-1, 1} : std::vector<double>{0, 2};
    if (range.size() != 2) return Fail("a range has two ends");
    std::mt19937 random(static_cast<uint32_t>(XXH3_64bits(seed.data(), seed.size())));
    for (int64_t i = 0; i < count; ++i) {
      const double number = range[0] + (range[1] - range[0]) * 0x1p-32 * static_cast<double>(random());
      Store(to.dtype == DType::kBool && number < 1 ? 0 : number, to, i);
    }
  }

  void ParseSlot(const Definition& slot) {
    if (!slot.type || !slot.type->is_static() || slot.type->ByteSize() > kLargestSlotBytes) {
      return Fail("{} needs a static type of at most {} bytes", Quote(slot.name), kLargestSlotBytes);
    }
    std::string bytes(slot.type->ByteSize(), '\0');
    const Tensor parts{bytes.data(), PartType(slot.type->dtype)};
    const int64_t count = slot.type->ElementCount() * (IsComplex(slot.type->dtype) ? 2 : 1);
    if (in_.Peek() == "[") {
      int64_t next = 0;
      in_.TakeList("[", "]", [&] { next < count ? ParseElement(parts, next++) : Fail("there are too many elements"); });
      if (next < count) Fail("there are too few elements");
    } else {
      ParseRandom(in_.TakeIf("random") ? slot.name : in_.Take(), parts, count);
    }
    const std::string_view kept = graph_.Intern(bytes);
    values_[slot.name] =
        graph_.AddSlot(*slot.type, {reinterpret_cast<const std::byte*>(kept.data()), kept.size()}, in_.TakeString());
  }

  void ParseWord(Node& node, const Field& field, size_t word) {
    int64_t& number = node.attribute_words[word];
    const auto choice = std::find(field.choices.begin(), field.choices.end(), in_.Peek());
    if (choice != field.choices.end()) {
      in_.Take();
      number = choice - field.choices.begin();
    } else if (field.kind == Field::Kind::kReal) {
      number = *Words<double>(in_.TakeReal()).data();
    } else if (in_.NextStartsWith('%') || in_.NextStartsWith('$') || in_.Peek() == "i64") {
      Values inputs = node.inputs;
      inputs.push_back(ParseOperand());
      Graph::SetInputs(node, inputs);
      node.dynamic_words.push_back(word);
      if (in_.TakeIf("~")) number = in_.TakeInteger();
    } else {
      number = in_.TakeInteger();
    }
  }

  void ParseAttribute(Node& node) {
    const std::string_view name = in_.Take();
    const std::vector<Field> fields = FieldsOf(*node.kernel);
    const auto field = std::find_if(fields.begin(), fields.end(), [&](const Field& f) { return f.name == name; });
    if (field == fields.end()) return Fail("{} has no attribute {}", node.kernel->name, Quote(name));
    in_.Expect("=");
    const bool counted = field->kind == Field::Kind::kList;
    if (!counted && field->kind != Field::Kind::kArray) return ParseWord(node, *field, field->first_word);
    size_t next = counted ? 1 : 0;
    in_.TakeList("[", "]", [&] {
      next < field->word_count ? ParseWord(node, *field, field->first_word + next++) : Fail("{} is too long", name);
    });
    if (counted) node.attribute_words[field->first_word] = static_cast<int64_t>(next - 1);
  }

  void ParseRegion(Region& region) {
    if (++depth_ > kDeepestRegion) Fail("regions are nested too deeply");
    in_.Expect("{");
    while (ok() && !in_.TakeIf("yield")) ParseStatement(region);
    Graph::SetInputs(*region.yield, ParseOperands(false));
    in_.Expect("}");
    --depth_;
    for (const Value* parameter : region.parameters) Forget(parameter);
    for (const Node* node = region.first; node != nullptr; node = node->next) {
      for (const Value* output : node->outputs) Forget(output);
    }
  }

  void Define(std::string_view name, Value* value) {
    values_[name] = value;
    names_[value] = name;
  }
  void Forget(const Value* value) { values_.erase(names_[value]); }

  void ParseParameter(Region& region, Method* method) {
    const std::string_view name = in_.Take();
    in_.Expect(":");
    if (method != nullptr && in_.NextStartsWith('@')) {
      const auto state = states_.find(in_.Take());
      if (state == states_.end()) return Fail("the state of {} is not defined", Quote(name));
      method->states.push_back(state->second);
      return Define(name, graph_.AddParameter(region, graph_.states[state->second].type));
    }
    if (method != nullptr && !method->states.empty()) return Fail("inputs come before states");
    Define(name, graph_.AddParameter(region, ParseType()));
    if (method != nullptr) method->inputs.push_back(TensorPort(region.parameters.back()->type));
  }

  void ParseNode(const std::vector<Definition>& results, Region& region) {
    const std::string_view name = in_.Take();
    const Kernel* kernel = KernelNamed(name);
    if (kernel == nullptr) return Fail("there is no kernel {}", Quote(name));
    const int region_count = kernel == &kCond ? 2 : kernel == &kLoop ? 1 : 0;
    Node& node = *graph_.AddNode(*kernel, ParseOperands(region_count == 0), *region.yield);
    node.attribute_words.resize(kernel->attribute_words);
    while (region_count == 0 && !in_.NextStartsLine()) ParseAttribute(node);
    if (kernel == &kLoop && in_.Peek() == "is_while") ParseAttribute(node);
    if (in_.TakeIf("captures")) ParseOperands(false);
    for (int i = 0; i < region_count; ++i) {
      Region& inner = *graph_.AddRegion(&node);
      if (in_.Peek() == "(") in_.TakeList("(", ")", [&] { ParseParameter(inner, nullptr); });
      ParseRegion(inner);
    }
    if (region_count > 0 && node.inputs.empty()) Fail("{} needs an operand", name);
    if (ok()) Check(Infer(graph_, node));
    if (node.outputs.size() != results.size()) Fail("{} has {} results", name, node.outputs.size());
    for (size_t i = 0; ok() && i < results.size(); ++i) {
      if (results[i].type) Check(Declare(*node.output(i), *results[i].type));
      Define(results[i].name, node.output(i));
    }
    if (ok() && !results.empty() && results[0].name[0] == '$') MakeLazy(results, node);
  }

  void MakeLazy(const std::vector<Definition>& results, Node& node) {
    const auto is_computed = [](const Value* input) { return input != nullptr && !input->constant; };
    if (!node.regions.empty() || std::any_of(node.inputs.begin(), node.inputs.end(), is_computed)) {
      return Fail("{} is not constant", Quote(results[0].name));
    }
    for (size_t i = 0; i < results.size(); ++i) values_[results[i].name] = graph_.Fold(node, i);
    Graph::Erase(node);
  }

  void ParseStatement(Region& region) {
    std::vector<Definition> results;
    while (in_.NextStartsWith('%') || in_.NextStartsWith('$')) {
      results.push_back({in_.Take(), std::nullopt});
      if (in_.TakeIf(":")) results.back().type = ParseType();
      if (!in_.TakeIf(",")) break;
    }
    if (!results.empty()) in_.Expect("=");
    const bool is_slot = results.size() == 1 && results[0].name[0] == '$' &&
                         (in_.Peek() == "[" || in_.Peek() == "random" || in_.NextStartsWith('#'));
    is_slot ? ParseSlot(results[0]) : ParseNode(results, region);
  }

  void ParseState() {
    states_[in_.Take()] = graph_.states.size();
    State& state = graph_.states.emplace_back();
    in_.Expect(":");
    state.type = ParseType();
    in_.Expect("=");
    in_.Expect("state");
    for (Value* initial : ParseOperands(false)) state.initial = initial;
    state.name = in_.TakeString();
  }

  static Port TensorPort(const TensorType& type) {
    Port port;
    port.kind = PortKind::kTensor;
    port.literal = false;
    port.type = type;
    return port;
  }

  void ParseMethod() {
    Method& method = graph_.methods.emplace_back();
    method.name = in_.Peek() == "(" ? "forward" : in_.TakeString();
    method.body = graph_.AddRegion();
    in_.TakeList("(", ")", [&] { ParseParameter(*method.body, &method); });
    if (in_.TakeIf("->")) in_.TakeList("(", ")", [&] { method.outputs.push_back(TensorPort(ParseType())); });
    const bool declared = !method.outputs.empty();
    ParseRegion(*method.body);
    const Values& results = method.body->results();
    for (size_t i = 0; ok() && !declared && i + method.states.size() < results.size(); ++i) {
      method.outputs.push_back(TensorPort(results[i]->type));
    }
    if (method.outputs.size() + method.states.size() != results.size()) {
      Fail("a method must yield each output, and then each state");
    }
  }

  Tokens in_;
  Graph& graph_;
  std::map<std::string_view, Value*> values_;  // The values that are in scope, by name.
  std::map<const Value*, std::string_view> names_;
  std::map<std::string_view, size_t> states_;
  int depth_ = 0;
};

}  // namespace

Error Parse(std::string_view text, Graph& graph) { return Parser(text, graph).ParseAll(); }

}  // namespace preheat
