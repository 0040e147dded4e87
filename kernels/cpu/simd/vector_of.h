#pragma once

#include <cstddef>

namespace preheat {

// GCC may lose the vector size of an alias that a template declares for its own use, so this one is declared apart.
template <typename Lane, size_t kBytes>
struct VectorOfBytes {
  using Type [[gnu::vector_size(kBytes)]] = Lane;
};

// A vector of a SIMD wrapper's size, with lanes of another type. Unsigned lanes may wrap around.
template <typename Lane, typename Isa>
using VectorOf = typename VectorOfBytes<Lane, sizeof(typename Isa::Ints)>::Type;

}  // namespace preheat
