#pragma once

#include "runtime/kernel.h"

namespace preheat {

// diagonalize(matrices f64[B, N, N]) rotates pairs of each matrix's first `order` rows and columns, until the block
// that they share is diagonal. That block is read as upper bidiagonal, and then gets its singular values, with any sign
// and in any order. If `symmetric`, it is read as tridiagonal, and gets its eigenvalues. Identities to the right of the
// block and below it therefore collect the vectors. The block's largest element should be about 1, and must be finite.
struct DiagonalizeAttributes {
  int64_t order;
  int64_t symmetric;
  int64_t transposed;  // Gives the signs that suit the transpose of a bidiagonal block.
  double roundoff;     // The unit roundoff of the dtype whose accuracy is wanted.
};
extern const Kernel kDiagonalize;

}  // namespace preheat
