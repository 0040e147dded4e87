#include "prepare/import/ptl/states.h"

#include "prepare/graph/infer.h"

namespace preheat::ptl {
namespace {

constexpr int kMaxDepth = 16;

bool IsContainer(const Item& item) { return item.is_sequence() || item.Is(Kind::kDict); }

const View* UsableView(const Item& item) {
  if (!item.Is(Kind::kTensor) || item.box->poison != nullptr || !item.box->items[0].Is(Kind::kView)) return nullptr;
  const View* view = item.box->items[0].view;
  return view->storage->poison == nullptr && view->storage->items[0].Is(Kind::kComputed) ? view : nullptr;
}

}  // namespace

class States::Finder {
 public:
  Finder(Module& module, const Mutations& mutations) : module_(module), m_(module.loader), mutations_(mutations) {}

  Expected<States> Run() {
    const Storages direct = StoragesOf(mutations_.written);
    written_ = StoragesOf(mutations_.written_indirectly);
    written_.insert(direct.begin(), direct.end());
    for (const auto& [attribute, object] : mutations_.reassigned) {
      const Box& owner = *object.box;
      const size_t index = attribute.second;
      const bool has_key = owner.keys != nullptr && index < owner.keys->items.size();
      const std::string key = has_key ? *owner.keys->items[index].text : ToString(index);
      const std::string name = owner.path == nullptr || owner.path->empty() ? key : Format("{}.{}", *owner.path, key);
      states_.places_.push_back({object, index, TreeOf(owner.items[index], name, 0)});
    }
    // An outer container has a lower serial than those inside it, so it is visited first.
    for (const auto& [serial, container] : mutations_.changed) {
      if (seen_.count(container.box) == 0)
        states_.places_.push_back({container, {}, TreeOf(container, *container.box->path, 0)});
    }
    AddStorages(direct, false);
    AddStorages(written_, true);
    m_.Step();
    PREHEAT_TRY(m_.b.TakeError());
    return std::move(states_);
  }

 private:
  using Storages = std::map<size_t, Box*>;

  static Storages StoragesOf(const std::map<size_t, Item>& tensors) {
    Storages storages;
    for (const auto& [serial, tensor] : tensors) {
      if (const View* view = UsableView(tensor)) storages.emplace(view->storage->serial, view->storage);
    }
    return storages;
  }

  // Gives a state to each storage that has none yet.
  void AddStorages(const Storages& storages, bool is_added) {
    for (const auto& [serial, storage] : storages) {
      if (!seen_.insert(storage).second || MayOverlapAnother(*storage)) continue;
      states_.storages_.push_back(
          {storage, Add(storage->path != nullptr ? *storage->path : "", storage->items[0].value)});
      m_.b.graph().states.back().is_added = is_added;
    }
  }

  // Whether a storage may overlap another tensor, either in the file or because __setstate__ made a view of it.
  bool MayOverlapAnother(Box& storage) const {
    return module_.holders.overlapping.count(&storage) != 0 || m_.tensors.IsUncertain(storage);
  }

  int Add(const std::string& name, Value* initial) {
    std::vector<State>& states = m_.b.graph().states;
    if (!initial->constant) m_.Fail(Unsupported("the state {} does not begin as a constant", Quote(name)));
    m_.heap.Spend(sizeof(Node) + 2 * sizeof(State));
    states.push_back({name, TensorType::Of(initial->type.dtype, initial->type.shape()), initial});
    return static_cast<int>(states.size() - 1);
  }

  StateTree TreeOf(const Item& item, const std::string& name, int depth) {
    StateTree tree{item, name, {}};
    m_.heap.Spend(sizeof(StateTree) + name.size());
    if (depth > kMaxDepth) m_.Fail(Unsupported("the state {} is nested too deeply", Quote(name)));
    if (!m_.Step()) return tree;
    if (item.is_known_number()) tree.state = Add(name, m_.Scalar(item));
    if (const View* view = UsableView(item); view != nullptr && !view->quantization) {
      tree.state = Add(name, m_.tensors.Read(*view));
      tree.is_written = written_.count(view->storage->serial) != 0;
      tree.is_shared = module_.holders.AreSeveral(*view->storage) || MayOverlapAnother(*view->storage);
      seen_.insert(view->storage);
    }
    if (!IsContainer(item)) return tree;
    seen_.insert(item.box);
    tree.is_written = mutations_.changed.count(item.box->serial) != 0;
    tree.is_shared = module_.holders.AreSeveral(*item.box);
    const Items& parts = m_.Read(item);
    for (size_t i = 0; i < parts.size(); ++i) {
      const bool is_entry = item.Is(Kind::kDict);
      const std::string key =
          is_entry && parts[i - i % 2].Is(Kind::kString) ? *parts[i - i % 2].text : ToString(is_entry ? i / 2 : i);
      tree.parts.push_back(is_entry && i % 2 == 0 ? StateTree{parts[i], name, {}}
                                                  : TreeOf(parts[i], Format("{}.{}", name, key), depth + 1));
      if (!m_.ok()) break;
    }
    return tree;
  }

  Module& module_;
  Machine& m_;
  const Mutations& mutations_;
  States states_;
  Storages written_;
  std::set<const Box*> seen_;
};

class States::ResultReader {
 public:
  explicit ResultReader(Machine& m) : m_(m), values_(m.b.graph().states.size()) {}

  Values Run(const States& states) {
    for (const Place& place : states.places_) {
      const Items& items = m_.Read(place.owner);
      if (m_.ok()) Take(place.tree, place.index ? items[*place.index] : place.owner);
    }
    for (const Storage& storage : states.storages_) {
      const std::string& name = m_.b.graph().states[storage.state].name;
      if (storage.box->poison != nullptr) m_.Fail(Unsupported("the state {}: {}", Quote(name), *storage.box->poison));
      values_[storage.state] = m_.tensors.Read(View(), *storage.box);
      Claim(*storage.box, name, true);
    }
    return std::move(values_);
  }

 private:
  // Records that the state `name` ends up in `box`. Two states may share memory only if neither is written in place.
  void Claim(Box& box, const std::string& name, bool is_written) {
    for (const Box* origin : m_.tensors.PossibleAliases(box)) {
      const auto [earlier, is_new] = claims_.try_emplace(origin, &name, is_written);
      if (!is_new && (is_written || earlier->second.second)) {
        m_.Fail(
            Unsupported("it may leave the states {} and {} sharing memory that is written in place: clone one of them",
                        Quote(*earlier->second.first), Quote(name)));
      }
    }
  }

  void Refuse(const StateTree& tree, const std::string& before, const std::string& after) {
    m_.Fail(Unsupported(
        "it changes the attribute {} from {} to {}, but what lasts between calls must keep its type and shape",
        Quote(tree.name), before, after));
  }

  void Take(const StateTree& tree, const Item& item) {
    if (item.Is(Kind::kPoison) && !tree.initial.Is(Kind::kPoison))
      m_.Fail(Unsupported("the attribute {}: {}", Quote(tree.name), *item.text));
    if (!m_.Step()) return;
    const bool is_alike = tree.initial.is_number() ? item.is_number() : item.kind == tree.initial.kind;
    if (tree.state >= 0 && is_alike) {
      const View* view = item.is_number() ? nullptr : &m_.tensors.ViewOf(item);
      Value* value = values_[tree.state] = view != nullptr ? m_.tensors.Read(*view) : m_.Scalar(item);
      const TensorType& type = m_.b.graph().states[tree.state].type;
      if (!Declare(*value, type).ok() || (view != nullptr && view->quantization))
        Refuse(tree, ToString(type), ToString(value->type));
      if (view != nullptr) Claim(*view->storage, tree.name, tree.is_written);
    } else if (IsContainer(item) && is_alike) {
      const Items& items = m_.Read(item);
      if (items.size() != tree.parts.size())
        return Refuse(tree, Format("{} items", tree.parts.size()), ToString(items.size()));
      if (!item.Is(Kind::kTuple)) Claim(*item.box, tree.name, tree.is_written);
      for (size_t i = 0; i < items.size(); ++i) Take(tree.parts[i], items[i]);
    } else if (!item.IsIdentical(tree.initial)) {
      Refuse(tree, Describe(tree.initial), is_alike ? "another" : Describe(item));
    }
  }

  Machine& m_;
  Values values_;
  std::map<const Box*, std::pair<const std::string*, bool>> claims_;
};

Expected<States> States::Find(Module& module, const Mutations& mutations) { return Finder(module, mutations).Run(); }

Item States::Fill(Machine& m, const StateTree& tree, const Values& values) {
  const bool is_locked = tree.is_written && tree.is_shared;
  if (tree.state >= 0 && tree.initial.is_number()) return Item::Computed(values[tree.state]);
  if (tree.state >= 0) {
    const Item tensor = m.tensors.New(values[tree.state]);
    Box& storage = *m.tensors.ViewOf(tensor).storage;
    storage.path = &tree.name;
    if (is_locked || !tree.is_written) m.tensors.ForbidWrites(storage);
    return tensor;
  }
  if (!IsContainer(tree.initial) || tree.parts.size() != tree.initial.box->items.size()) return tree.initial;
  Items items;
  for (const StateTree& part : tree.parts) items.push_back(Fill(m, part, values));
  const Item container = m.heap.New(tree.initial.kind, std::move(items));
  container.box->keys = tree.initial.box->keys;
  container.box->path = &tree.name;
  if (is_locked) {
    m.Freeze(*container.box);
    m.Freeze(*tree.initial.box);
  }
  return container;
}

Values States::Enter(Machine& m) const {
  Values values;
  for (const State& state : m.b.graph().states) values.push_back(m.b.graph().AddValue(state.type));
  for (const Place& place : places_) {
    Items items;
    if (place.index) {
      const Item filled = Fill(m, place.tree, values);
      m.heap.Edit(*place.owner.box).items[*place.index] = filled;
      continue;
    }
    for (const StateTree& part : place.tree.parts) items.push_back(Fill(m, part, values));
    m.heap.Edit(*place.owner.box).items = std::move(items);
  }
  for (const Storage& storage : storages_) {
    m.heap.Edit(*storage.box).items[0] = Item::Computed(values[storage.state]);
    m.tensors.AllowWrites(*storage.box);
  }
  return values;
}

Values States::Leave(Machine& m) const { return ResultReader(m).Run(*this); }

}  // namespace preheat::ptl
