#include "prepare/import/eager/heap.h"

#include <cmath>

namespace preheat::eager {

bool Item::IsIdentical(const Item& other) const {
  if (kind != other.kind) return false;
  if (has_box()) return box == other.box;
  switch (kind) {
    case Kind::kBool:
    case Kind::kInt:
      return integer == other.integer;
    case Kind::kReal:
      return (real == other.real && std::signbit(real) == std::signbit(other.real)) ||
             (std::isnan(real) && std::isnan(other.real));
    case Kind::kComputed:
    case Kind::kComputedString:
      return value == other.value;
    case Kind::kString:
    case Kind::kGlobal:
      return text == other.text || *text == *other.text;
    case Kind::kView:
      return view == other.view;
    default:
      return true;
  }
}

std::string JoinPath(const std::string& path, std::string_view name) {
  return path.empty() ? std::string(name) : Format("{}.{}", path, name);
}

std::string Describe(const Item& item) {
  const std::string* path = item.has_box() ? item.box->path : nullptr;
  const auto named = [&](const char* what) {
    return path != nullptr ? Format("the {} {}", what, Quote(*path)) : Format("a {}", what);
  };
  switch (item.kind) {
    case Kind::kNone:
      return "None";
    case Kind::kBool:
      return "a bool";
    case Kind::kInt:
      return "an int";
    case Kind::kReal:
      return "a float";
    case Kind::kComputed:
      return "a number that depends on data";
    case Kind::kString:
      return "a string";
    case Kind::kOpaqueString:
      return "a string that was formatted from data";
    case Kind::kComputedString:
      return "a string that depends on data";
    case Kind::kGlobal:
      return "the name " + Quote(*item.text);
    case Kind::kTensor:
      return named("tensor");
    case Kind::kList:
      return named("list");
    case Kind::kTuple:
      return named("tuple");
    case Kind::kDict:
      return named("dict");
    case Kind::kObject:
      if (path == nullptr) return "an object of class " + Quote(*item.box->class_name);
      return path->empty() ? "the root module" : named("module");
    case Kind::kOptional:
      return "a value that is None for some data only";
    default:
      return "a value that was never set";
  }
}

Box* Heap::NewBox(Items items) {
  Spend(sizeof(Box) + items.size() * sizeof(Item));
  Box& box = boxes_.emplace_back();
  box.items = std::move(items);
  box.serial = boxes_.size() - 1;
  return &box;
}

const std::string* Heap::StoreText(std::string text) {
  Spend(sizeof(std::string) + text.size());
  return &texts_.emplace_back(std::move(text));
}

Contents& Heap::Edit(Box& box) {
  if (records_.empty() || box.serial >= records_.back().first_serial) return box;
  Changes& originals = records_.back().originals;
  if (originals.count(box.serial) == 0) {
    Spend(sizeof(Box) + box.items.size() * sizeof(Item));
    originals.emplace(box.serial, Change{&box, {box.items, box.poison}});
  }
  return box;
}

Heap::Changes Heap::Undo() {
  Changes changes = std::move(records_.back().originals);
  records_.pop_back();
  for (auto& [serial, change] : changes) std::swap<Contents>(*change.box, change.contents);
  return changes;
}

void Heap::Redo(const Changes& changes) {
  for (const auto& [serial, change] : changes) Edit(*change.box) = change.contents;
}

Heap::Scope::~Scope() {
  heap_.Undo();
  heap_.boxes_.resize(boxes_);
  heap_.texts_.resize(texts_);
}

}  // namespace preheat::eager
