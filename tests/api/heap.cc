#include "tests/api/heap.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace preheat::heap {

std::atomic<int64_t> requests{0};
std::atomic<int64_t> live_blocks{0};
std::atomic<int64_t> first_refused{-1};
std::atomic<int64_t> last_refused{-1};

namespace {

// The counters are relaxed, or ThreadSanitizer would take each allocation for a synchronization.
constexpr auto kRelaxed = std::memory_order_relaxed;

void* TryAllocate(size_t bytes, size_t alignment = alignof(std::max_align_t)) {
  const int64_t request = requests.fetch_add(1, kRelaxed);
  if (request >= first_refused.load(kRelaxed) && request <= last_refused.load(kRelaxed)) return nullptr;
  void* block = nullptr;
  if (posix_memalign(&block, std::max(alignment, sizeof(void*)), std::max<size_t>(bytes, 1)) != 0) return nullptr;
  live_blocks.fetch_add(1, kRelaxed);
  return block;
}

void* OrThrow(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void Free(void* block) {
  if (block != nullptr) live_blocks.fetch_sub(1, kRelaxed);
  std::free(block);
}

}  // namespace
}  // namespace preheat::heap

using preheat::heap::Free, preheat::heap::OrThrow, preheat::heap::TryAllocate;

void* operator new(size_t bytes) { return OrThrow(TryAllocate(bytes)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return OrThrow(TryAllocate(bytes, static_cast<size_t>(alignment)));
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return TryAllocate(bytes); }
void* operator new(size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return TryAllocate(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* block) noexcept { Free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { Free(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { Free(block); }
void operator delete(void* block, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept { Free(block); }
