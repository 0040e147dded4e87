// Turns what a module remembers between calls into states of the graph.
#pragma once

#include "prepare/import/ptl/module.h"
#include "prepare/import/ptl/mutation_analysis.h"

namespace preheat::ptl {

// A tensor that is written in place becomes one state. An attribute that is assigned, or a list or dict that is
// changed, gets one state for each tensor and number in it, and must keep its structure.
class States {
 public:
  // Finds the module's states, and adds them to the graph.
  static Expected<States> Find(Module& module, const Mutations& mutations);

  // Substitutes a new graph value for each state in the module, and returns those values.
  Values Enter(Machine& m) const;
  // Returns the value that each state holds at the end of a method.
  Values Leave(Machine& m) const;

 private:
  // The structure of a value that the module holds, with a state index at each tensor or number.
  struct StateTree {
    Item initial;
    std::string name;
    std::vector<StateTree> parts;
    int state = -1;
    bool is_written = false;  // Some method changes the value in place.
    bool is_shared = false;   // Another attribute or tensor aliases the value, and would have to see such a change.
  };
  struct Place {
    Item owner;
    std::optional<size_t> index;  // The attribute's index, or nullopt if the place is a whole container.
    StateTree tree;
  };
  struct Storage {
    Box* box;
    int state;
  };
  class Finder;
  class ResultReader;

  static Item Fill(Machine& m, const StateTree& tree, const Values& values);

  std::vector<Place> places_;
  std::vector<Storage> storages_;
};

}  // namespace preheat::ptl
