#include "prepare/import/eager/stored_tensor.h"

#include <algorithm>

#include "kernels/portable/as_strided.h"
#include "kernels/portable/copy.h"

namespace preheat::eager {
namespace {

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

std::optional<std::vector<int64_t>> Sizes(const Item& item) {
  if (!item.Is(Kind::kTuple) || item.box->items.size() > kMaxRank) return std::nullopt;
  std::vector<int64_t> sizes;
  for (const Item& size : item.box->items) {
    if (!size.Is(Kind::kInt)) return std::nullopt;
    sizes.push_back(size.integer);
  }
  return sizes;
}

Error Unlocated() { return BadModel("a tensor lacks a valid storage, offset, sizes or strides"); }

}  // namespace

const Items& TupleItems(const Item& item) {
  static const Items nothing;
  return item.Is(Kind::kTuple) ? item.box->items : nothing;
}

Expected<StoredTensor> StoredTensor::Of(const Archive& archive, const std::string& entry, DType dtype,
                                        const Layout& layout) {
  const auto& [sizes, strides, offset] = layout;
  const auto are_sizes = [](const std::vector<int64_t>& all) { return std::all_of(all.begin(), all.end(), IsSize); };
  if (sizes.size() > kMaxRank || sizes.size() != strides.size() || !are_sizes(sizes) || !are_sizes(strides) ||
      !IsSize(offset)) {
    return Unlocated();
  }
  const auto found = archive.find(entry);
  if (found == archive.end()) return BadModel("the entry {} is missing", Quote(entry));
  const Bytes storage = found->second;
  StoredTensor stored{storage.subspan(0, 0), TensorType::Of(dtype, sizes), strides, std::nullopt, {}};
  if (!stored.type.IsValid()) return BadModel("a tensor of {} is far too large", ToString(sizes));
  if (stored.type.ElementCount() == 0) return stored;
  int64_t extent = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    extent = SaturatingAdd(extent, SaturatingMultiply(sizes[axis] - 1, strides[axis]));
  }
  const int64_t element = ElementBytes(dtype);
  if (static_cast<uint64_t>(SaturatingMultiply(SaturatingAdd(offset, extent), element)) > storage.size()) {
    return BadModel("a tensor of {} reaches past the {} bytes of {}", stored.type, storage.size(), Quote(entry));
  }
  stored.bytes = storage.subspan(offset * element, extent * element);
  return stored;
}

Expected<StoredTensor> StoredTensor::FromPickle(const Items& arguments, const Archive& archive, std::string_view folder,
                                                Heap& heap) {
  const Items& storage = TupleItems(arguments[0]);
  const auto sizes = Sizes(arguments[2]);
  const auto strides = Sizes(arguments[3]);
  if (storage.size() < 3 || !storage[1].Is(Kind::kGlobal) || !storage[2].Is(Kind::kString) ||
      !arguments[1].Is(Kind::kInt) || !sizes || !strides) {
    return Unlocated();
  }
  heap.Spend(2 * sizeof(StoredTensor) + storage[2].text->size());
  const auto is_its = [&](const StorageType& type) { return type.name == *storage[1].text; };
  const StorageType* type = std::find_if(std::begin(kStorageTypes), std::end(kStorageTypes), is_its);
  if (type == std::end(kStorageTypes)) {
    StoredTensor unusable;
    unusable.poison = Format("it is kept in a {}, which is not supported", Quote(*storage[1].text));
    return unusable;
  }
  std::string entry = std::string(folder) + *storage[2].text;
  // Before bytecode version 5, a .ptl had a folder of their own for the bytecode's constants.
  if (folder == "bytecode/" && archive.count(entry) == 0) entry = "constants/" + *storage[2].text;
  PREHEAT_ASSIGN(StoredTensor stored, Of(archive, entry, type->dtype, {*sizes, *strides, arguments[1].integer}));
  stored.quantized = type->quantized;
  return stored;
}

std::vector<int64_t> StoredTensor::Place() const {
  std::vector<int64_t> place = {static_cast<int64_t>(reinterpret_cast<intptr_t>(bytes.data())),
                                static_cast<int64_t>(type.dtype)};
  place.insert(place.end(), type.sizes, type.sizes + type.rank);
  place.insert(place.end(), strides.begin(), strides.end());
  return place;
}

Value* StoredTensor::Constant(Builder& b, std::string_view name) const {
  Graph& graph = b.graph();
  TensorType dense = type;
  if (bytes.empty()) return graph.AddSlot(dense, bytes, name);
  if (!dense.HasLayout(strides.data())) dense.SetDimOrderFromStrides(strides.data());
  if (dense.HasLayout(strides.data())) return graph.AddSlot(dense, bytes, name);

  const int64_t extent = static_cast<int64_t>(bytes.size()) / ElementBytes(type.dtype);
  Value* whole = graph.AddSlot(TensorType::Of(type.dtype, {&extent, 1}), bytes, name);
  Value* view = b.Add(kAsStrided, {whole}, AsStridedAttributes{IntList::Of(type.shape()), IntList::Of(strides), 0});
  Value* copy = b.ok() ? b.Add(kCopy, {graph.Fold(*view->producer)}) : view;
  return b.ok() ? graph.Fold(*copy->producer) : copy;
}

std::vector<std::pair<size_t, size_t>> FindOverlaps(const std::vector<Bytes>& ranges) {
  std::multimap<const std::byte*, size_t> by_start;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (!ranges[i].empty()) by_start.emplace(ranges[i].begin(), i);
  }
  std::vector<std::pair<size_t, size_t>> pairs;
  std::optional<size_t> longest;  // Of the ranges so far, this one ends last.
  for (const auto& [start, i] : by_start) {
    if (longest && std::less<>()(start, ranges[*longest].end())) pairs.emplace_back(i, *longest);
    if (!longest || std::less<>()(ranges[*longest].end(), ranges[i].end())) longest = i;
  }
  return pairs;
}

}  // namespace preheat::eager
