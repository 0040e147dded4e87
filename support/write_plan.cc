#include "support/write_plan.h"

#include <algorithm>
#include <cstring>

#include "runtime/checksums.h"

namespace preheat {
namespace {

constexpr auto kBlockBytes = static_cast<int64_t>(kWeightBlockBytes);
constexpr int64_t kHeaderBytes = sizeof(PlanHeader);

int64_t WeightsOffset(int64_t tables_offset, size_t table_bytes) {
  return RoundUp(tables_offset + static_cast<int64_t>(table_bytes), kWeightsAlignment);
}

// The header and the tables of a Plan that is being written.
class Head {
 public:
  explicit Head(const PlanImage& image) : tables_(image.tables) {}

  Bytes tables() const { return tables_; }

  void SetChecksum(size_t block, uint64_t checksum) {
    const auto* checksums = plan::GetPlan(tables_.data())->block_checksums();
    if (block >= checksums->size()) return;
    std::memcpy(const_cast<uint8_t*>(checksums->Data()) + block * sizeof(checksum), &checksum, sizeof(checksum));
  }

  // `offset` is that of `weights` among all weights, and starts a block.
  void AddChecksums(int64_t offset, Bytes weights) {
    for (size_t done = 0; done < weights.size(); done += kWeightBlockBytes) {
      const Bytes block = weights.subspan(done, std::min(kWeightBlockBytes, weights.size() - done));
      SetChecksum(static_cast<size_t>(offset / kBlockBytes) + done / kWeightBlockBytes, Checksum(block));
    }
  }

  PlanHeader Header(uint64_t tables_offset, uint64_t weights_offset, uint64_t total_bytes) const {
    PlanHeader header{};
    std::memcpy(header.magic, kPlanMagic, sizeof(header.magic));
    header.version = kPlanVersion;
    header.table_bytes = static_cast<uint32_t>(tables_.size());
    header.weights_offset = weights_offset;
    header.total_bytes = total_bytes;
    header.table_checksum = Checksum(tables_);
    header.tables_offset = tables_offset;
    header.header_checksum = HeaderChecksum(header);
    return header;
  }

  void CopyTo(std::byte* plan, int64_t total_bytes) const {
    std::copy(tables_.begin(), tables_.end(), plan + kHeaderBytes);
    const PlanHeader header = Header(kHeaderBytes, WeightsOffset(kHeaderBytes, tables_.size()), total_bytes);
    std::memcpy(plan, &header, sizeof(header));
  }

 private:
  std::vector<std::byte> tables_;
};

Bytes BytesOf(const PlanHeader& header) { return {reinterpret_cast<const std::byte*>(&header), sizeof(header)}; }

// Calls write(blob) for each blob from the offset `first` on, and reports the progress.
template <typename Write>
Error ForEachBlob(const PlanImage& image, int64_t first, const Progress& progress, const Write& write) {
  double done = 0;
  for (const Blob& blob : image.blobs) {
    PREHEAT_TRY(progress.Advance(done / static_cast<double>(image.total_bytes)));
    if (blob.offset >= first) PREHEAT_TRY(write(blob));
    done += static_cast<double>(blob.bytes);
  }
  return image.check_sources ? image.check_sources() : Error();
}

// Writes the weights in [first, end) to a file, and adds their checksums. `first` starts a block.
//
// The writes end on the boundaries of huge pages. Linux then keeps the file in such pages, which spares a later start
// most of its page faults: about as much time as checking the weights costs.
Error WriteWeights(const PlanImage& image, int64_t first, int64_t end, Head& head, Platform& platform,
                   Platform::File file, uint64_t weights_offset, const Progress& progress) {
  constexpr int64_t kHugePageBytes = 2 << 20;
  int64_t largest = 0;
  for (const Blob& blob : image.blobs) largest = std::max(largest, blob.offset >= first ? blob.bytes : 0);
  PREHEAT_ASSIGN(const Memory batch, Memory::Allocate(platform, kHugePageBytes + largest + 3 * kBlockBytes));

  int64_t written = first;
  int64_t filled = 0;
  const auto flush = [&](int64_t count) -> Error {
    if (count <= 0) return {};
    const Bytes bytes(batch.data(), static_cast<size_t>(count));
    head.AddChecksums(written, bytes);
    PREHEAT_TRY(Error(platform.Write(file, weights_offset + written, bytes)));
    written += count;
    filled -= count;
    std::memmove(batch.data(), batch.data() + count, static_cast<size_t>(filled));
    return {};
  };
  const auto pad_until = [&](int64_t offset) {
    std::fill(batch.data() + filled, batch.data() + (offset - written), std::byte{0});
    filled = offset - written;
  };
  PREHEAT_TRY(ForEachBlob(image, first, progress, [&](const Blob& blob) -> Error {
    pad_until(blob.offset);
    const int64_t past_boundary = (static_cast<int64_t>(weights_offset) + blob.offset) % kHugePageBytes;
    PREHEAT_TRY(flush((filled - past_boundary) / kBlockBytes * kBlockBytes));
    return blob.compute(batch.data() + std::exchange(filled, filled + blob.bytes));
  }));
  pad_until(end);
  return flush(filled);
}

}  // namespace

PlanImage::PlanImage(const flatbuffers::FlatBufferBuilder& builder, std::vector<Blob> weights, int64_t weights_end)
    : blobs(std::move(weights)), weight_bytes(weights_end + kOverreadBytes) {
  const auto* start = reinterpret_cast<const std::byte*>(builder.GetBufferPointer());
  tables.assign(start, start + builder.GetSize());
  total_bytes = WeightsOffset(kHeaderBytes, tables.size()) + weight_bytes;
}

flatbuffers::Offset<flatbuffers::Vector<uint64_t>> ReserveBlockChecksums(flatbuffers::FlatBufferBuilder& builder,
                                                                         int64_t weights_end) {
  return builder.CreateVector(std::vector<uint64_t>(DivideRoundingUp(weights_end + kOverreadBytes, kBlockBytes)));
}

Expected<Memory> WritePlanToMemory(const PlanImage& image, Platform& platform, const Progress& progress) {
  constexpr int64_t kFewBytes = 16 << 10;
  PREHEAT_ASSIGN(Memory memory, Memory::Allocate(platform, image.total_bytes));
  std::byte* weights = memory.data() + (image.total_bytes - image.weight_bytes);
  PREHEAT_TRY(ForEachBlob(image, 0, progress, [&](const Blob& blob) {
    if (blob.bytes > kFewBytes) platform.WillWriteAll({weights + blob.offset, static_cast<size_t>(blob.bytes)});
    return blob.compute(weights + blob.offset);
  }));
  Head(image).CopyTo(memory.data(), image.total_bytes);
  return memory;
}

Error WritePlanToBuffer(const PlanImage& image, std::byte* buffer) {
  std::fill_n(buffer, image.total_bytes, std::byte{0});
  std::byte* weights = buffer + (image.total_bytes - image.weight_bytes);
  PREHEAT_TRY(ForEachBlob(image, 0, {}, [&](const Blob& blob) { return blob.compute(weights + blob.offset); }));
  Head head(image);
  head.AddChecksums(0, {weights, static_cast<size_t>(image.weight_bytes)});
  head.CopyTo(buffer, image.total_bytes);
  return {};
}

// A cached Plan's weights start and end on the boundaries of blocks, so that appending to it changes no checksum.
Expected<Memory> WritePlanToFile(const PlanImage& image, Platform& platform, const PlanFile& file,
                                 const Progress& progress) {
  const bool is_cached = !file.cache_record.empty();
  const int64_t tables_offset = kHeaderBytes + RoundUp(static_cast<int64_t>(file.cache_record.size()), kAlignment);
  const int64_t unit = is_cached ? kBlockBytes : 1;
  const int64_t weights_offset = RoundUp(WeightsOffset(tables_offset, image.tables.size()), unit);
  const int64_t weight_bytes = RoundUp(image.weight_bytes, unit);

  PREHEAT_ASSIGN(TemporaryFile temporary, TemporaryFile::Create(platform, file.temporary_path, is_cached));
  Head head(image);
  PREHEAT_TRY(WriteWeights(image, 0, weight_bytes, head, platform, temporary.get(), weights_offset, progress));
  const PlanHeader header = head.Header(tables_offset, weights_offset, weights_offset + weight_bytes);
  std::vector<std::byte> start(weights_offset);
  std::memcpy(start.data(), &header, sizeof(header));
  std::copy(file.cache_record.begin(), file.cache_record.end(), start.data() + kHeaderBytes);
  std::copy(head.tables().begin(), head.tables().end(), start.data() + tables_offset);
  PREHEAT_TRY(platform.Write(temporary.get(), 0, start));
  PREHEAT_TRY(platform.Sync(temporary.get()));
  PREHEAT_TRY(temporary.Rename(file.path));
  return Memory::Map(platform, temporary.get(), 0, header.total_bytes);
}

int64_t AppendOffset(const Plan& base) { return RoundUp(static_cast<int64_t>(base.weights().size()), kBlockBytes); }

// The header needs no sync. If a power cut loses it, the file still holds `base`, and a torn one fails its checksum.
Expected<Memory> AppendToPlanFile(const PlanImage& image, const Plan& base, Platform& platform, const PlanFile& file,
                                  const Progress& progress) {
  PREHEAT_ASSIGN(const TemporaryFile lock, TemporaryFile::Create(platform, file.temporary_path, /*is_private=*/true));
  Platform::File descriptor = 0;
  PREHEAT_TRY(platform.OpenForWriting(file.path.c_str(), descriptor));
  const OpenFile opened(platform, descriptor);
  PREHEAT_ASSIGN(const MappedFile present, MapFile(platform, descriptor, 0, 0));
  const PlanHeader& old = base.header();
  if (present.memory.size() < old.total_bytes || std::memcmp(present.memory.data(), &old, sizeof(old)) != 0) {
    return Error(Code::kIo, "someone else has just replaced it");
  }

  Head head(image);
  const WeightBlocks blocks(base);
  for (size_t block = 0; block < blocks.count(); ++block) head.SetChecksum(block, blocks.checksum(block));
  const int64_t first = AppendOffset(base);
  const int64_t end = image.weight_bytes - kOverreadBytes > first ? RoundUp(image.weight_bytes, kBlockBytes) : first;
  const uint64_t tables_offset = old.weights_offset + end;
  const uint64_t total_bytes = tables_offset + image.tables.size();
  const auto append = [&]() -> Error {
    PREHEAT_TRY(WriteWeights(image, first, end, head, platform, descriptor, old.weights_offset, progress));
    PREHEAT_TRY(Error(platform.Write(descriptor, tables_offset, head.tables())));
    return platform.Sync(descriptor);
  };
  if (Error error = append(); !error.ok()) {
    platform.Truncate(descriptor, old.total_bytes);
    return error;
  }
  PREHEAT_TRY(platform.Write(descriptor, 0, BytesOf(head.Header(tables_offset, old.weights_offset, total_bytes))));
  return Memory::Map(platform, descriptor, 0, total_bytes);
}

}  // namespace preheat
