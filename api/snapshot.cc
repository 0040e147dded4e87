#include "api/snapshot.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/common/elements.h"
#include "kernels/common/local_tensor.h"
#include "support/fast_checksum.h"

namespace preheat {
namespace {

constexpr char kMagic[8] = {'P', 'R', 'E', 'S', 'T', 'A', 'T', 'E'};
constexpr uint64_t kWholeVersion = 1;
constexpr uint64_t kCompactVersion = 2;

struct Header {
  char magic[8];
  uint64_t version;
  uint64_t model_hash;
  uint64_t payload_bytes;
  uint64_t payload_checksum;
};

// Which of a Plan's states a payload holds. The first release wrote none of those that are marked as added.
enum class Held : uint8_t { kAll, kOriginal };

bool Holds(Held held, const plan::StateEntry& entry) { return held == Held::kAll || !entry.is_added(); }

size_t PayloadBytes(const Plan& plan, Held held) {
  size_t bytes = 0;
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    if (Holds(held, *entry)) bytes += ReadType(*entry->type()).ByteSize();
  }
  return bytes;
}

// Returns the hash in a snapshot's header, which is 0 if the snapshot holds no state.
uint64_t ModelHash(const Plan& plan, Held held) {
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    if (Holds(held, *entry)) return plan.tables().model_hash();
  }
  return 0;
}

// Calls visit(live, stored) with each held state tensor's place in the state block and in the payload. The payload
// holds the tensors in row-major order, without gaps.
template <typename Visit>
void ForEachState(const Plan& plan, Held held, const std::byte* state, const std::byte* payload, Visit visit) {
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    if (!Holds(held, *entry)) continue;
    const TensorType type = ReadType(*entry->type());
    visit(LocalTensor(type, const_cast<std::byte*>(state) + entry->offset()),
          LocalTensor(TensorType::Of(type.dtype, type.shape()), const_cast<std::byte*>(payload)));
    payload += type.ByteSize();
  }
}

void WriteHeader(const Plan& plan, uint64_t version, Span<std::byte> snapshot) {
  const Bytes payload = snapshot.subspan(sizeof(Header), snapshot.size() - sizeof(Header));
  Header header{{}, version, ModelHash(plan, Held::kAll), payload.size(), FastChecksum(payload)};
  std::memcpy(header.magic, kMagic, sizeof(kMagic));
  std::memcpy(snapshot.data(), &header, sizeof(header));
}

// A compact payload covers each state tensor with runs, each of which is followed by its changed bytes.
struct Run {
  uint64_t unchanged_bytes;
  uint64_t changed_bytes;
};

// Gives the end of the blocks from `start` on that equal `initial`, or that differ from it. Null stands for zeros.
size_t EndOfBlocks(Bytes now, const std::byte* initial, size_t start, bool are_equal) {
  static constexpr std::byte kZeros[256] = {};
  while (start < now.size()) {
    const size_t length = std::min(sizeof(kZeros), now.size() - start);
    const std::byte* before = initial != nullptr ? initial + start : kZeros;
    if ((std::memcmp(now.data() + start, before, length) == 0) != are_equal) break;
    start += length;
  }
  return start;
}

// Applies one tensor's runs, and removes them from the payload.
Error ApplyRuns(Bytes& payload, Span<std::byte> tensor, Platform& platform) {
  constexpr size_t kManyPagesBytes = 32 << 10;
  for (size_t done = 0; done < tensor.size();) {
    Run run{};
    if (payload.size() >= sizeof(run)) std::memcpy(&run, payload.data(), sizeof(run));
    const size_t left = tensor.size() - done;
    if ((run.unchanged_bytes | run.changed_bytes) == 0 || run.unchanged_bytes > left ||
        run.changed_bytes > std::min<uint64_t>(left - run.unchanged_bytes, payload.size() - sizeof(run))) {
      return BadArgument("the snapshot is damaged: it does not fit the state");
    }
    const Span<std::byte> changed = tensor.subspan(done + run.unchanged_bytes, run.changed_bytes);
    if (changed.size() >= kManyPagesBytes) platform.WillWriteAll(changed);
    std::copy_n(payload.data() + sizeof(run), changed.size(), changed.data());
    payload = payload.subspan(sizeof(run) + changed.size(), payload.size() - sizeof(run) - changed.size());
    done += run.unchanged_bytes + run.changed_bytes;
  }
  return {};
}

// Holds a state tensor in row-major order. That is the tensor itself, unless its layout is another.
class RowMajorState {
 public:
  RowMajorState(const plan::StateEntry& entry, const std::byte* state)
      : live_(ReadType(*entry.type()), const_cast<std::byte*>(state) + entry.offset()),
        type_(TensorType::Of(live_.dtype, live_.shape())),
        copy_(live_.IsRowMajor() ? 0 : type_.ByteSize()) {
    if (is_copy()) CopyElements(live_, LocalTensor(type_, copy_.data()));
  }

  bool is_copy() const { return !copy_.empty(); }
  Span<std::byte> bytes() {
    return {is_copy() ? copy_.data() : live_.as<std::byte>(), static_cast<size_t>(type_.ByteSize())};
  }
  void WriteBack() {
    if (is_copy()) CopyElements(LocalTensor(type_, copy_.data()), live_);
  }

 private:
  LocalTensor live_;
  TensorType type_;
  std::vector<std::byte> copy_;
};

// Fills new pages, so that the unchanged parts take no memory.
Error ReadCompactPayload(const Plan& plan, Bytes payload, Platform& platform, Memory& state) {
  PREHEAT_ASSIGN(Memory restored, Memory::Allocate(platform, state.size()));
  plan.InitializeState(restored.data());
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    RowMajorState tensor(*entry, restored.data());
    PREHEAT_TRY(ApplyRuns(payload, tensor.bytes(), platform));
    tensor.WriteBack();
  }
  state = std::move(restored);
  return {};
}

}  // namespace

size_t SnapshotBytes(const Plan& plan) { return sizeof(Header) + PayloadBytes(plan, Held::kAll); }

Error WriteSnapshot(const Plan& plan, const std::byte* state, Span<std::byte> snapshot) {
  const size_t bytes = SnapshotBytes(plan);
  if (snapshot.size() < bytes) return {Code::kOutOfMemory, "a snapshot needs {} bytes, not {}", bytes, snapshot.size()};
  ForEachState(plan, Held::kAll, state, snapshot.data() + sizeof(Header),
               [](const Tensor& live, const Tensor& stored) { CopyElements(live, stored); });
  WriteHeader(plan, kWholeVersion, snapshot.subspan(0, bytes));
  return {};
}

Error WriteCompactSnapshot(const Plan& plan, const std::byte* state, Span<std::byte> snapshot, size_t& bytes) {
  bytes = sizeof(Header);
  const auto append = [&](const void* data, size_t count) {
    if (snapshot.data() != nullptr && bytes + count <= snapshot.size())
      std::memcpy(&snapshot.data()[bytes], data, count);
    bytes += count;
  };
  for (const plan::StateEntry* entry : *plan.tables().states()) {
    RowMajorState tensor(*entry, state);
    const Bytes now = tensor.bytes();
    const std::byte* initial = entry->initial() >= 0 ? plan.weights().data() + entry->initial() : nullptr;
    const bool is_comparable = initial == nullptr || !tensor.is_copy();  // The first contents have the live layout.
    for (size_t done = 0; done < now.size();) {
      const size_t start = is_comparable ? EndOfBlocks(now, initial, done, true) : 0;
      const size_t end = is_comparable ? EndOfBlocks(now, initial, start, false) : now.size();
      const Run run{start - done, end - start};
      append(&run, sizeof(run));
      append(now.data() + start, end - start);
      done = end;
    }
  }
  if (snapshot.data() == nullptr) return {};
  if (snapshot.size() < bytes) return {Code::kOutOfMemory, "a snapshot needs {} bytes, not {}", bytes, snapshot.size()};
  WriteHeader(plan, kCompactVersion, snapshot.subspan(0, bytes));
  return {};
}

Error ReadSnapshot(const Plan& plan, Bytes snapshot, Platform& platform, Memory& state) {
  Header header{};
  if (snapshot.size() >= sizeof(header)) std::memcpy(&header, snapshot.data(), sizeof(header));
  if (std::memcmp(header.magic, kMagic, sizeof(kMagic)) != 0) return BadArgument("this is not a state snapshot");
  const bool is_compact = header.version == kCompactVersion;
  if (header.version != kWholeVersion && !is_compact) {
    return Unsupported("the snapshot has format version {}, but this release reads up to {}", header.version,
                       kCompactVersion);
  }
  const auto fits = [&](Held held) {
    return header.model_hash == ModelHash(plan, held) &&
           (is_compact || header.payload_bytes == PayloadBytes(plan, held));
  };
  const Held held = fits(Held::kAll) ? Held::kAll : Held::kOriginal;
  if (!fits(held)) return BadArgument("the snapshot is of another model");
  if (snapshot.size() - sizeof(header) < header.payload_bytes) {
    return BadArgument("the snapshot is cut short: it has {} of {} bytes", snapshot.size(),
                       sizeof(header) + header.payload_bytes);
  }
  const Bytes payload = snapshot.subspan(sizeof(header), header.payload_bytes);
  if (FastChecksum(payload) != header.payload_checksum)
    return BadArgument("the snapshot is damaged: its checksum is wrong");
  if (is_compact) return ReadCompactPayload(plan, payload, platform, state);
  if (held != Held::kAll) plan.InitializeState(state.data());
  ForEachState(plan, held, state.data(), payload.data(),
               [](const Tensor& live, const Tensor& stored) { CopyElements(stored, live); });
  return {};
}

}  // namespace preheat
