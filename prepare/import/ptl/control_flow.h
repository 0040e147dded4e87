// Lowers TorchScript branches, loops and raises that depend on run-time data.
#pragma once

#include <functional>

#include "prepare/import/ptl/merge.h"

namespace preheat::ptl {

class ControlFlow {
 public:
  // Runs one arm of a branch, and returns what it leaves on the stack. It may be called more than once.
  using Arm = std::function<Items()>;
  // Runs a loop's body. It takes the index and the carried values, and returns the condition to continue and the new
  // values.
  using Body = std::function<Items(Items)>;

  explicit ControlFlow(Machine& m) : m_(m), checks_(*m.heap.NewBox({Item::Bool(true)})) {}

  // Lowers an if. An arm that raises becomes a run-time check, and the other arm is then inlined.
  Items Branch(Value* predicate, const Arm& first, const Arm& second);

  // Lowers TorchScript's loop. `state` holds the condition, the index and the carried values, and the final carried
  // values are returned. The loop is unrolled for as long as its condition is known. Without `may_depend_on_data`, it
  // must unroll completely.
  Items Loop(Items state, const Item& limit, const Body& body, bool may_depend_on_data);

  // Makes a method's results depend on its run-time checks, which would otherwise be removed as dead code.
  void KeepChecks(Values& results);

 private:
  // A loop's body, as a region whose parameters are the values that change between iterations.
  struct Iteration {
    Side before;  // The outcome of the previous trial, which showed which values change.
    Region* region = nullptr;
    Items state;
    Values initial;
    Values parameters;
    Values next;
  };

  Item Check(Value* condition, const Error& error);
  void AddCheck(const Item& passed);
  Items Advance(Items state, const Body& body);
  bool TryIteration(const Items& state, const Body& body, size_t first_new, Iteration& iteration, Side& after);
  Values Repeat(const Iteration& iteration, const Item& limit, const Item& index, Item& has_ended);
  bool Unroll(Items& state, const Item& limit, const Body& body);
  Items LoopAsBranches(Items state, const Item& limit, const Body& body);
  Items LoopAtRunTime(const Items& state, const Item& limit, const Body& body);

  Machine& m_;
  int depth_ = 0;
  // Holds the conjunction of all checks so far. It is in a box so that branches and loops carry it like any other
  // variable.
  Box& checks_;
};

}  // namespace preheat::ptl
