// A random change to a .pte seldom gives an operator the arguments that it takes, or declares the results that it
// gives. But the importer's refusal says what is wrong, so the next mutation mends that. Starting from a call of any
// operator on one tensor, this reaches the operators that no seed has.

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "prepare/import/operators/list.h"
#include "tests/fuzz/mutators.h"

namespace preheat::fuzz {
namespace {

constexpr const char* kMendable[] = {" must be a", " must have rank ", "but it comes to ",
                                     " results, but the file takes "};

const FlatFormat& ProgramFormat() {
  static const FlatFormat kFormat("program");
  return kFormat;
}

// Returns the number after the last `words`, or -1.
int64_t NumberAfter(const std::string& text, std::string_view words) {
  const size_t at = text.rfind(words);
  return at != std::string::npos ? std::strtoll(text.c_str() + at + words.size(), nullptr, 10) : -1;
}

bool Says(const std::string& text, const char* words) { return text.find(words) != std::string::npos; }

int64_t ScalarTypeNamed(std::string_view name) {
  constexpr int64_t kScalarTypes = 30;
  for (int64_t number = 0; number < kScalarTypes; ++number) {
    if (DTypeName(DTypeOfScalarType(number)) == name) return number;
  }
  return 0;
}

Item& Append(Item& list) {
  list.present = true;
  return list.items.emplace_back(ProgramFormat().NewElement(list));
}

int64_t LastIndex(const Item& list) { return static_cast<int64_t>(list.items.size()) - 1; }

class MethodEditor {
 public:
  MethodEditor(Item& method, Dice& dice) : method_(method), dice_(dice) {
    if (method["chains"].items.empty()) Append(method["chains"]);
  }

  // Calls an operator on a tensor, as a rule in a method that does nothing else.
  void AddCall() {
    if (!dice_.OneIn(4)) {
      for (Item* list : {&Instructions(), &method_["values"], &method_["inputs"], &method_["outputs"],
                         &method_["operators"], &method_["delegates"]})
        list->items.clear();
    }
    const Operator& op = *dice_.Pick(AllOperators());
    Append(method_["operators"])["name"].text = op.name;
    method_["operators"].items.back()["name"].present = true;
    const int64_t input = AddArgument("a tensor");
    const int64_t result = op.form == Operator::Form::kInPlace  ? input
                           : op.form == Operator::Form::kNumber ? AddInteger(0)
                                                                : AddTensor(input, false);
    Append(method_["outputs"]).integer = result;
    Item& call = ProgramFormat().Choose(Append(Instructions())["action"], "KernelCall");
    call["operator_index"].integer = LastIndex(method_["operators"]);
    Append(call["arguments"]).integer = input;
    if (op.form == Operator::Form::kOut) Append(call["arguments"]).integer = result;
    Append(call["arguments"]).integer = result;
  }

  bool ChangeArgument() {
    constexpr const char* kKinds[] = {"a tensor", "a tensor",          "an integer", "a number",
                                      "a list",   "a list of tensors", "a string",   "None"};
    Item* call = CallAt(static_cast<int64_t>(dice_.Below(Instructions().items.size())));
    if (call == nullptr) return false;
    SetArgument(*call, dice_.Below(InputCount(*call) + 1), dice_.Pick(kKinds));
    return true;
  }

  bool Mend(const std::string& refusal) {
    Item* call = CallAt(NumberAfter(refusal, "instruction "));
    if (call == nullptr) return false;
    const auto argument = static_cast<size_t>(NumberAfter(refusal, "argument "));
    if (Says(refusal, kMendable[0])) {
      if (argument > kMaxInputs) return false;
      SetArgument(*call, argument, refusal.substr(refusal.rfind(" must be ") + std::strlen(" must be ")));
    } else if (Says(refusal, kMendable[1])) {
      Item* tensor = TensorAt(Argument(*call, argument <= kMaxInputs ? argument : 0));
      if (tensor == nullptr) return false;
      SetRank(*tensor, NumberAfter(refusal, kMendable[1]) + dice_.Between(0, Says(refusal, " to ") ? 1 : 0));
    } else if (Says(refusal, kMendable[2])) {
      const size_t outs = std::max<size_t>((*call)["arguments"].items.size() - InputCount(*call), 2) - 1;
      Item* tensor = TensorAt(Argument(*call, InputCount(*call) + dice_.Below(outs)));
      if (tensor == nullptr) return false;
      Declare(*tensor, refusal.substr(refusal.rfind(kMendable[2]) + std::strlen(kMendable[2])));
    } else {
      SetResultCount(*call, NumberAfter(refusal, "it has "));
    }
    return true;
  }

 private:
  Item& Instructions() { return method_["chains"].items[0]["instructions"]; }

  static Item* MemberAt(Item& list, int64_t index, const char* field, std::string_view table) {
    if (static_cast<uint64_t>(index) >= list.items.size()) return nullptr;
    Item& member = list.items[index][field];
    return member.present && member.object->name()->string_view() == table ? &member : nullptr;
  }
  Item* TensorAt(int64_t index) { return MemberAt(method_["values"], index, "contents", "preheat.wire.Tensor"); }
  Item* CallAt(int64_t index) {
    Item* call = MemberAt(Instructions(), index, "action", "preheat.wire.KernelCall");
    return call != nullptr && (*call)["arguments"].items.size() >= 2 ? call : nullptr;
  }
  static int64_t Argument(Item& call, size_t i) {
    return i < call["arguments"].items.size() ? call["arguments"].items[i].integer : -1;
  }

  // This leaves out the out tensors and the return slot.
  size_t InputCount(Item& call) {
    const size_t count = call["arguments"].items.size() - 1;
    Item* list = MemberAt(method_["values"], Argument(call, count), "contents", "preheat.wire.TensorList");
    if (list != nullptr) return count - std::min(count, (*list)["indices"].items.size());
    return count > 1 && Argument(call, count - 1) == Argument(call, count) ? count - 1 : count;
  }

  Item& AddValue(const char* member) { return ProgramFormat().Choose(Append(method_["values"])["contents"], member); }
  int64_t AddInteger(int64_t number) {
    AddValue("Int")["value"].integer = number;
    return LastIndex(method_["values"]);
  }

  void SetRank(Item& tensor, int64_t rank) {
    Item& sizes = tensor["sizes"];
    while (LastIndex(sizes) + 1 < std::min<int64_t>(rank, kMaxRank))
      Append(sizes).integer = dice_.OneIn(2) ? 4 : dice_.Between(1, 3);
    sizes.items.resize(std::clamp<int64_t>(rank, 0, LastIndex(sizes) + 1));
    tensor["dim_order"].items.clear();
  }

  // The new value has the type of the value `like`, if that is a tensor.
  int64_t AddTensor(int64_t like, bool is_input) {
    constexpr const char* kDTypes[] = {"f32",  "f32", "f32", "f32", "f32", "i64", "i64",
                                       "bool", "i8",  "u8",  "f16", "c64", "i32", "f64"};
    Item& tensor = AddValue("Tensor");
    if (Item* model = like != LastIndex(method_["values"]) ? TensorAt(like) : nullptr) {
      for (const char* field : {"scalar_type", "sizes", "shape_kind"}) tensor[field] = (*model)[field];
    } else {
      tensor["scalar_type"].integer = ScalarTypeNamed(dice_.Pick(kDTypes));
      tensor["shape_kind"].integer = dice_.OneIn(4) ? 1 : 0;
      SetRank(tensor, dice_.Between(0, 4));
    }
    if (is_input) Append(method_["inputs"]).integer = LastIndex(method_["values"]);
    return LastIndex(method_["values"]);
  }

  // `kind` is as a refusal words it.
  int64_t AddArgument(const std::string& kind, int64_t like = -1) {
    constexpr const char* kStrings[] = {"none", "tanh", "floor", "trunc", "sum", "mean", "prod", "amax", "right"};
    const auto integer = [&] { return AddInteger(dice_.OneIn(8) ? dice_.Integer() : dice_.Between(0, 2)); };
    const auto tensor = [&] { return AddTensor(dice_.OneIn(3) ? -1 : like, true); };
    if (kind == "a tensor") return tensor();
    if (kind == "an integer" || (kind == "a number" && !dice_.OneIn(4))) {
      const int64_t index = integer();
      if (dice_.OneIn(16)) Append(method_["inputs"]).integer = index;
      return index;
    }
    if (kind == "a list" || kind == "a list of tensors") {
      std::vector<int64_t> indices(dice_.OneIn(2) ? 1 : dice_.Below(5));
      for (int64_t& index : indices) index = kind == "a list" ? integer() : tensor();
      Item& list = AddValue(kind == "a list" ? "IntList" : "TensorList");
      for (const int64_t index : indices) Append(list["indices"]).integer = index;
    } else if (kind == "a number") {
      AddValue("Double")["value"].real = dice_.Real();
    } else if (kind == "a string") {
      Item& text = AddValue("String")["value"];
      text.text = dice_.Pick(kStrings);
      text.present = true;
    } else {
      AddValue("Null");
    }
    return LastIndex(method_["values"]);
  }

  void SetArgument(Item& call, size_t i, const std::string& kind) {
    std::vector<Item>& arguments = call["arguments"].items;
    for (size_t count = InputCount(call); count <= i; ++count) {
      arguments.insert(arguments.begin() + static_cast<ptrdiff_t>(count), Item(arguments[0]))->integer =
          AddArgument("None");
    }
    arguments[i].integer = AddArgument(kind, arguments[0].integer);
  }

  // `type` is such as "f32[<=2,3]".
  static void Declare(Item& tensor, const std::string& type) {
    tensor["scalar_type"].integer = ScalarTypeNamed(type.substr(0, type.find('[')));
    tensor["shape_kind"].integer = Says(type, "<=") ? 1 : 0;
    tensor["dim_order"].items.clear();
    tensor["sizes"].items.clear();
    constexpr char kDigits[] = "0123456789";
    for (size_t at = type.find_first_of(kDigits, type.find('[')); at != std::string::npos;
         at = type.find_first_of(kDigits, type.find_first_not_of(kDigits, at))) {
      Append(tensor["sizes"]).integer = std::strtoll(type.c_str() + at, nullptr, 10);
    }
  }

  void SetResultCount(Item& call, int64_t count) {
    Item& arguments = call["arguments"];
    const int64_t first = Argument(call, InputCount(call));
    arguments.items.resize(InputCount(call));
    std::vector<int64_t> results = {first};
    while (static_cast<int64_t>(results.size()) < std::min<int64_t>(count, kMaxOutputs)) {
      Append(method_["outputs"]).integer = results.emplace_back(AddTensor(first, false));
    }
    Item& list = AddValue("TensorList");
    for (const int64_t result : results) Append(list["indices"]).integer = Append(arguments).integer = result;
    Append(arguments).integer = LastIndex(method_["values"]);
  }

  Item& method_;
  Dice& dice_;
};

bool EditCalls(Item& program, Mutation& mutation) {
  if (program["methods"].items.empty()) return false;
  MethodEditor editor(program["methods"].items[0], mutation.dice);
  if (CanMendProgram(mutation.refusal) && editor.Mend(mutation.refusal)) return true;
  if (!mutation.dice.OneIn(8)) return mutation.dice.OneIn(6) && editor.ChangeArgument();
  editor.AddCall();
  program["methods"].items.resize(1);
  return true;
}

}  // namespace

bool CanMendProgram(const std::string& refusal) {
  return Says(refusal, "instruction ") && std::any_of(std::begin(kMendable), std::end(kMendable),
                                                      [&](const char* words) { return Says(refusal, words); });
}

bool MutateProgram(Mutation& mutation) {
  std::optional<Item> program = ProgramFormat().Read(mutation.input);
  if (!program) return false;
  const bool has_header = mutation.input.find("eh00") == 8;
  const uint64_t base = has_header ? NumberAt<uint64_t>(mutation.input, 24) : 0;
  const std::string segments = base != 0 ? Tail(mutation.input, base) : "";
  if (!EditCalls(*program, mutation)) {
    std::optional<Item> donor = mutation.dice.OneIn(4) ? ProgramFormat().Read(mutation.donor) : std::nullopt;
    ProgramFormat().Mutate(*program, donor ? *donor : *program, mutation.dice);
  }
  constexpr uint32_t kHeaderBytes = 32;
  const std::string tables = ProgramFormat().Write(*program, "ET12");
  const uint64_t end = RoundUp(static_cast<int64_t>(tables.size()), 16) + kHeaderBytes;
  mutation.input = WithHeader(tables, "eh00" + Packed(kHeaderBytes, end, end, uint64_t{segments.size()})) + segments;
  return true;
}

}  // namespace preheat::fuzz
