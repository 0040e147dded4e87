#include "prepare/import/eager/pickle.h"

#include <algorithm>

#include "prepare/import/eager/archive.h"

namespace preheat::eager {
namespace {

enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersistentId = 'Q',
  kReduce = 'R',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProtocol = 0x80,
  kNewObject = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kTrue = 0x88,
  kFalse = 0x89,
  kLong1 = 0x8a,
};

bool StartsWith(std::string_view text, std::string_view start) { return text.substr(0, start.size()) == start; }

// Runs a pickle's opcodes. Only the first error is kept, and after it all reads return zeros.
class Unpickler {
 public:
  Unpickler(Bytes bytes, Heap& heap) : text_(AsText(bytes)), heap_(heap) {}

  Expected<Pickle> Run() {
    for (;;) {
      const size_t start = position_;
      const auto opcode = static_cast<uint8_t>(Unsigned(1));
      if (opcode == kStop) {
        pickle_.root = Pop();
      } else {
        Step(opcode);
      }
      heap_.Spend(sizeof(Item));
      if (heap_.exhausted()) Fail(Unsupported("it holds too much"));
      if (!error_.ok()) return error_.In(Format("byte {}", start));
      if (opcode == kStop) return std::move(pickle_);
    }
  }

 private:
  void Fail(Error error) {
    if (error_.ok()) error_ = std::move(error);
  }

  std::string_view Take(uint64_t count) {
    if (count > text_.size() - position_) {
      Fail(BadModel("it is cut short"));
      return {};
    }
    position_ += count;
    return text_.substr(position_ - count, count);
  }

  uint64_t Unsigned(size_t bytes) {
    const std::string_view digits = Take(bytes);
    uint64_t number = 0;
    for (size_t i = 0; i < digits.size(); ++i) number |= uint64_t{static_cast<uint8_t>(digits[i])} << (8 * i);
    return number;
  }

  Item Signed(size_t bytes) {
    if (bytes > sizeof(int64_t)) Fail(Unsupported("an integer has more than 64 bits"));
    if (bytes == 0 || !error_.ok()) return Item::Int(0);
    const uint64_t sign = uint64_t{1} << (8 * bytes - 1);
    return Item::Int(static_cast<int64_t>((Unsigned(bytes) ^ sign) - sign));
  }

  Item Real() {
    const uint64_t bits = __builtin_bswap64(Unsigned(sizeof(double)));
    double real = 0;
    std::memcpy(&real, &bits, sizeof(real));
    return Item::Real(real);
  }

  std::string Line() {
    const std::string_view line = Take(text_.find('\n', position_) - position_);
    Take(1);
    return std::string(line);
  }

  Items PopMany(size_t count) {
    if (count > stack_.size() - (marks_.empty() ? 0 : marks_.back())) {
      Fail(BadModel("it takes more from its stack than is there"));
      return Items(count);
    }
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Item Pop() { return PopMany(1)[0]; }

  Item Top() { return stack_.emplace_back(Pop()); }

  Items PopToMark() {
    if (marks_.empty()) {
      Fail(BadModel("it lacks a mark"));
      return {};
    }
    Items items = PopMany(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void Extend(Kind kind, const Items& more) {
    const Item container = Top();
    if (!container.Is(kind) || (kind == Kind::kDict && more.size() % 2 != 0)) {
      return Fail(BadModel("{} items cannot be added to {}", more.size(), Describe(container)));
    }
    container.box->items.insert(container.box->items.end(), more.begin(), more.end());
  }

  Item Recall(uint64_t key) {
    const auto found = memo_.find(key);
    if (found != memo_.end()) return found->second;
    Fail(BadModel("it recalls {}, which it never stored", key));
    return {};
  }

  // Reads a global name. Nothing is imported: storage types and quantization schemes are only compared, and Reduce must
  // know every name that is called.
  Item Global() {
    std::string name = Line();
    name += "." + Line();
    for (const char* start : {"torch.", "torchao.", "__torch__.", "collections.OrderedDict", "builtins.complex"}) {
      if (StartsWith(name, start)) return heap_.NewText(Kind::kGlobal, std::move(name));
    }
    Fail(Unsupported("it names {}, which no model needs", Quote(name)));
    return {};
  }

  Item Reduce(const Item& function, const Item& arguments) {
    if (!function.Is(Kind::kGlobal)) Fail(BadModel("it calls {}", Describe(function)));
    if (!error_.ok()) return {};
    const std::string& name = *function.text;
    // An enum member is pickled as a call on its value.
    if (StartsWith(name, "__torch__.") && !arguments.has_box()) return arguments;
    if (!arguments.Is(Kind::kTuple)) {
      Fail(BadModel("it calls {} on {}", Quote(name), Describe(arguments)));
      return {};
    }
    const Items& items = arguments.box->items;
    if ((name == "torch._utils._rebuild_tensor_v2" && items.size() == 6) ||
        (name == "torch._utils._rebuild_qtensor" && items.size() == 7)) {
      Box* tensor = pickle_.tensors.emplace_back(heap_.NewBox(items));
      const Item& requires_grad = items[items.size() - 2];
      tensor->requires_grad = requires_grad.Is(Kind::kBool) && requires_grad.integer != 0;
      return Item::Boxed(Kind::kTensor, tensor);
    }
    // A tensor subclass that wraps other tensors becomes the dict of its attributes.
    if (name == "torch._tensor._rebuild_from_type_v2" && items.size() == 4 && items[0].Is(Kind::kGlobal) &&
        *items[0].text == "torch._utils._rebuild_wrapper_subclass") {
      return items[3];
    }
    if (name == "collections.OrderedDict") return heap_.New(Kind::kDict);
    for (const char* wrapper :
         {"torch.jit._pickle.build_intlist", "torch.jit._pickle.build_doublelist", "torch.jit._pickle.build_boollist",
          "torch.jit._pickle.build_tensorlist", "torch.jit._pickle.restore_type_tag", "torch.device",
          "torch._utils._rebuild_parameter"}) {
      if (name == wrapper && !items.empty()) return items[0];
    }
    // An unknown value, such as a sparse tensor, is an error only if a method uses it.
    return heap_.NewText(Kind::kPoison, Format("a value made by {} is not supported", Quote(name)));
  }

  Item NewObject(const Item& type) {
    if (!type.Is(Kind::kGlobal) || !(StartsWith(*type.text, "__torch__.") || StartsWith(*type.text, "torchao."))) {
      Fail(Unsupported("it makes an object of {}, which is no class of TorchScript or torchao", Describe(type)));
      return {};
    }
    const Item object = heap_.New(Kind::kObject);
    object.box->class_name = type.text;
    return object;
  }

  void Build(const Item& state) {
    const Item object = Top();
    if (!object.Is(Kind::kObject) || !object.box->items.empty()) {
      return Fail(BadModel("it gives a state to {}, which takes none", Describe(object)));
    }
    object.box->items = {state};
    pickle_.objects.push_back(object.box);
  }

  void Step(uint8_t opcode) {
    const auto push = [&](const Item& item) { stack_.push_back(item); };
    switch (opcode) {
      // clang-format off
      case kProtocol: Take(1); return;
      case kMark: return marks_.push_back(stack_.size());
      case kNone: return push(Item::None());
      case kTrue: return push(Item::Bool(true));
      case kFalse: return push(Item::Bool(false));
      case kBinInt: return push(Signed(4));
      case kBinInt1: return push(Item::Int(static_cast<int64_t>(Unsigned(1))));
      case kBinInt2: return push(Item::Int(static_cast<int64_t>(Unsigned(2))));
      case kLong1: return push(Signed(Unsigned(1)));
      case kBinFloat: return push(Real());
      case kBinUnicode: return push(heap_.NewString(std::string(Take(Unsigned(4)))));
      case kEmptyTuple: return push(heap_.New(Kind::kTuple));
      case kTuple: return push(heap_.New(Kind::kTuple, PopToMark()));
      case kTuple1:
      case kTuple2:
      case kTuple3: return push(heap_.New(Kind::kTuple, PopMany(opcode - kTuple1 + 1)));
      case kEmptyList: return push(heap_.New(Kind::kList));
      case kAppend: return Extend(Kind::kList, PopMany(1));
      case kAppends: return Extend(Kind::kList, PopToMark());
      case kEmptyDict: return push(heap_.New(Kind::kDict));
      case kSetItem: return Extend(Kind::kDict, PopMany(2));
      case kSetItems: return Extend(Kind::kDict, PopToMark());
      case kBinPut: memo_[Unsigned(1)] = Top(); return;
      case kLongBinPut: memo_[Unsigned(4)] = Top(); return;
      case kBinGet: return push(Recall(Unsigned(1)));
      case kLongBinGet: return push(Recall(Unsigned(4)));
      case kGlobal: return push(Global());
      case kBinPersistentId: Top(); return;  // A storage stays the tuple that describes it.
      case kBuild: return Build(Pop());
      case kNewObject: return push(NewObject(PopMany(2)[0]));
      // clang-format on
      case kReduce: {
        const Items call = PopMany(2);
        return push(Reduce(call[0], call[1]));
      }
      default:
        return Fail(BadModel("{} is no opcode that PyTorch writes", opcode));
    }
  }

  std::string_view text_;
  Heap& heap_;
  size_t position_ = 0;
  Items stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Item> memo_;
  Pickle pickle_;
  Error error_;
};

}  // namespace

Expected<Pickle> Unpickle(Bytes bytes, Heap& heap) { return Unpickler(bytes, heap).Run(); }

}  // namespace preheat::eager
