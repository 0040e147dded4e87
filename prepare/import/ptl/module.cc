#include "prepare/import/ptl/module.h"

#include <algorithm>
#include <charconv>

#include "prepare/import/eager/pickle.h"
#include "prepare/import/ptl/interpreter.h"

namespace preheat::ptl {
namespace {

constexpr int64_t kBaseBudget = int64_t{256} << 20;
constexpr int64_t kBudgetPerPickledByte = 64;

Expected<int64_t> ReadOperatorVersion(const Archive& archive) {
  auto entry = archive.find(".data/version");
  if (entry == archive.end()) entry = archive.find("version");
  const std::string_view text = entry != archive.end() ? AsText(entry->second) : "";
  int64_t version = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), version).ec == std::errc()) return version;
  return BadModel("the entry \"version\" is missing, or holds no number");
}

class Loader {
 public:
  Loader(const Archive& archive, const ImportSources& sources, Module& module)
      : archive_(archive), module_(module), heap_(module.heap), weights_(module.loader, archive, sources) {}

  Error Run() {
    const auto order = archive_.find("byteorder");
    if (order != archive_.end() && AsText(order->second) != "little")
      return Unsupported("the file is not little-endian");
    if (archive_.count("data.pkl") == 0) return BadModel("the entry \"data.pkl\" is missing");
    PREHEAT_ASSIGN(module_.operator_version, ReadOperatorVersion(archive_));
    const size_t pickled_bytes = archive_.at("data.pkl").size() + archive_.at("bytecode.pkl").size();
    module_.budget = kBaseBudget + kBudgetPerPickledByte * static_cast<int64_t>(pickled_bytes);
    heap_.SetBudget(module_.budget);

    PREHEAT_TRY(ReadCode().In("bytecode.pkl"));
    PREHEAT_TRY(ReadData().In("data.pkl"));
    NameAll();
    PREHEAT_ASSIGN(module_.holders, weights_.Bind());
    return RestoreStates();
  }

 private:
  Error ReadCode() {
    PREHEAT_ASSIGN(const Pickle pickle, Unpickle(archive_.at("bytecode.pkl"), heap_));
    PREHEAT_ASSIGN(module_.bytecode, DecodeBytecode(pickle.root, module_.operator_version, heap_));
    return Adopt(pickle, module_.bytecode.version < 5 ? "bytecode/" : "constants/");
  }

  Error ReadData() {
    PREHEAT_ASSIGN(const Pickle pickle, Unpickle(archive_.at("data.pkl"), heap_));
    module_.root = pickle.root;
    if (!pickle.root.Is(Kind::kObject)) return BadModel("it holds {}, not a module", Describe(pickle.root));
    for (const Function& function : module_.bytecode.functions) {
      const std::string_view name = MethodName(function);
      const std::string_view owner = std::string_view(function.name).substr(0, function.name.size() - name.size() - 1);
      const bool is_special = name == "__getstate__" || name == "__setstate__" || name == "__init__";
      if (owner == *pickle.root.box->class_name && !is_special) module_.methods.push_back(&function);
    }
    if (module_.methods.empty()) return BadModel("the module has no methods");
    return Adopt(pickle, "data/");
  }

  // Turns each object's pickled state into its attributes. Objects with a __setstate__ method are left for
  // RestoreStates.
  Error Adopt(const Pickle& pickle, std::string_view folder) {
    for (Box* object : pickle.objects) {
      const Item state = object->items[0];
      heap_.Spend(object->class_name->size() + (state.has_box() ? state.box->items.size() * sizeof(Item) : 0));
      if (heap_.exhausted()) return Unsupported("it holds too much");
      if (!NativeName(*object).empty()) {
        if (state.Is(Kind::kTuple)) object->items = state.box->items;
        natives_.push_back(object);
      } else if (module_.bytecode.Find(*object->class_name, "__setstate__") != nullptr) {
        packed_.insert(object);
        to_restore_.push_back(object);
      } else {
        PREHEAT_TRY(TakeAttributes(*object, state));
      }
    }
    return weights_.Add(pickle.tensors, folder);
  }

  Error TakeAttributes(Box& object, const Item& state) {
    if (!state.Is(Kind::kDict)) {
      return BadModel("an object of class {} has {} for its state", Quote(*object.class_name), Describe(state));
    }
    Items keys;
    object.items.clear();
    for (size_t i = 0; i < state.box->items.size(); i += 2) {
      if (!keys.emplace_back(state.box->items[i]).Is(Kind::kString))
        return BadModel("an attribute's name is no string");
      object.items.push_back(state.box->items[i + 1]);
    }
    object.keys = heap_.NewBox(std::move(keys));
    return {};
  }

  // Names all weights. Freezing a module drops their names, so those are numbered in the order in which their method
  // first uses them.
  void NameAll() {
    weights_.Name(module_.root, "", packed_);
    for (const Function* method : module_.methods) {
      int count = 0;
      for (const Instruction& instruction : method->code) {
        if (instruction.op != Instruction::Op::kLoadConstant) continue;
        const Item& constant = method->constants[instruction.x];
        if (!IsWeight(constant) || constant.box->path != nullptr || heap_.exhausted()) continue;
        weights_.Name(constant, Format("{}.constant{}", MethodName(*method), count++), packed_);
      }
    }
  }

  // Whether a constant counts as a weight. A tensor of rank 0 does not, because it is usually a number that tracing
  // wrapped.
  static bool IsWeight(const Item& constant) {
    if (!constant.Is(Kind::kTensor)) return constant.Is(Kind::kObject);
    return !constant.box->items[2].box->items.empty();
  }

  // Runs each object's __setstate__. An object that cannot be restored fails only the methods that use it.
  Error RestoreStates() {
    Machine& m = module_.loader;
    for (Box* object : natives_) {
      if (IsKnownClass(NativeName(*object))) continue;
      const std::string place = object->path != nullptr ? Quote(*object->path) : "a constant";
      object->poison = heap_.StoreText(
          Format("{} is of the class {}, which is not supported: was the file made for a GPU or another backend?",
                 place, Quote(NativeName(*object))));
    }
    m.tensors.ProtectAll();
    for (Box* object : to_restore_) {
      const Item self = Item::Boxed(Kind::kObject, object);
      const Item state = std::exchange(object->items, {})[0];
      Interpreter interpreter(m, module_.bytecode,
                              {{module_.operator_version}, /*constants_only=*/true, /*static_only=*/true});
      interpreter.Call(*module_.bytecode.Find(*object->class_name, "__setstate__"), {self, state});
      if (heap_.exhausted()) return Unsupported("restoring {} takes too many steps", Describe(self));
      if (!m.ok()) object->poison = heap_.StoreText(m.b.TakeError().In("cannot restore " + Describe(self)).message());
    }
    return {};
  }

  const Archive& archive_;
  Module& module_;
  Heap& heap_;
  Weights weights_;
  std::vector<Box*> natives_;
  std::vector<Box*> to_restore_;
  std::set<const Box*> packed_;
};

}  // namespace

std::string_view MethodName(const Function& function) {
  return std::string_view(function.name).substr(function.name.rfind('.') + 1);
}

Expected<std::unique_ptr<Module>> LoadModule(const Archive& archive, const ImportSources& sources, Graph& graph) {
  constexpr std::string_view kExtra = "extra/";
  for (const auto& [name, bytes] : archive) {
    if (name.rfind(kExtra, 0) == 0) graph.extra_files.push_back({name.substr(kExtra.size()), bytes});
  }
  auto module = std::make_unique<Module>(graph);
  PREHEAT_TRY(Loader(archive, sources, *module).Run());
  return module;
}

}  // namespace preheat::ptl
