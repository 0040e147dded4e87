#include "prepare/emit/write_plan.h"

#include <algorithm>
#include <atomic>

#include "prepare/graph/evaluate.h"

namespace preheat {
namespace {

Error ComputeBlob(const PlanImage& image, const Blob& blob, std::byte* destination, const Progress& progress) {
  if (progress) progress(static_cast<double>(blob.offset) / static_cast<double>(image.total_bytes));
  return EvaluateInto(*blob.constant, LocalTensor(blob.layout, destination));
}

// Gathers small blobs, so that there are few writes.
Error Stream(const PlanImage& image, Platform& platform, Platform::File file, const Progress& progress) {
  constexpr int64_t kBatchBytes = 256 << 10;
  int64_t capacity = kBatchBytes;
  for (const Blob& blob : image.blobs) capacity = std::max(capacity, RoundUp(blob.layout.ByteSize(), kAlignment));
  PREHEAT_ASSIGN(const Memory batch, Memory::Allocate(platform, capacity + kOverreadBytes));

  PREHEAT_TRY(Error(platform.Write(file, 0, image.head)));
  uint64_t written = image.head.size();
  int64_t filled = 0;
  const auto flush = [&]() -> Error {
    const Bytes bytes(batch.data(), std::exchange(filled, 0));
    return platform.Write(file, std::exchange(written, written + bytes.size()), bytes);
  };
  for (const Blob& blob : image.blobs) {
    const int64_t bytes = blob.layout.ByteSize();
    const int64_t padded = RoundUp(bytes, kAlignment);
    if (filled + padded > kBatchBytes) PREHEAT_TRY(flush());
    PREHEAT_TRY(ComputeBlob(image, blob, batch.data() + filled, progress));
    std::fill_n(batch.data() + filled + bytes, padded - bytes, std::byte{0});
    filled += padded;
  }
  std::fill_n(batch.data() + filled, kOverreadBytes, std::byte{0});
  filled += kOverreadBytes;
  return flush();
}

// Removes a file on the way out, unless it has been renamed.
class TemporaryName {
 public:
  TemporaryName(Platform& platform, const std::string& beside) : platform_(platform) {
    static std::atomic<uint64_t> count{0};
    path_ = Format("{}.{}-{}-{}.tmp", beside, platform.ProcessId(), platform.MonotonicNanoseconds(), count++);
  }
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName() { platform_.Remove(path()); }

  const char* path() const { return path_.c_str(); }

 private:
  Platform& platform_;
  std::string path_;
};

}  // namespace

Expected<Memory> WritePlanToMemory(const PlanImage& image, Platform& platform, const Progress& progress) {
  PREHEAT_ASSIGN(Memory memory, Memory::Allocate(platform, image.total_bytes));
  std::byte* weights = std::copy(image.head.begin(), image.head.end(), memory.data());
  for (const Blob& blob : image.blobs) PREHEAT_TRY(ComputeBlob(image, blob, weights + blob.offset, progress));
  return memory;
}

Expected<Memory> WritePlanToFile(const PlanImage& image, Platform& platform, const std::string& path, bool is_private,
                                 const Progress& progress) {
  const TemporaryName temporary(platform, path);
  Platform::File descriptor = 0;
  PREHEAT_TRY(platform.Create(temporary.path(), is_private, descriptor));
  const OpenFile file(platform, descriptor);
  PREHEAT_TRY(Stream(image, platform, file.get(), progress));
  PREHEAT_TRY(platform.Sync(file.get()));
  PREHEAT_TRY(platform.Rename(temporary.path(), path.c_str()));
  return Memory::Map(platform, file.get(), 0, image.total_bytes);
}

}  // namespace preheat
