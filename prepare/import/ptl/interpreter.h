// Partially evaluates bytecode while preparing: everything that is known is computed at once, and each tensor operator
// adds nodes to the graph.
#pragma once

#include "prepare/import/eager/tensor_call.h"
#include "prepare/import/ptl/control_flow.h"
#include "prepare/import/ptl/file/bytecode.h"

namespace preheat::ptl {

class Interpreter {
 public:
  Interpreter(Machine& m, const Bytecode& bytecode, const CallOptions& options)
      : m_(m), bytecode_(bytecode), options_(options), flow_(m) {}

  // Calls a function, whose first argument is self. Errors are recorded in the machine.
  Item Call(const Function& function, Items arguments);
  ControlFlow& flow() { return flow_; }

 private:
  struct Frame {
    const Function& function;
    Items registers;
    int open_regions = 0;
    // The old values of registers that were set inside a cond or loop region, to be restored when the region ends.
    std::vector<std::pair<size_t, Item>> overwritten = {};
  };

  Items Run(Frame& frame, int32_t begin, int32_t end, Items stack);
  Items RunInRegion(Frame& frame, int32_t begin, int32_t end, Items stack);
  int32_t Branch(Frame& frame, int32_t at, Items& stack);
  void Loop(Frame& frame, int32_t at, Items& stack);
  void Execute(Frame& frame, const Instruction& instruction, Items& stack);

  Items Pop(Items& stack, size_t count);
  Items CallOperator(const Callee& callee, const Items& arguments);
  Item CallMethod(const std::string& name, Items arguments);
  Item GetAttribute(const Item& object, size_t index);
  void SetAttribute(const Item& object, size_t index, const Item& value);
  Item MakeTuple(Items items, const Type* type);
  bool IsInstance(const Item& item, const Type& type);
  void Raise(Items& stack, int32_t count);

  Machine& m_;
  const Bytecode& bytecode_;
  CallOptions options_;
  ControlFlow flow_;
  int depth_ = 0;
  // The path of the module whose attribute was read last, for error messages.
  const std::string* last_module_ = nullptr;
};

}  // namespace preheat::ptl
