#include "prepare/import/ptl/weights.h"

#include <algorithm>

#include "prepare/import/eager/tensor_call.h"
#include "prepare/import/named_weights.h"

namespace preheat::ptl {
namespace {

constexpr int kMaxDepth = 64;

std::string WithoutPackedParams(std::string path) {
  constexpr std::string_view kSuffix = "_packed_params";
  while (path.size() >= kSuffix.size() && path.compare(path.size() - kSuffix.size(), kSuffix.size(), kSuffix) == 0 &&
         (path.size() == kSuffix.size() || path[path.size() - kSuffix.size() - 1] == '.')) {
    path.resize(std::max<size_t>(path.size() - kSuffix.size(), 1) - 1);
  }
  return path;
}

}  // namespace

Error Weights::Add(const std::vector<Box*>& tensors, std::string_view folder) {
  for (Box* box : tensors) {
    Stored stored;
    PREHEAT_ASSIGN(static_cast<StoredTensor&>(stored), StoredTensor::FromPickle(box->items, archive_, folder, m_.heap));
    if (box->items.size() == 7) stored.scheme = box->items[4];
    if (!m_.Step()) return m_.b.TakeError();
    std::vector<int64_t> place = stored.Place();
    // Empty tensors share nothing, and quantized ones may differ in their scales.
    if (stored.bytes.empty() || stored.quantized) place.push_back(-1 - static_cast<int64_t>(box->serial));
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
  std::vector<Bytes> ranges;
  std::vector<std::pair<const Box*, const std::vector<std::string>*>> owners;  // The storage and names of each range.
  for (const Stored& stored : stored_) {
    const std::vector<std::string>& names = stored.names.empty() ? stored.other_names : stored.names;
    if (!stored.poison.empty()) {
      stored.boxes[0]->poison =
          m_.heap.StoreText(Format("{}: {}", Describe(Item::Boxed(Kind::kTensor, stored.boxes[0])), stored.poison));
      continue;
    }
    Value* value = stored.Constant(m_.b, names.empty() ? "" : names[0]);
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
    if (stored.RepeatsElements()) holders_.overlapping.insert(storage);
    ranges.push_back(stored.bytes);
    owners.emplace_back(storage, &names);
  }
  for (const auto& [first, second] : FindOverlaps(ranges)) {
    holders_.overlapping.insert({owners[first].first, owners[second].first});
    PREHEAT_TRY(CheckReplacedAlike(sources_, *owners[first].second, *owners[second].second));
  }
  PREHEAT_TRY(m_.b.TakeError());
  return std::move(holders_);
}

}  // namespace preheat::ptl
