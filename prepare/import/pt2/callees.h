// Finds out how each target of a program's nodes is lowered.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "prepare/import/eager/operators/operators.h"
#include "prepare/import/operators/op_call.h"
#include "prepare/import/pt2/schema.h"

namespace preheat::pt2 {

struct Callee {
  enum class Form : uint8_t {
    kUnknown,
    kComposite,     // It has a `signature` in the table of eager operators.
    kLowering,      // It is the custom or built-in operator `op`, which takes the file's types for its results.
    kIgnored,       // It only tells the exporter something, such as a tensor's dtype.
    kAssert,        // It fails the call unless argument 0 is true.
    kAssertSolved,  // It fails the call unless argument 0, the `info` of a factorization, is all zeros.
    kLayoutQuery,   // It gives a stride or an offset, which a tensor here does not have.
    kWithEffects,   // It calls the operator in argument 1 on the rest, and passes on the token in argument 0.
    kFunctional,   // It calls the operator in argument 0 on copies of the rest, and also gives those that were written.
    kInnerTensor,  // It gives an attribute of a tensor subclass.
    kWrapper,      // It calls a subgraph on the arguments that follow it.
    kAutocast,     // It is a wrapper too, unless it turns autocast on.
    kCond,
    kMap,
    kScan,
    kWhile,
  };

  std::string name;  // As in the other formats, such as "aten::add.Tensor".
  Form form = Form::kUnknown;
  std::optional<Signature> signature = std::nullopt;
  const Operator* op = nullptr;
  bool is_custom = false;
};

class Callees {
 public:
  explicit Callees(OperatorTable custom) : custom_(custom) {}

  // Takes a node's target, such as "torch.ops.aten.add.Tensor".
  const Callee& Find(std::string_view target);
  // Returns an error that lists all operators of a program that are unknown.
  Error CheckKnown(const Json& program);
  // Returns the names of all operators that were asked for.
  std::set<std::string> Names() const;

 private:
  Callee Resolve(std::string_view target) const;

  OperatorTable custom_;
  std::map<std::string, Callee, std::less<>> found_;
};

// Returns the lowering of a Python function of numbers, such as "add" or "sym_max", or null if there is none.
const Operator* FindNumberFunction(std::string_view name);

}  // namespace preheat::pt2
