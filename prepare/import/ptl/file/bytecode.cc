#include "prepare/import/ptl/file/bytecode.h"

#include <algorithm>

namespace preheat::ptl {
namespace {

using Op = Instruction::Op;

constexpr int64_t kOldestVersion = 4;
constexpr int64_t kNewestVersion = 9;

struct Promoted {
  std::string_view opcode;
  std::string_view name;
  std::string_view overload;
};

// clang-format off
constexpr Promoted kPromoted[] = {
    {"TUPLE_INDEX", "prim::TupleIndex", ""},
    {"DICT_INDEX", "aten::__getitem__", "Dict_str"},
    {"UNCHECKED_CAST", "prim::unchecked_cast", ""},
    {"UN_INITIALIZED", "prim::Uninitialized", ""},
    {"__IS__", "aten::__is__", ""},
    {"__ISNOT__", "aten::__isnot__", ""},
    {"__NOT__", "aten::__not__", ""},
    {"DEVICE", "prim::device", ""},
    {"DTYPE", "prim::dtype", ""},
    {"DIM", "aten::dim", ""},
    {"IS_CUDA", "prim::is_cuda", ""},
    {"NUM_TO_TENSOR", "prim::NumToTensor", "Scalar"},
    {"TO_LIST", "prim::tolist", ""},
    {"WARN", "aten::warn", ""},
    {"FORMAT", "aten::format", ""},
};
// clang-format on

// Decodes bytecode.pkl. Only the first error is kept, and after it all reads return empty values.
class Decoder {
 public:
  Decoder(int64_t operator_version, Heap& heap) : operator_version_(operator_version), heap_(heap) {}

  Expected<Bytecode> Run(const Item& root) {
    const Items& parts = Tuple(root, 1);
    bytecode_.version = parts.empty() || !parts[0].Is(Kind::kInt) ? 0 : parts[0].integer;
    if (bytecode_.version < kOldestVersion || bytecode_.version > kNewestVersion) {
      Fail(Unsupported("its version is {}, and only {} to {} can be read", bytecode_.version, kOldestVersion,
                       kNewestVersion));
    }
    for (size_t i = 1; i < parts.size() && error_.ok(); ++i) {
      Function& function = bytecode_.functions.emplace_back();
      DecodeFunction(parts[i], function);
      if (!bytecode_.functions_by_name.emplace(function.name, &function).second) Fail(BadModel("it is there twice"));
      error_ = error_.In("function " + Quote(function.name));
    }
    PREHEAT_TRY(error_);
    return std::move(bytecode_);
  }

 private:
  void Fail(Error error) {
    if (error_.ok()) error_ = std::move(error);
  }

  // Charges work to the heap's budget, because a small pickle can refer to one large value many times through its memo.
  void Spend(size_t cost) {
    heap_.Spend(cost);
    if (heap_.exhausted()) Fail(Unsupported("it is too large"));
  }

  const Items& Tuple(const Item& item, size_t min_size = 0) {
    if (!item.is_sequence() || item.box->items.size() < min_size) {
      Fail(BadModel("{} stands in place of a tuple of at least {}", Describe(item), min_size));
    } else {
      Spend(item.box->items.size() * 2 * sizeof(Item));
    }
    return error_.ok() ? item.box->items : nothing_;
  }

  Item At(const Item& tuple, size_t i) { return Tuple(tuple, i + 1).empty() ? Item() : tuple.box->items[i]; }

  std::string_view Text(const Item& item) {
    if (!item.Is(Kind::kString)) Fail(BadModel("{} stands in place of a string", Describe(item)));
    if (error_.ok()) Spend(item.text->size());
    return error_.ok() ? std::string_view(*item.text) : std::string_view();
  }

  int32_t Int(const Item& item) {
    constexpr int64_t kLimit = 1 << 28;
    if (item.Is(Kind::kInt) && item.integer > -kLimit && item.integer < kLimit)
      return static_cast<int32_t>(item.integer);
    Fail(BadModel("{} stands in place of a small integer", Describe(item)));
    return 0;
  }

  // Looks up a field in a tuple of (name, value) pairs.
  Item Field(const Item& table, std::string_view name) {
    for (const Item& pair : Tuple(table)) {
      if (Text(At(pair, 0)) == name) return At(pair, 1);
    }
    Fail(BadModel("the field {} is missing", Quote(name)));
    return {};
  }

  Type DecodeType(const Item& item) {
    Spend(Text(item).size() * sizeof(Type) / 2);
    return ParseType(Text(item));
  }

  const Callee& FindCallee(std::string_view name, std::string_view overload) {
    const std::string whole = overload.empty() ? std::string(name) : Format("{}.{}", name, overload);
    const auto [found, is_new] = bytecode_.callees.try_emplace(whole);
    Callee& callee = found->second;
    if (!is_new) return callee;
    Spend(sizeof(Callee) + whole.size());
    callee.name = whole;
    callee.python = FindPythonOperator(name, overload);
    if (callee.python == nullptr) callee.signature = FindSignature(name, overload);
    return callee;
  }

  // Returns the argument count of a call for which the file stores none: all arguments that the operator had in the
  // file's operator version.
  int32_t WholeCount(const Callee& callee) const {
    constexpr int64_t kGeluTakesApproximation = 10;
    if (callee.python != nullptr) return callee.python->arguments;
    if (!callee.signature) return 0;
    const bool is_older = operator_version_ < kGeluTakesApproximation && callee.name.rfind("aten::gelu", 0) == 0;
    return static_cast<int32_t>(callee.signature->parameters.size() + callee.signature->out_count) - (is_older ? 1 : 0);
  }

  // Decodes a call of the operator that `entry` names. A negative `count` means that the argument count comes from the
  // entry.
  Instruction DecodeCall(const Item& entry, int32_t count) {
    const std::string_view name = Text(At(entry, 0));
    const Callee& callee = FindCallee(name, Text(At(entry, 1)));
    if (count < 0 && Tuple(entry).size() > 2) count = Int(At(entry, 2));
    if (name == "prim::RaiseException") return {Op::kRaise, 0, count};
    if (name == "prim::TupleUnpack") return {Op::kUnpack, 0, -1};
    return {Op::kCall, 0, count < 0 ? WholeCount(callee) : count, &callee};
  }

  void CheckRange(int64_t first, int64_t count, size_t size, const char* what) {
    if (first < 0 || count < 0 || static_cast<uint64_t>(first + count) > size) {
      Fail(BadModel("there is no {} {}", what, first < 0 ? first : first + count - 1));
    }
  }

  Instruction DecodeInstruction(const Item& stored, int32_t at, const Items& operators, const Function& function) {
    const std::string_view opcode = Text(At(stored, 0));
    const int32_t x = Int(At(stored, 1));
    const int32_t n = Int(At(stored, 2));
    const auto indexed = [&](Op op, int32_t span, size_t size, const char* what) {
      CheckRange(x, span, size, what);
      return Instruction{op, x, op == Op::kStore ? span : n};
    };
    const size_t registers = function.register_count;
    if (opcode == "LOAD" || opcode == "MOVE") return indexed(Op::kLoad, 1, registers, "register");
    if (opcode == "STORE") return indexed(Op::kStore, 1, registers, "register");
    if (opcode == "LOADC") return indexed(Op::kLoadConstant, 1, function.constants.size(), "constant");
    if (opcode == "DROPR") return {Op::kNothing};
    if (opcode == "OP" || opcode == "OPN") {
      CheckRange(x, 1, operators.size(), "operator");
      return error_.ok() ? DecodeCall(operators[x], opcode == "OPN" ? n : -1) : Instruction();
    }
    if (opcode == "GET_ATTR") return indexed(Op::kGetAttribute, 1, INT32_MAX, "attribute");
    if (opcode == "SET_ATTR") return indexed(Op::kSetAttribute, 1, UINT16_MAX, "attribute");
    if (opcode == "STOREN") return indexed(Op::kStore, n, registers, "register");
    if (opcode == "DROP") return {Op::kDrop};
    if (opcode == "JF") return {Op::kBranch, at + x};
    if (opcode == "LOOP") return {Op::kLoop, at + x, n - 2};
    if (opcode == "JMP") return {Op::kOutOfSequence, at + x};
    if (opcode == "RET") return {Op::kOutOfSequence, -1};
    if (opcode == "LIST_CONSTRUCT") return {Op::kMakeList, 0, n};
    if (opcode == "DICT_CONSTRUCT") return {Op::kMakeDict, 0, n};
    if (opcode == "TUPLE_CONSTRUCT") return {Op::kMakeTuple, -1, x};
    if (opcode == "NAMED_TUPLE_CONSTRUCT") return indexed(Op::kMakeTuple, 1, function.types.size(), "type");
    if (opcode == "CREATE_OBJECT") return indexed(Op::kMakeObject, 1, function.types.size(), "type");
    if (opcode == "ISINSTANCE") return indexed(Op::kIsInstance, n, function.types.size(), "type");
    if (opcode == "TUPLE_SLICE") return indexed(Op::kSliceTuple, n, INT32_MAX, "item");
    if (opcode == "LIST_UNPACK") return {Op::kUnpack, 0, x};
    if (opcode == "RAISE_EXCEPTION") return {Op::kRaise, 0, 2};
    if (opcode == "INTERFACE_CALL") {
      CheckRange(x, 1, function.constants.size(), "constant");
      if (error_.ok()) Text(function.constants[x]);
      return {Op::kCallMethod, x, n};
    }
    for (const Promoted& promoted : kPromoted) {
      if (promoted.opcode != opcode) continue;
      const Callee& callee = FindCallee(promoted.name, promoted.overload);
      return {Op::kCall, 0, opcode == "FORMAT" ? x : WholeCount(callee), &callee};
    }
    return {Op::kUnsupported, 0, 0, &FindCallee(opcode, "")};
  }

  // Finds where each branch ends and how many values each tuple unpacks to, and checks that every jump belongs to an if
  // or a loop. The interpreter checks that they nest.
  void Link(std::vector<Instruction>& code) {
    const auto size = static_cast<int32_t>(code.size());
    for (int32_t at = 0; at < size && error_.ok(); ++at) {
      Instruction& instruction = code[at];
      if (instruction.op == Op::kUnpack && instruction.n < 0) {
        instruction.n = at + 1 < size && code[at + 1].op == Op::kStore ? code[at + 1].n : 1;
      }
      if (instruction.n < 0 && instruction.op != Op::kRaise) Fail(BadModel("instruction {} has a negative count", at));
      if (instruction.op != Op::kBranch && instruction.op != Op::kLoop) continue;
      const bool has_jump =
          instruction.x >= at + 2 && instruction.x <= size && code[instruction.x - 1].op == Op::kOutOfSequence;
      const int32_t target = has_jump ? code[instruction.x - 1].x : -1;
      if (instruction.op == Op::kBranch) instruction.n = target;
      if (!has_jump || (instruction.op == Op::kLoop ? target != at : target < instruction.x || target > size)) {
        Fail(BadModel("the jump at instruction {} is not that of an if or a loop", at));
      }
    }
  }

  void DecodeFunction(const Item& stored, Function& function) {
    function.name = Text(At(stored, 0));
    const Item code = At(stored, 1);
    function.constants = Tuple(Field(code, "constants"));
    function.register_count = static_cast<size_t>(std::max(Int(Field(code, "register_size")), 0)) + 1;
    for (const Item& type : Tuple(Field(code, "types"))) function.types.push_back(DecodeType(type));
    for (const Type& type : function.types) {
      if (!type.class_name.empty()) bytecode_.named_tuples.emplace(type.class_name, &type);
    }
    const Items& operators = Tuple(Field(code, "operators"));
    for (const Item& instruction : Tuple(Field(code, "instructions"))) {
      const auto at = static_cast<int32_t>(function.code.size());
      function.code.push_back(DecodeInstruction(instruction, at, operators, function));
      if (!error_.ok()) return Fail(std::exchange(error_, {}).In(Format("instruction {}", at)));
    }
    if (function.code.empty() || function.code.back().op != Op::kOutOfSequence || function.code.back().x != -1) {
      return Fail(BadModel("it does not end in a return"));
    }
    function.code.pop_back();
    Link(function.code);
    DecodeParameters(stored, function);
  }

  void DecodeParameters(const Item& stored, Function& function) {
    if (Tuple(stored).size() > 2) {
      const Items& arguments = Tuple(Field(At(stored, 2), "arguments"));
      for (size_t i = 1; i < arguments.size(); ++i) {
        function.parameters.push_back({std::string(Text(Field(arguments[i], "name"))),
                                       DecodeType(Field(arguments[i], "type")), Field(arguments[i], "default_value")});
      }
    } else if (!function.code.empty() && function.code[0].op == Op::kStore && function.code[0].n > 0) {
      // The first files of version 4 have no schema, but every function begins by storing its arguments.
      Spend(function.code[0].n * sizeof(Function::Parameter));
      if (error_.ok()) function.parameters.resize(function.code[0].n - 1, {"", ParseType("Any"), Item::None()});
    }
  }

  int64_t operator_version_;
  Heap& heap_;
  const Items nothing_;
  Bytecode bytecode_;
  Error error_;
};

}  // namespace

const Function* Bytecode::Find(std::string_view class_name, std::string_view method) const {
  const auto found = functions_by_name.find(Format("{}.{}", class_name, method));
  return found != functions_by_name.end() ? found->second : nullptr;
}

Expected<Bytecode> DecodeBytecode(const Item& root, int64_t operator_version, Heap& heap) {
  return Decoder(operator_version, heap).Run(root);
}

}  // namespace preheat::ptl
