// A bump allocator for a Graph's many small parts. They lie in the order in which they were made, so a pass over a
// graph that is larger than the caches reads memory in sequence. Nothing is freed before the pool itself.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace preheat {

class Pool {
 public:
  // Larger requests go to the heap, so that a growing list wastes little. Under a sanitizer all do, so that it sees
  // them.
#if defined(PREHEAT_SANITIZE)
  static constexpr size_t kMaxPieceBytes = 0;
#else
  static constexpr size_t kMaxPieceBytes = 512;
#endif

  // The memory is aligned for 64-bit numbers.
  void* Allocate(size_t bytes);

 private:
  std::vector<std::unique_ptr<std::byte[]>> blocks_;
  size_t block_bytes_ = 0;
  size_t used_ = 0;
};

// A standard allocator over a Pool. Without a pool it uses the heap, and so does the copy of a container.
template <typename T>
struct PoolAllocator {
  // NOLINTBEGIN(readability-identifier-naming, google-explicit-constructor, bugprone-sizeof-expression)
  using value_type = T;

  PoolAllocator(Pool* source = nullptr) : pool(source) {}
  template <typename Other>
  PoolAllocator(const PoolAllocator<Other>& other) : pool(other.pool) {}
  PoolAllocator select_on_container_copy_construction() const { return {}; }

  T* allocate(size_t count) {
    return IsPooled(count) ? static_cast<T*>(pool->Allocate(count * sizeof(T))) : std::allocator<T>().allocate(count);
  }
  void deallocate(T* items, size_t count) {
    if (!IsPooled(count)) std::allocator<T>().deallocate(items, count);
  }
  bool IsPooled(size_t count) const { return pool != nullptr && count <= Pool::kMaxPieceBytes / sizeof(T); }
  // NOLINTEND(readability-identifier-naming, google-explicit-constructor, bugprone-sizeof-expression)

  bool operator==(const PoolAllocator& other) const { return pool == other.pool; }
  bool operator!=(const PoolAllocator& other) const { return pool != other.pool; }

  Pool* pool;
};

template <typename T>
using PooledVector = std::vector<T, PoolAllocator<T>>;

}  // namespace preheat
