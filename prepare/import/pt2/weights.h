// The parameters, buffers and constants of an archive's programs, as named constants of the graph.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "prepare/import/eager/stored_tensor.h"
#include "prepare/import/import.h"
#include "prepare/import/pt2/schema.h"

namespace preheat::pt2 {

struct Weight {
  StoredTensor stored;
  std::vector<std::string> names;  // A tied weight has several.
  Value* value = nullptr;          // It is null for a subclass, and for a tensor that cannot be used.
  bool is_pickled = false;
  bool overlaps = false;  // It shares some of its memory with another weight or with itself, and so cannot be state.
  std::map<std::string, Weight*> parts;  // The inner tensors of a tensor subclass, by their attributes' names.
};

class Weights {
 public:
  using ByName = std::map<std::string, Weight*, std::less<>>;

  Weights(const Archive& archive, const ImportSources& sources) : archive_(archive), sources_(sources) {}

  // Loads the weights of one program. Those that equal an earlier program's share its constants. The machine's builder
  // adds the nodes of lazy constants, and its heap has the budget.
  Expected<ByName> Load(Machine& m, std::string_view program);

 private:
  struct Named {
    Value* stored;
    Value* used;  // This differs if the caller has replaced the weight.
  };

  Error ReadConfig(const std::string& config, const std::string& folder, ByName& weights);
  Expected<Weight*> ReadRaw(const std::string& entry, const Json& meta);
  Expected<Weight*> ReadPickled(const std::string& entry, const std::string& name);
  Expected<Weight*> FromPickle(const Item& item, const Archive& saved, const std::string& name, int depth);
  Value* SharedConstant(const Weight& weight, const std::string& program);
  void Bind(Weight& weight, const std::string& program);

  Machine* m_ = nullptr;
  const Archive& archive_;
  const ImportSources& sources_;
  std::deque<Weight> weights_;
  std::map<std::vector<int64_t>, Weight*> by_place_;  // Only for the current program.
  std::set<std::string> pickles_;
  // Maps a layout and its contents to a constant, and to the program that had it first.
  std::map<std::pair<std::vector<int64_t>, std::string_view>, std::pair<Value*, std::string>> by_contents_;
  std::map<std::string, Named> by_name_;
};

}  // namespace preheat::pt2
