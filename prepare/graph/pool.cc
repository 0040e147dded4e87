#include "prepare/graph/pool.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "runtime/arithmetic.h"

namespace preheat {
namespace {

constexpr size_t kMinBlockBytes = 2 << 10;
constexpr size_t kMaxBlockBytes = 64 << 10;

}  // namespace

void* Pool::Allocate(size_t bytes) {
  bytes = static_cast<size_t>(RoundUp(static_cast<int64_t>(bytes), sizeof(int64_t)));
  if (blocks_.empty() || used_ + bytes > block_bytes_) {
    const size_t next_bytes = std::clamp(2 * block_bytes_, kMinBlockBytes, kMaxBlockBytes);
    blocks_.push_back(std::make_unique<std::byte[]>(next_bytes));
    block_bytes_ = next_bytes;
    used_ = 0;
  }
  return blocks_.back().get() + std::exchange(used_, used_ + bytes);
}

}  // namespace preheat
