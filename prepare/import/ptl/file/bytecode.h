// Decodes the functions of bytecode.pkl into one form for all bytecode versions.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "prepare/import/eager/operators/operators.h"
#include "prepare/import/ptl/eager.h"
#include "prepare/import/ptl/file/types.h"
#include "prepare/import/ptl/python/python.h"

namespace preheat::ptl {

// The limit on how deeply branches, loops and calls may nest.
inline constexpr int kMaxNesting = 100;

// An operator that the bytecode calls. A tensor operator has a `signature`, an operator on Python values has `python`,
// and an unknown one has neither.
struct Callee {
  std::string name;
  const PythonOperator* python = nullptr;
  std::optional<Signature> signature;
};

// One instruction, whose indices and jumps have been checked. Opcodes that are shorthand for an operator have been
// turned into calls.
struct Instruction {
  enum class Op : uint8_t {
    kNothing,
    kCall,           // Calls `callee` on n arguments.
    kCallMethod,     // Calls the method that constant x names, on n arguments, the first being the object.
    kLoad,           // Pushes register x.
    kLoadConstant,   // Pushes constant x.
    kStore,          // Pops n values into the registers from x on.
    kDrop,           //
    kBranch,         // The first arm ends at x - 1, and the second runs from x to n.
    kLoop,           // Loops with n carried values. The body ends at x - 1, and x follows the loop.
    kGetAttribute,   // Reads attribute x of an object.
    kSetAttribute,   // Writes attribute x of an object.
    kMakeList,       // Makes a list of n values.
    kMakeDict,       // Makes a dict of n values, which are keys and values in turn.
    kMakeTuple,      // Makes a tuple of n values, which is of type x unless x is negative.
    kMakeObject,     // Makes an object of type x.
    kUnpack,         // Unpacks a tuple or a list into n values.
    kSliceTuple,     // Takes n items of a tuple, starting at item x.
    kIsInstance,     // Tests whether a value has one of the n types from x on.
    kRaise,          // Raises with n values, the first being the message. A negative n is unknown.
    kUnsupported,    // Stands for an unknown opcode, whose name is in `callee`.
    kOutOfSequence,  // Marks the jump that ends an arm or a body, or the return. It is never run.
  };

  Op op = Op::kNothing;
  int32_t x = 0;
  int32_t n = 0;
  const Callee* callee = nullptr;
};

struct Function {
  struct Parameter {
    std::string name;
    Type type;
    Item default_value;  // The default is None if the parameter has none.
  };

  std::string name;               // The qualified name, which begins with that of the class.
  std::vector<Instruction> code;  // The instructions, without the final return.
  Items constants;
  std::vector<Type> types;
  size_t register_count = 0;
  std::vector<Parameter> parameters;  // The parameters after self.
};

struct Bytecode {
  Bytecode() = default;
  Bytecode(Bytecode&&) = default;
  Bytecode& operator=(Bytecode&&) = default;

  const Function* Find(std::string_view class_name, std::string_view method) const;

  int64_t version = 0;
  std::deque<Function> functions;
  std::map<std::string_view, const Function*> functions_by_name;
  std::map<std::string, Callee, std::less<>> callees;
  std::map<std::string_view, const Type*> named_tuples;  // The named tuple types, by class name.
};

// Decodes the bytecode from `root`, the top-level value of bytecode.pkl.
Expected<Bytecode> DecodeBytecode(const Item& root, int64_t operator_version, Heap& heap);

}  // namespace preheat::ptl
