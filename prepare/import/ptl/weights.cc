#include "prepare/import/ptl/weights.h"

#include <algorithm>

#include "kernels/portable/as_strided.h"
#include "kernels/portable/copy.h"
#include "prepare/import/eager/tensor_call.h"
#include "prepare/import/named_weights.h"

namespace preheat::ptl {
namespace {

constexpr int kMaxDepth = 64;

struct StorageType {
  std::string_view name;
  DType dtype;
  std::optional<QuantizedType> quantized = std::nullopt;
};

constexpr StorageType kStorageTypes[] = {
    {"torch.FloatStorage", DType::kF32},
    {"torch.DoubleStorage", DType::kF64},
    {"torch.HalfStorage", DType::kF16},
    {"torch.BFloat16Storage", DType::kBF16},
    {"torch.LongStorage", DType::kI64},
    {"torch.IntStorage", DType::kI32},
    {"torch.ShortStorage", DType::kI16},
    {"torch.CharStorage", DType::kI8},
    {"torch.ByteStorage", DType::kU8},
    {"torch.BoolStorage", DType::kBool},
    {"torch.ComplexFloatStorage", DType::kC64},
    {"torch.ComplexDoubleStorage", DType::kC128},
    {"torch.QInt8Storage", DType::kI8, QuantizedType::kQInt8},
    {"torch.QUInt8Storage", DType::kU8, QuantizedType::kQUInt8},
    {"torch.QInt32Storage", DType::kI32, QuantizedType::kQInt32},
};

const Items& TupleItems(const Item& item) {
  static const Items nothing;
  return item.Is(Kind::kTuple) ? item.box->items : nothing;
}

std::optional<std::vector<int64_t>> Sizes(const Item& item) {
  if (!item.Is(Kind::kTuple) || item.box->items.size() > kMaxRank) return std::nullopt;
  std::vector<int64_t> sizes;
  for (const Item& size : item.box->items) {
    if (!size.Is(Kind::kInt) || !IsSize(size.integer)) return std::nullopt;
    sizes.push_back(size.integer);
  }
  return sizes;
}

std::string WithoutPackedParams(std::string path) {
  constexpr std::string_view kSuffix = "_packed_params";
  while (path.size() >= kSuffix.size() && path.compare(path.size() - kSuffix.size(), kSuffix.size(), kSuffix) == 0 &&
         (path.size() == kSuffix.size() || path[path.size() - kSuffix.size() - 1] == '.')) {
    path.resize(std::max<size_t>(path.size() - kSuffix.size(), 1) - 1);
  }
  return path;
}

}  // namespace

Expected<Weights::Stored> Weights::Locate(const Items& arguments, std::string_view folder) const {
  const Items& storage = TupleItems(arguments[0]);
  const auto sizes = Sizes(arguments[2]);
  const auto strides = Sizes(arguments[3]);
  if (storage.size() < 3 || !storage[1].Is(Kind::kGlobal) || !storage[2].Is(Kind::kString) ||
      !arguments[1].Is(Kind::kInt) || !IsSize(arguments[1].integer) || !sizes || !strides ||
      sizes->size() != strides->size()) {
    return BadModel("a tensor lacks a valid storage, offset, sizes or strides");
  }
  m_.heap.Spend(sizeof(Stored) + storage[2].text->size());
  Stored stored;
  const auto is_its = [&](const StorageType& type) { return type.name == *storage[1].text; };
  const StorageType* type = std::find_if(std::begin(kStorageTypes), std::end(kStorageTypes), is_its);
  if (type == std::end(kStorageTypes)) {
    stored.poison = Format("it is kept in a {}, which is not supported", Quote(*storage[1].text));
    return stored;
  }
  const std::string name = std::string(folder) + *storage[2].text;
  auto entry = archive_.find(name);
  // Before version 5, the bytecode's constants had a folder of their own.
  if (entry == archive_.end() && folder == "bytecode/") entry = archive_.find("constants/" + *storage[2].text);
  if (entry == archive_.end()) return BadModel("the entry {} is missing", Quote(name));

  stored.storage = entry->second;
  stored.type = TensorType::Of(type->dtype, *sizes);
  stored.quantized = type->quantized;
  stored.strides = *strides;
  if (arguments.size() == 7) stored.scheme = arguments[4];
  if (!stored.type.IsValid()) return BadModel("a tensor of {} is far too large", ToString(*sizes));
  if (stored.type.ElementCount() == 0) return stored;
  stored.offset = arguments[1].integer;
  stored.extent = 1;
  for (int axis = 0; axis < stored.type.rank; ++axis) {
    stored.extent = SaturatingAdd(stored.extent, SaturatingMultiply((*sizes)[axis] - 1, (*strides)[axis]));
  }
  const int64_t end = SaturatingMultiply(SaturatingAdd(stored.offset, stored.extent), ElementBytes(type->dtype));
  if (static_cast<uint64_t>(end) > stored.storage.size()) {
    return BadModel("a tensor of {} reaches past the {} bytes of {}", stored.type, stored.storage.size(), Quote(name));
  }
  return stored;
}

Error Weights::Add(const std::vector<Box*>& tensors, std::string_view folder) {
  for (Box* box : tensors) {
    PREHEAT_ASSIGN(Stored stored, Locate(box->items, folder));
    if (!m_.Step()) return m_.b.TakeError();
    std::vector<int64_t> place = {static_cast<int64_t>(reinterpret_cast<intptr_t>(stored.storage.data())),
                                  stored.offset, static_cast<int64_t>(stored.type.dtype)};
    place.insert(place.end(), stored.type.sizes, stored.type.sizes + stored.type.rank);
    place.insert(place.end(), stored.strides.begin(), stored.strides.end());
    // Empty tensors share nothing, and quantized ones may differ in their scales.
    if (stored.extent == 0 || stored.quantized) place.push_back(-1 - static_cast<int64_t>(box->serial));
    Stored*& known = by_place_[place];
    if (known == nullptr) known = &stored_.emplace_back(std::move(stored));
    known->boxes.push_back(box);
    by_box_[box] = known;
  }
  return {};
}

// Names the tensors of packed parameters, which lie in nested tuples, as they were named in the original layer.
void Weights::WalkPacked(const Item& item, const std::string& owner, std::map<std::string, int>& counts, int depth) {
  if (!item.has_box() || depth > kMaxDepth || !m_.Step()) return;
  if (!item.Is(Kind::kTensor)) {
    for (const Item& part : item.box->items) WalkPacked(part, owner, counts, depth + 1);
    return;
  }
  const Stored& stored = *by_box_.at(item.box);
  const bool is_weight = stored.quantized || stored.type.rank > 1;
  if (!is_weight && (stored.type.rank == 0 || !IsFloat(stored.type.dtype))) return;
  const std::string role = is_weight ? "weight" : "bias";
  const int earlier = counts[role]++;
  Walk(item, JoinPath(owner, earlier == 0 ? role : Format("{}{}", role, earlier)), true, depth);
}

void Weights::Walk(const Item& item, const std::string& path, bool is_attribute, int depth) {
  m_.heap.Spend(2 * path.size());
  if (!item.has_box() || depth > kMaxDepth || !m_.Step()) return;
  const bool was_named = item.box->path != nullptr;
  if (!was_named) item.box->path = m_.heap.StoreText(path);
  if (item.Is(Kind::kTensor)) {
    Stored& stored = *by_box_.at(item.box);
    ++stored.holders;
    if (path.find("_bundled_inputs") == std::string::npos)
      (is_attribute ? stored.names : stored.other_names).push_back(path);
    return;
  }
  if (was_named) {
    holders_.several.insert(item.box);
    return;
  }
  const Items& parts = item.box->items;
  if (item.Is(Kind::kObject) && item.box->keys == nullptr) {
    const auto is_quantized = [&](const Item& part) {
      return part.Is(Kind::kTensor) && by_box_.at(part.box)->quantized;
    };
    const Items& state = parts.size() == 1 && packed_->count(item.box) != 0 ? TupleItems(parts[0]) : parts;
    m_.heap.Spend(state.size());
    if (!NativeName(*item.box).empty() || std::any_of(state.begin(), state.end(), is_quantized)) {
      std::map<std::string, int> counts;
      return WalkPacked(item, WithoutPackedParams(path), counts, depth);
    }
    if (!parts.empty()) Walk(parts[0], JoinPath(path, "state"), true, depth + 1);
    return;
  }
  const bool is_dict = item.Is(Kind::kDict);
  for (size_t i = is_dict ? 1 : 0; i < parts.size(); i += is_dict ? 2 : 1) {
    if (!parts[i].has_box()) continue;
    const Item key = is_dict                     ? parts[i - 1]
                     : item.box->keys != nullptr ? item.box->keys->items[i]
                                                 : Item::Int(static_cast<int64_t>(i));
    const std::string name =
        key.Is(Kind::kString) ? *key.text : ToString(key.Is(Kind::kInt) ? key.integer : static_cast<int64_t>(i / 2));
    Walk(parts[i], JoinPath(path, name), item.Is(Kind::kObject), depth + 1);
  }
}

void Weights::Name(const Item& item, const std::string& path, const std::set<const Box*>& packed) {
  packed_ = &packed;
  Walk(item, path, true, 0);
}

// Returns a stored tensor as a constant. A dense one is read in place in its own dim order, and any other is lazily
// copied out of its storage.
Value* Weights::Constant(const Stored& stored, std::string_view name) {
  Graph& graph = m_.b.graph();
  const int64_t element = ElementBytes(stored.type.dtype);
  const Bytes bytes = stored.storage.subspan(stored.offset * element, stored.extent * element);
  TensorType type = stored.type;
  if (stored.extent == 0) return graph.AddSlot(type, bytes, name);
  if (!type.HasLayout(stored.strides.data())) type.SetDimOrderFromStrides(stored.strides.data());
  if (type.HasLayout(stored.strides.data())) return graph.AddSlot(type, bytes, name);

  Value* whole = graph.AddSlot(TensorType::Of(type.dtype, {&stored.extent, 1}), bytes, name);
  Value* view =
      m_.b.Add(kAsStrided, {whole}, AsStridedAttributes{IntList::Of(type.shape()), IntList::Of(stored.strides), 0});
  Value* copy = m_.ok() ? m_.b.Add(kCopy, {graph.Fold(*view->producer)}) : view;
  return m_.ok() ? graph.Fold(*copy->producer) : copy;
}

Expected<Quantization> Weights::QuantizationOf(const Stored& stored, const std::vector<std::string>& names) {
  const Items& scheme = TupleItems(stored.scheme);
  const bool per_tensor = scheme.size() == 3 && scheme[1].Is(Kind::kReal) && scheme[2].Is(Kind::kInt);
  const bool per_channel = scheme.size() == 4 && scheme[1].Is(Kind::kTensor) && scheme[2].Is(Kind::kTensor) &&
                           scheme[3].Is(Kind::kInt) && scheme[3].integer >= 0 && scheme[3].integer < stored.type.rank;
  if (!per_tensor && !per_channel) return BadModel("a quantized tensor lacks its scales and zero points");
  Value* parts[2] = {};
  for (const size_t i : {0, 1}) {
    parts[i] = per_tensor ? m_.Scalar(scheme[i + 1]) : m_.tensors.ViewOf(scheme[i + 1]).value;
    if (per_channel && (parts[i]->type.rank != 1 || parts[i]->type.sizes[0] != stored.type.sizes[scheme[3].integer])) {
      return BadModel("a tensor of {} cannot have scales or zero points of {}", stored.type, parts[i]->type);
    }
    std::vector<std::string> part_names = names;
    for (std::string& name : part_names) name += i == 0 ? ".scale" : ".zero_point";
    if (!names.empty()) parts[i] = NameWeight(m_.b.graph(), sources_, std::move(part_names), parts[i]);
  }
  return Quantization{*stored.quantized, parts[0], parts[1], per_channel ? scheme[3].integer : 0};
}

Expected<Holders> Weights::Bind() {
  struct Range {
    const std::byte* begin;
    const std::byte* end;
    const Box* storage;
    const std::vector<std::string>* names;
  };
  std::vector<Range> ranges;
  for (const Stored& stored : stored_) {
    const std::vector<std::string>& names = stored.names.empty() ? stored.other_names : stored.names;
    if (!stored.poison.empty()) {
      stored.boxes[0]->poison =
          m_.heap.StoreText(Format("{}: {}", Describe(Item::Boxed(Kind::kTensor, stored.boxes[0])), stored.poison));
      continue;
    }
    Value* value = Constant(stored, names.empty() ? "" : names[0]);
    if (!m_.Step()) return m_.b.TakeError();
    if (!names.empty()) value = NameWeight(m_.b.graph(), sources_, names, value);
    std::optional<Quantization> quantization;
    if (stored.quantized) {
      PREHEAT_ASSIGN(quantization, QuantizationOf(stored, names));
    }
    const Item tensor = m_.tensors.New(value, quantization, stored.strides);
    Box* storage = m_.tensors.ViewOf(tensor).storage;
    for (Box* box : stored.boxes) {
      box->items = tensor.box->items;
      if (storage->path == nullptr) storage->path = box->path;
    }
    if (stored.holders > 1) holders_.several.insert(storage);
    if (stored.extent < stored.type.ElementCount()) holders_.overlapping.insert(storage);
    const std::byte* begin = stored.storage.data() + stored.offset * ElementBytes(stored.type.dtype);
    if (stored.extent > 0)
      ranges.push_back({begin, begin + stored.extent * ElementBytes(stored.type.dtype), storage, &names});
  }
  std::sort(ranges.begin(), ranges.end(),
            [](const Range& x, const Range& y) { return std::less<>()(x.begin, y.begin); });
  for (size_t i = 1, longest = 0; i < ranges.size(); ++i) {
    if (std::less<>()(ranges[i].begin, ranges[longest].end)) {
      holders_.overlapping.insert({ranges[i].storage, ranges[longest].storage});
      PREHEAT_TRY(CheckReplacedAlike(sources_, *ranges[i].names, *ranges[longest].names));
    }
    if (std::less<>()(ranges[longest].end, ranges[i].end)) longest = i;
  }
  PREHEAT_TRY(m_.b.TakeError());
  return std::move(holders_);
}

}  // namespace preheat::ptl
