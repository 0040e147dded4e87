// Python's values, as the pickles hold them and as an importer knows them while preparing.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "prepare/graph/graph.h"

namespace preheat::eager {

struct Box;
struct View;

struct Item {
  enum class Kind : uint8_t {
    kUnset,  // A placeholder for a value that is never read.
    kNone,
    kBool,
    kInt,
    kReal,
    kComputed,        // A `value` of the graph: a number that is known only at run time, or the elements of a storage.
    kString,          // A string, or the name of a device.
    kOpaqueString,    // A string whose text cannot be computed. It can serve only as a message.
    kComputedString,  // A string that depends on data. Its `value` holds its bytes, as a row of u8.
    kGlobal,          // A name in a pickle.
    kPoison,          // A value whose use is an error, for the reason in `text`.
    kView,
    // The kinds from here on keep their contents in a box, whose items are shown in braces.
    kTensor,    // {view}. Until the weights are bound, the items are the pickle's arguments for rebuilding it.
    kList,      //
    kTuple,     //
    kDict,      // {key, value, key, value...}
    kObject,    // {attributes...}
    kOptional,  // {is present, value if present}, for a value that is None only for some data.
  };

  static Item None() { return Of(Kind::kNone); }
  static Item Bool(bool truth) { return Of(Kind::kBool, &Item::integer, int64_t{truth ? 1 : 0}); }
  static Item Int(int64_t number) { return Of(Kind::kInt, &Item::integer, number); }
  static Item Real(double number) { return Of(Kind::kReal, &Item::real, number); }
  static Item Computed(Value* computed) { return Of(Kind::kComputed, &Item::value, computed); }
  static Item ComputedString(Value* bytes) { return Of(Kind::kComputedString, &Item::value, bytes); }
  static Item Viewing(const View* viewed) { return Of(Kind::kView, &Item::view, viewed); }
  static Item Text(Kind kind, const std::string* words) { return Of(kind, &Item::text, words); }
  static Item Boxed(Kind kind, Box* holder) { return Of(kind, &Item::box, holder); }

  bool Is(Kind other) const { return kind == other; }
  bool is_number() const { return kind >= Kind::kBool && kind <= Kind::kComputed; }
  bool is_known_number() const { return is_number() && kind != Kind::kComputed; }
  bool is_string() const { return kind == Kind::kString || kind == Kind::kComputedString; }
  bool is_sequence() const { return kind == Kind::kList || kind == Kind::kTuple; }
  bool has_box() const { return kind >= Kind::kTensor; }
  double AsReal() const { return kind == Kind::kReal ? real : static_cast<double>(integer); }
  // Whether both items are the same constant or refer to the same box.
  bool IsIdentical(const Item& other) const;

  Kind kind = Kind::kUnset;
  union {
    int64_t integer = 0;
    double real;
    Value* value;
    const std::string* text;
    const View* view;
    Box* box;
  };

 private:
  static Item Of(Kind kind) {
    Item item;
    item.kind = kind;
    return item;
  }
  template <typename Field>
  static Item Of(Kind kind, Field Item::*field, Field contents) {
    Item item = Of(kind);
    item.*field = contents;
    return item;
  }
};

using Kind = Item::Kind;
using Items = std::vector<Item>;

// Describes an item for an error message, as in "a list" or "the module 'features.3'".
std::string Describe(const Item& item);

// Joins a path and a name with a dot, as in "features.3". An empty path gives just the name.
std::string JoinPath(const std::string& path, std::string_view name);

struct Contents {
  Items items;
  const std::string* poison = nullptr;  // If set, using the items is an error, and this is the reason.
};

// Holds the mutable contents of a container, an object, a tensor or a storage. Change it only through Heap::Edit, so
// that the change can be undone.
struct Box : Contents {
  size_t serial = 0;                        // Boxes are numbered in the order of their creation.
  const std::string* class_name = nullptr;  // Only an object has a class name.
  const std::string* path = nullptr;        // Where the module holds this, such as "features.3.weight", or null.
  const Box* keys = nullptr;                // The names of an object's attributes or a named tuple's fields, if known.
  bool requires_grad = false;               // A tensor's flag in PyTorch, on which a model may branch.
};

// Owns the boxes, and can undo changes to them. Its budget bounds the time and the memory that a file can take.
class Heap {
 public:
  // The contents that a stretch of code gave to a box that existed before it.
  struct Change {
    Box* box;
    Contents contents;
  };
  using Changes = std::map<size_t, Change>;  // The key is the box's serial.

  // The budget counts bytes, and work in units of about a nanosecond. Spend never fails, so every loop must check
  // `exhausted`.
  void SetBudget(int64_t budget) { budget_ = budget; }
  void Spend(size_t cost) { budget_ -= static_cast<int64_t>(cost); }
  bool exhausted() const { return budget_ < 0; }

  Box* NewBox(Items items = {});
  Item New(Kind kind, Items items = {}) { return Item::Boxed(kind, NewBox(std::move(items))); }
  const std::string* StoreText(std::string text);
  Item NewText(Kind kind, std::string text) { return Item::Text(kind, StoreText(std::move(text))); }
  Item NewString(std::string text) { return NewText(Kind::kString, std::move(text)); }
  size_t next_serial() const { return boxes_.size(); }

  Contents& Edit(Box& box);

  // Record starts recording edits to the existing boxes. Undo reverts the edits since the matching Record and returns
  // them, and Redo applies them again.
  void Record() { records_.push_back({next_serial(), {}}); }
  Changes Undo();
  void Redo(const Changes& changes);

  // On destruction, frees all boxes and strings that were created during the scope, and undoes all edits.
  class Scope {
   public:
    explicit Scope(Heap& heap) : heap_(heap), boxes_(heap.boxes_.size()), texts_(heap.texts_.size()) { heap.Record(); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Heap& heap_;
    size_t boxes_;
    size_t texts_;
  };

 private:
  struct Recording {
    size_t first_serial;
    Changes originals;
  };

  std::deque<Box> boxes_;
  std::deque<std::string> texts_;
  std::vector<Recording> records_;
  int64_t budget_ = 0;
};

}  // namespace preheat::eager
