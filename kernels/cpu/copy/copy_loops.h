// The inner loops of copies, gathers and scatters. A gather may read kOverreadBytes past a row.
#pragma once

#include <cstddef>
#include <cstdint>

namespace preheat {

// Rows of adjacent bytes. Row i is at from + i * from_step and at to + i * to_step. On the side that is indexed, it is
// a further indices[i * index_step] * index_bytes along, which must be below 2^31.
struct IndexedRows {
  const std::byte* from;
  int64_t from_step;
  std::byte* to;
  int64_t to_step;
  const int64_t* indices;
  int64_t index_step;
  int64_t index_bytes;
  int64_t count;
  int64_t bytes;
};

struct CopyLoops {
  // A shuffle moves `count` pixels between adjacent pixels and planes that are `plane_bytes` apart.
  using Shuffle = void (*)(const std::byte* from, int64_t plane_bytes, std::byte* to, int64_t count);
  static constexpr int64_t kMinCount = 16;
  static constexpr int64_t kMaxPlanes = 4;

  // These are for elements of 1, 2 and 4 bytes, and then for 2, 3 and 4 planes.
  Shuffle interleave[3][3];
  Shuffle split[3][3];
  Shuffle reverse[3];  // It reads one plane backwards, from `from` on.

  void (*gather)(const IndexedRows& rows);
  // There is one for each ScatterOp. All but the first take rows of f32.
  void (*scatter[5])(const IndexedRows& rows);
  // Whether every index is in [0, size).
  bool (*are_within)(const int64_t* indices, int64_t count, int64_t size);

  static const CopyLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
