// Names the tensors of a file, and makes them constants of the graph.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "prepare/import/eager/stored_tensor.h"
#include "prepare/import/import.h"
#include "prepare/import/ptl/eager.h"

namespace preheat::ptl {

// Records which storages, lists and dicts are reachable in more than one way.
struct Holders {
  bool AreSeveral(const Box& storage_or_container) const { return several.count(&storage_or_container) != 0; }

  std::set<const Box*> several;      // Boxes that more than one attribute or container holds.
  std::set<const Box*> overlapping;  // Storages whose memory partly overlaps another tensor's.
};

class Weights {
 public:
  Weights(Machine& m, const Archive& archive, const ImportSources& sources)
      : m_(m), archive_(archive), sources_(sources) {}

  // Adds the tensors of one pickle, whose storages are the archive's entries in `folder`, such as "data/".
  Error Add(const std::vector<Box*>& tensors, std::string_view folder);
  // Names `item` by `path`, and everything in it by paths below that. `packed` has the objects whose state __setstate__
  // unpacks.
  void Name(const Item& item, const std::string& path, const std::set<const Box*>& packed);
  // Binds each tensor to a constant of the graph.
  Expected<Holders> Bind();

 private:
  struct Stored : StoredTensor {
    Item scheme;  // The tuple that tells how it is quantized.
    std::vector<std::string> names;
    // Paths through lists, which are used only if no attribute names the tensor.
    std::vector<std::string> other_names;
    std::vector<Box*> boxes;
    int holders = 0;
  };

  void Walk(const Item& item, const std::string& path, bool is_attribute, int depth);
  void WalkPacked(const Item& item, const std::string& owner, std::map<std::string, int>& counts, int depth);
  Expected<Quantization> QuantizationOf(const Stored& stored, const std::vector<std::string>& names);

  Machine& m_;
  const Archive& archive_;
  const ImportSources& sources_;
  const std::set<const Box*>* packed_ = nullptr;
  std::deque<Stored> stored_;
  std::map<std::vector<int64_t>, Stored*> by_place_;
  std::unordered_map<const Box*, Stored*> by_box_;
  Holders holders_;
};

}  // namespace preheat::ptl
