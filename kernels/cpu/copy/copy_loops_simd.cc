#include "kernels/cpu/copy/copy_loops.h"
#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/unroll.h"
#include "kernels/portable/scatter.h"

namespace preheat {
namespace {

// The shuffles are plain loops of a fixed length, for which compilers find the permutes, or Arm's ld3 and st3.
constexpr int64_t kBlock = CopyLoops::kMinCount;

// The last block may overlap the one before it.
template <typename Body>
[[gnu::always_inline]] inline void InBlocks(int64_t count, const Body& body) {
  for (int64_t next = 0; next < count; next += kBlock) body(Least(next, count - kBlock));
}

template <typename T, int kPlanes>
[[gnu::always_inline]] inline void InterleaveBlock(const T* __restrict from, int64_t plane, T* __restrict to) {
  for (int64_t i = 0; i < kBlock; ++i) {
    to[i * kPlanes] = from[i];
    to[i * kPlanes + 1] = from[i + plane];
    if (kPlanes > 2) to[i * kPlanes + 2] = from[i + 2 * plane];
    if (kPlanes > 3) to[i * kPlanes + 3] = from[i + 3 * plane];
  }
}

template <typename T, int kPlanes>
void Interleave(const std::byte* from, int64_t plane_bytes, std::byte* to, int64_t count) {
  InBlocks(count, [&](int64_t i) {
    InterleaveBlock<T, kPlanes>(reinterpret_cast<const T*>(from) + i, plane_bytes / int64_t{sizeof(T)},
                                reinterpret_cast<T*>(to) + i * kPlanes);
  });
}

template <typename T, int kPlanes>
[[gnu::always_inline]] inline void SplitBlock(const T* __restrict from, T* __restrict first, T* __restrict second,
                                              T* __restrict third, T* __restrict fourth) {
  for (int64_t i = 0; i < kBlock; ++i) {
    first[i] = from[i * kPlanes];
    second[i] = from[i * kPlanes + 1];
    if (kPlanes > 2) third[i] = from[i * kPlanes + 2];
    if (kPlanes > 3) fourth[i] = from[i * kPlanes + 3];
  }
}

template <typename T, int kPlanes>
void Split(const std::byte* from, int64_t plane_bytes, std::byte* to, int64_t count) {
  InBlocks(count, [&](int64_t i) {
    const auto plane = [&](int n) { return n < kPlanes ? reinterpret_cast<T*>(to + n * plane_bytes) + i : nullptr; };
    SplitBlock<T, kPlanes>(reinterpret_cast<const T*>(from) + i * kPlanes, plane(0), plane(1), plane(2), plane(3));
  });
}

template <typename T>
[[gnu::always_inline]] inline void ReverseBlock(const T* __restrict from, T* __restrict to) {
  for (int64_t i = 0; i < kBlock; ++i) to[i] = from[-i];
}

template <typename T>
void Reverse(const std::byte* from, int64_t /*plane_bytes*/, std::byte* to, int64_t count) {
  InBlocks(count, [&](int64_t i) { ReverseBlock(reinterpret_cast<const T*>(from) - i, reinterpret_cast<T*>(to) + i); });
}

// Calls move(from, to) for each row. The product is of 32-bit numbers, which Arm multiplies three times as fast.
template <bool kScatters, bool kUnrolls = false, typename Move>
[[gnu::always_inline]] inline void ForEachRow(const IndexedRows& all, const Move& move) {
  IndexedRows rows = all;
  const auto index_bytes = static_cast<int32_t>(rows.index_bytes);
  const auto next = [&] {
    const int64_t shift = int64_t{static_cast<int32_t>(*rows.indices)} * index_bytes;
    move(rows.from + (kScatters ? 0 : shift), rows.to + (kScatters ? shift : 0));
    rows.from += rows.from_step;
    rows.to += rows.to_step;
    rows.indices += rows.index_step;
  };
  for (; kUnrolls && rows.count >= 4; rows.count -= 4) {
    PREHEAT_UNROLL
    for (int i = 0; i < 4; ++i) next();
  }
  for (; rows.count > 0; --rows.count) next();
}

constexpr int64_t kVectorBytes = sizeof(Native::Vector);

template <int64_t kBytes>
[[gnu::always_inline]] inline void MoveChunk(const std::byte* from, std::byte* to) {
  if constexpr (kBytes == kVectorBytes) {
    StoreVector(to, LoadVector<Native::Ints>(from));
  } else {
    __builtin_memmove(to, from, kBytes);
  }
}

template <bool kScatters, int64_t kBytes>
[[gnu::flatten, gnu::noinline]] void MoveElements(const IndexedRows& rows) {
  ForEachRow<kScatters, true>(rows, [](const std::byte* from, std::byte* to) { MoveChunk<kBytes>(from, to); });
}

// The last chunk of a row may overlap the one before it.
template <bool kScatters, int64_t kBytes>
[[gnu::flatten, gnu::noinline]] void MoveInChunks(const IndexedRows& rows) {
  const int64_t last = rows.bytes - kBytes;
  ForEachRow<kScatters>(rows, [last](const std::byte* from, std::byte* to) {
    MoveChunk<kBytes>(from, to);
    for (int64_t i = kBytes; kBytes >= 16 && i < last; i += kBytes) MoveChunk<kBytes>(from + i, to + i);
    MoveChunk<kBytes>(from + last, to + last);
  });
}

// Moves each row as one wider element, whose excess the next row overwrites. That leaves the last row.
template <int64_t kBytes>
void GatherWidened(const IndexedRows& all) {
  IndexedRows rows = all;
  --rows.count;
  MoveElements<false, kBytes>(rows);
  rows.from += rows.count * rows.from_step;
  rows.to += rows.count * rows.to_step;
  rows.indices += rows.count * rows.index_step;
  rows.count = 1;
  MoveInChunks<false, kBytes / 2>(rows);
}

template <bool kScatters>
void MoveRows(const IndexedRows& rows) {
  const int64_t bytes = rows.bytes;
  if (bytes > 16 * kVectorBytes) {
    return ForEachRow<kScatters>(rows, [bytes](const std::byte* from, std::byte* to) {
      __builtin_memmove(to, from, static_cast<size_t>(bytes));
    });
  }
  if (!kScatters && rows.to_step == bytes && rows.count > 1) {  // These are the pixels of RGB images.
    if (bytes == 3) return GatherWidened<4>(rows);
    if (bytes == 12) return GatherWidened<16>(rows);
  }
  if (bytes >= kVectorBytes) return MoveInChunks<kScatters, kVectorBytes>(rows);
  if (bytes >= 16) return MoveInChunks<kScatters, 16>(rows);
  if (bytes >= 8) return bytes == 8 ? MoveElements<kScatters, 8>(rows) : MoveInChunks<kScatters, 8>(rows);
  if (bytes >= 4) return bytes == 4 ? MoveElements<kScatters, 4>(rows) : MoveInChunks<kScatters, 4>(rows);
  if (bytes >= 2) return MoveInChunks<kScatters, 2>(rows);
  if (bytes == 1) MoveElements<kScatters, 1>(rows);
}

// Combines floats or vectors of them. The minimum and the maximum are NaN if either operand is.
template <ScatterOp kOp, typename T>
T Combine(T old, T value) {
  if constexpr (kOp == ScatterOp::kAdd) return old + value;
  if constexpr (kOp == ScatterOp::kMultiply) return old * value;
  const T winner = (kOp == ScatterOp::kMinimum ? value < old : old < value) ? value : old;
  return value != value ? value : winner;  // NOLINT(misc-redundant-expression)
}

template <ScatterOp kOp>
[[gnu::flatten]] void ScatterCombining(const IndexedRows& rows) {
  const int64_t length = rows.bytes / int64_t{sizeof(float)};
  if (length == 1) {
    return ForEachRow<true, kOp == ScatterOp::kAdd>(rows, [](const std::byte* from, std::byte* to) {
      auto* result = reinterpret_cast<float*>(to);
      *result = Combine<kOp>(*result, *reinterpret_cast<const float*>(from));
    });
  }
  ForEachRow<true>(rows, [length](const std::byte* from, std::byte* to) {
    const auto* values = reinterpret_cast<const float*>(from);
    auto* results = reinterpret_cast<float*>(to);
    int64_t i = 0;
    for (; i + Native::kLanes <= length; i += Native::kLanes) {
      Native::Store(results + i, Combine<kOp>(Native::Load(results + i), Native::Load(values + i)));
    }
    for (; i < length; ++i) results[i] = Combine<kOp>(results[i], values[i]);
  });
}

// An index is out of range if it, or its distance to the last position, has the sign bit set.
bool AreWithin(const int64_t* indices, int64_t count, int64_t size) {
  using Wide [[gnu::vector_size(sizeof(Native::Vector))]] = uint64_t;
  constexpr int64_t kLanes = Native::kLanes / 2;
  const auto last = static_cast<uint64_t>(size - 1);
  Wide lanes = {};
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const auto a = LoadVector<Wide>(indices + i);
    const auto b = LoadVector<Wide>(indices + i + kLanes);
    lanes |= (a | (last - a)) | (b | (last - b));
  }
  uint64_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= lanes[lane];
  for (; i < count; ++i) bits |= static_cast<uint64_t>(indices[i]) | (last - static_cast<uint64_t>(indices[i]));
  return bits >> 63 == 0;
}

}  // namespace

const CopyLoops CopyLoops::PREHEAT_NATIVE = {
    {{Interleave<uint8_t, 2>, Interleave<uint8_t, 3>, Interleave<uint8_t, 4>},
     {Interleave<uint16_t, 2>, Interleave<uint16_t, 3>, Interleave<uint16_t, 4>},
     {Interleave<uint32_t, 2>, Interleave<uint32_t, 3>, Interleave<uint32_t, 4>}},
    {{Split<uint8_t, 2>, Split<uint8_t, 3>, Split<uint8_t, 4>},
     {Split<uint16_t, 2>, Split<uint16_t, 3>, Split<uint16_t, 4>},
     {Split<uint32_t, 2>, Split<uint32_t, 3>, Split<uint32_t, 4>}},
    {Reverse<uint8_t>, Reverse<uint16_t>, Reverse<uint32_t>},
    MoveRows<false>,
    {MoveRows<true>, ScatterCombining<ScatterOp::kAdd>, ScatterCombining<ScatterOp::kMultiply>,
     ScatterCombining<ScatterOp::kMinimum>, ScatterCombining<ScatterOp::kMaximum>},
    AreWithin,
};

}  // namespace preheat
