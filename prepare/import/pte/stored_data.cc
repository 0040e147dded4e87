#include "prepare/import/pte/stored_data.h"

#include "prepare/import/named_weights.h"

namespace preheat::pte {
namespace {

std::optional<TensorType> IfValid(const Expected<TensorType>& type) {
  return type.ok() ? std::optional(*type) : std::nullopt;
}

}  // namespace

Expected<StoredData> StoredData::Open(const ProgramFile& program, const ImportSources& sources) {
  StoredData data(program, sources);
  Budget budget(program.flatbuffer.size());
  for (const wire::NamedSegment* named : Items(program.root->named_segments())) {
    PREHEAT_ASSIGN(const Bytes bytes, program.segments.Get(named->segment()));
    PREHEAT_TRY(data.Add(Text(named->key()), {bytes, std::nullopt, "the model"}, budget));
  }
  for (const DataFile& file : sources.data_files)
    PREHEAT_TRY(data.AddDataFile(file).In(Format("data file {}", file.name)));
  return data;
}

Error StoredData::Add(std::string_view key, const Entry& entry, Budget& budget) {
  PREHEAT_TRY(budget.Spend(key.size()));
  const auto [place, is_new] = entries_.emplace(key, entry);
  if (is_new) return {};
  return BadModel("the key {} is already defined by {}", Quote(key), place->second.file);
}

Error StoredData::AddDataFile(const DataFile& file) {
  PREHEAT_ASSIGN(const ArchiveFile archive, OpenArchive(file.bytes));
  data_tables_.push_back(archive.flatbuffer);
  Budget budget(archive.flatbuffer.size());
  for (const wire::ptd::Entry* stored : Items(archive.entries)) {
    Entry entry{{}, std::nullopt, file.name};
    PREHEAT_ASSIGN(entry.bytes, archive.segments.Get(stored->segment()));
    if (const wire::ptd::Layout* layout = stored->layout()) {
      entry.type = IfValid(DecodeType(layout->scalar_type(), layout->sizes(), layout->dim_order()));
    }
    PREHEAT_TRY(Add(Text(stored->key()), entry, budget));
  }
  for (const wire::ptd::LegacyTensor* stored : Items(archive.legacy_tensors)) {
    Entry entry{{}, IfValid(DecodeType(stored->scalar_type(), stored->sizes(), stored->dim_order())), file.name};
    PREHEAT_ASSIGN(entry.bytes, archive.segments.Get(stored->segment(), stored->offset()));
    PREHEAT_TRY(Add(Text(stored->key()), entry, budget));
  }
  return {};
}

Expected<Bytes> StoredData::Find(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found != entries_.end()) return found->second.bytes;
  return BadArgument("the weight {} is missing: it is kept in a .ptd data file, and {}", Quote(key),
                     sources_->data_files.empty() ? "none was given" : "none of those given has it");
}

Expected<Bytes> StoredData::External(std::string_view key, const TensorType& type) const {
  PREHEAT_ASSIGN(const Bytes bytes, Find(key));
  const Entry& entry = entries_.at(key);
  if (!entry.type || SameStorage(*entry.type, type)) return bytes;
  const bool only_order = entry.type->dtype == type.dtype && SameShape(entry.type->shape(), type.shape());
  return BadArgument("the model wants {} as {}, but {} holds it {}", Quote(key), type, entry.file,
                     only_order ? "in another dim order" : Format("as {}", *entry.type));
}

Expected<Bytes> StoredData::Internal(const wire::Tensor& tensor) const {
  const wire::Program& root = *program_->root;
  const uint32_t index = tensor.data_index();
  const wire::SegmentOffsets* table = root.constant_segment();
  if (tensor.allocation() != nullptr) {
    table = ItemAt(root.mutable_segments(), tensor.extras() != nullptr ? tensor.extras()->mutable_segment() : 0);
  } else if (table == nullptr || Items(table->offsets()).size() == 0) {
    if (const wire::Blob* blob = ItemAt(root.inline_constants(), index))
      return program_->flatbuffer.InFile(blob->bytes());
  }
  if (table == nullptr || index >= Items(table->offsets()).size()) return BadModel("there is no tensor data {}", index);
  return program_->segments.Get(table->segment(), WideItem(*table->offsets(), index));
}

Expected<Bytes> StoredData::Contents(const wire::Tensor& tensor, const TensorType& type) const {
  const bool external = tensor.extras() != nullptr && tensor.extras()->external();
  PREHEAT_ASSIGN(const Bytes bytes, external ? External(Text(tensor.extras()->name()), type) : Internal(tensor));
  if (static_cast<int64_t>(bytes.size()) >= type.ByteSize()) return bytes;
  return BadModel("a tensor of {} needs {} bytes, but only {} are stored", type, type.ByteSize(), bytes.size());
}

Value* StoredData::AddWeight(Graph& graph, const TensorType& type, Bytes contents, std::string_view name) const {
  Value* stored = graph.AddSlot(type, contents, name);
  return name.empty() ? stored : NameWeight(graph, *sources_, {std::string(name)}, stored);
}

Expected<Bytes> StoredData::Payload(const wire::Delegate& delegate) const {
  const wire::PayloadReference* reference = delegate.payload();
  if (reference == nullptr) return BadModel("a delegate has no payload");
  if (reference->in_segment()) return program_->segments.Get(reference->index());
  if (const wire::Blob* blob = ItemAt(program_->root->inline_payloads(), reference->index()))
    return program_->flatbuffer.InFile(blob->bytes());
  return BadModel("there is no delegate payload {}", reference->index());
}

}  // namespace preheat::pte
