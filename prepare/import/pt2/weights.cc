#include "prepare/import/pt2/weights.h"

#include "prepare/import/eager/pickle.h"
#include "prepare/import/named_weights.h"

namespace preheat::pt2 {
namespace {

// A tensor subclass may hold further subclasses.
constexpr int kMaxSubclassDepth = 4;

}  // namespace

Expected<Weight*> Weights::ReadRaw(const std::string& entry, const Json& meta) {
  Weight weight;
  const Expected<TensorType> type = TypeOf(meta);
  const auto strides = HintsOf(meta["strides"]);
  const auto found = archive_.find(entry);
  if (!type.ok()) {
    weight.stored.poison = type.error().message();
  } else if (found != archive_.end() && found->second.empty() && type->ElementCount() > 0) {
    weight.stored.poison = "the archive has no data for it, as when a model is exported with fake tensors";
  } else {
    const StoredTensor::Layout layout{{type->sizes, type->sizes + type->rank},
                                      strides.value_or(std::vector<int64_t>{-1}),
                                      HintOf(meta["storage_offset"]).value_or(-1)};
    PREHEAT_ASSIGN(weight.stored, StoredTensor::Of(archive_, entry, type->dtype, layout));
  }
  if (weight.stored.bytes.empty()) return &weights_.emplace_back(std::move(weight));
  Weight*& tied = by_place_[weight.stored.Place()];
  if (tied == nullptr) tied = &weights_.emplace_back(std::move(weight));
  return tied;
}

// Returns null for an item that is neither a tensor nor a subclass, such as a subclass's block size.
// NOLINTNEXTLINE(misc-no-recursion)
Expected<Weight*> Weights::FromPickle(const Item& item, const Archive& saved, const std::string& name, int depth) {
  if (!item.Is(Kind::kTensor) && (!item.Is(Kind::kDict) || depth == kMaxSubclassDepth)) return nullptr;
  Weight& weight = weights_.emplace_back();
  weight.is_pickled = true;
  weight.names = {name};
  m_->heap.Spend(sizeof(Weight) + name.size());
  const Items& items = item.box->items;
  if (item.Is(Kind::kTensor)) {
    PREHEAT_ASSIGN(weight.stored, StoredTensor::FromPickle(items, saved, "data/", m_->heap));
    if (weight.stored.quantized) weight.stored.poison = "PyTorch's quantized dtypes are not supported here";
    return &weight;
  }
  for (size_t i = 0; i < items.size() && m_->Step(); i += 2) {
    if (!items[i].Is(Kind::kString)) continue;
    m_->heap.Spend(name.size() + items[i].text->size());
    PREHEAT_ASSIGN(Weight * part, FromPickle(items[i + 1], saved, JoinPath(name, *items[i].text), depth + 1));
    if (part != nullptr) weight.parts[*items[i].text] = part;
  }
  if (weight.parts.empty()) weight.stored.poison = "it is a tensor subclass that holds no tensors";
  return &weight;
}

// Reads a tensor subclass, which is a whole archive of torch.save. Anything else is an error only if it is used.
Expected<Weight*> Weights::ReadPickled(const std::string& entry, const std::string& name) {
  const auto found = archive_.find(entry);
  if (found == archive_.end()) return BadModel("the entry {} is missing", Quote(entry));
  if (!pickles_.insert(entry).second) return BadModel("the entry {} is named twice", Quote(entry));
  std::optional<Archive> saved;
  if (IsZip(found->second)) {
    PREHEAT_ASSIGN(saved, ReadArchive(found->second, m_->b.graph(), /*check_crcs=*/false, ArchiveKind::kSaved));
  }
  if (saved) {
    PREHEAT_ASSIGN(const Pickle pickle, Unpickle(saved->at("data.pkl"), m_->heap));
    PREHEAT_ASSIGN(Weight * weight, FromPickle(pickle.root, *saved, name, 0));
    if (weight != nullptr) return weight;
  }
  Weight& unusable = weights_.emplace_back();
  unusable.names = {name};
  unusable.stored.poison = "it is a pickled object, and no tensor subclass that wraps plain tensors";
  return &unusable;
}

Error Weights::ReadConfig(const std::string& config, const std::string& folder, ByName& weights) {
  const auto found = archive_.find(folder + config);
  if (found == archive_.end()) {
    return BadModel("the entry {} is missing: was the archive saved by a PyTorch older than 2.9?",
                    Quote(folder + config));
  }
  JsonDocument document;
  PREHEAT_TRY(document.Parse(AsText(found->second)).In("the entry " + Quote(found->first)));
  for (const Json& payload : document.root()["config"].items) {
    const std::string name(payload.key());
    const std::string entry = folder + std::string(payload["path_name"].text());
    const bool is_pickled = payload["use_pickle"].IsTrue();
    m_->heap.Spend(sizeof(Weight));
    const Expected<Weight*> weight = is_pickled ? ReadPickled(entry, name) : ReadRaw(entry, payload["tensor_meta"]);
    if (!weight.ok()) return weight.error().In("the weight " + Quote(name));
    if (!m_->Step()) return m_->b.TakeError();
    if (!weights.emplace(name, *weight).second) return BadModel("two weights are named {}", Quote(name));
    if (!is_pickled) (*weight)->names.push_back(name);
  }
  return {};
}

// PyTorch saves a weight once for each program, and a tied tensor subclass once for each of its names.
Value* Weights::SharedConstant(const Weight& weight, const std::string& program) {
  std::vector<int64_t> layout = weight.stored.Place();
  layout.erase(layout.begin());
  // Many views of one storage could make the comparisons take far longer than reading the file.
  if (weight.overlaps) return weight.stored.Constant(m_->b, weight.names[0]);
  auto& [constant, first_program] = by_contents_[{std::move(layout), AsText(weight.stored.bytes)}];
  if (constant != nullptr && (first_program != program || weight.is_pickled)) return constant;
  first_program = program;
  return constant = weight.stored.Constant(m_->b, weight.names[0]);
}

// A name that an earlier program has for other contents gets this program's name in front.
void Weights::Bind(Weight& weight, const std::string& program) {
  const auto same_name = by_name_.find(weight.names[0]);
  Value* stored = SharedConstant(weight, program);
  if (same_name != by_name_.end() && same_name->second.stored == stored) {
    weight.value = same_name->second.used;
    return;
  }
  for (std::string& name : weight.names) {
    if (by_name_.count(name) != 0) name = JoinPath(program, name);
  }
  weight.value = NameWeight(m_->b.graph(), sources_, weight.names, stored);
  for (const std::string& name : weight.names) by_name_.emplace(name, Named{stored, weight.value});
}

Expected<Weights::ByName> Weights::Load(Machine& m, std::string_view program) {
  m_ = &m;
  const size_t first = weights_.size();
  by_place_.clear();
  ByName weights;
  PREHEAT_TRY(ReadConfig(Format("{}_weights_config.json", program), "data/weights/", weights));
  PREHEAT_TRY(ReadConfig(Format("{}_constants_config.json", program), "data/constants/", weights));

  std::vector<Bytes> ranges;
  for (size_t i = first; i < weights_.size(); ++i) ranges.push_back(weights_[i].stored.bytes);
  const std::vector<std::pair<size_t, size_t>> overlaps = FindOverlaps(ranges);
  for (const auto& [x, y] : overlaps) weights_[first + x].overlaps = weights_[first + y].overlaps = true;
  for (size_t i = first; i < weights_.size() && m_->Step(); ++i) {
    Weight& weight = weights_[i];
    if (!weight.stored.poison.empty() || !weight.parts.empty()) continue;
    m_->heap.Spend(weight.names.size() * program.size());
    Bind(weight, std::string(program));
    weight.overlaps = weight.overlaps || weight.stored.RepeatsElements();
  }
  for (const auto& [x, y] : overlaps) {
    PREHEAT_TRY(CheckReplacedAlike(sources_, weights_[first + x].names, weights_[first + y].names));
  }
  PREHEAT_TRY(m_->b.TakeError());
  return weights;
}

}  // namespace preheat::pt2
