// Singular values, the eigenvalues of symmetric matrices, and the norms and functions of real matrices that follow from
// them. The vectors are not given out: they are unique only up to their signs, and so would differ from PyTorch's.
#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {
namespace {

constexpr Definition kDefinitions[] = {
    // The one-sided Jacobi method gives [a v, v], where v is orthogonal and so are the columns of a v. Each step
    // rotates
    // the columns of the left half against those of the right half, and then moves them on as in a round-robin
    // tournament.
    {"own::orthogonalized(a)",
     "m = size(a, -2); n = size(a, -1); h = (n + 1) // 2;"
     "n < 2 ? [a, identities(a, n, n)] : ("
     "  w = constant_pad_nd(cat([a, identities(a, n, n)], -2), [0, 2 * h - n]);"
     "  next = h < 2 ? arange(2) :"
     "  cat([tensor([0, h]), arange.start(1, h - 1), arange.start(h + 1, 2 * h), tensor([h - 1])]);"
     "  w = loop(k, (2 * h - 1) * (n < 8 ? 10 : 20), w, ("
     "    p = narrow(w, -1, 0, h); q = narrow(w, -1, h, h); x = narrow(p, -2, 0, m); y = narrow(q, -2, 0, m);"
     "    angle = atan(nan_to_num(2 * total(x * y, -2, True) / total(x * x - y * y, -2, True))) / 2;"
     "    index_select(cat([cos(angle) * p + sin(angle) * q, cos(angle) * q - sin(angle) * p], -1), -1, next)));"
     "  w = narrow(w, -1, 0, n); [narrow(w, -2, 0, m), narrow(w, -2, m, n)])"},
    {"own::is_broad(a)", "size(a, -2) < size(a, -1)"},
    {"own::column_lengths(a)", "linalg_vector_norm(a, 2, [-2], True)"},
    {"linalg_svdvals(A, driver=None)",
     "lengths = column_lengths(orthogonalized(wide(is_broad(A) ? mT(A) : A))[0]);"
     "narrowed(sort(select(lengths, -2, 0), -1, True)[0], A)"},
    {"_linalg_svd(A, full_matrices=False, compute_uv=True, driver=None) -> 3",
     "vectors = compute_uv ? None : new_zeros(A, [0]); [vectors, linalg_svdvals(A), vectors]"},
    {"linalg_svd(A, full_matrices=True, driver=None) -> 3", "_linalg_svd(A)"},
    {"svd(self, some=True, compute_uv=True) -> 3",
     "m = size(self, -2); n = size(self, -1);"
     "[compute_uv ? None : new_zeros(self, batch(self) + [m, m]), linalg_svdvals(self),"
     " compute_uv ? None : new_zeros(self, batch(self) + [n, n])]"},

    // Gives the eigenvalues as a row, and the eigenvectors. A shift makes the eigenvalues positive, and so singular
    // values.
    {"own::eigensystem(a)",
     "shift = linalg_vector_norm(a, 2, [-2, -1], True);"
     "r = orthogonalized(a + shift * identities(a, size(a, -1), size(a, -1))); [column_lengths(r[0]) - shift, r[1]]"},
    {"linalg_eigvalsh(self, UPLO='L')",
     "narrowed(sort(select(eigensystem(symmetric(self, UPLO == 'U' | UPLO == 'u'))[0], -2, 0))[0], self)"},
    {"_linalg_eigh(A, UPLO='L', compute_v=True) -> 2",
     "[linalg_eigvalsh(A, UPLO), compute_v ? None : new_zeros(A, [0])]"},
    {"linalg_eigh(self, UPLO='L') -> 2", "_linalg_eigh(self, UPLO)"},
    {"linalg_matrix_sqrth(self)",
     "r = eigensystem(symmetric(self)); narrowed(matmul(r[1] * sqrt(clamp_min(r[0], 0)), mT(r[1])), self)"},
    {"linalg_polar(A) -> 2",
     "r = orthogonalized(wide(A)); s = column_lengths(r[0]);"
     "u = checked(matmul(r[0] / s, mT(r[1])), s != 0, 'the columns of a matrix are not independent');"
     "[narrowed(u, A), narrowed(matmul(r[1] * s, mT(r[1])), A)]"},

    // Tells which of the singular values s[..., count] of `a` are not taken for zeros.
    {"own::is_significant(s, a, atol, rtol)",
     "eps = dtype(a) == float64 ? 2.220446049250313e-16 : 1.1920928955078125e-7; least = wide(otherwise(atol, 0));"
     "share = rtol != None ? wide(rtol) : (least <= 0) * wide(eps * size(a, is_broad(a) ? -1 : -2));"
     "s > maximum(unsqueeze(least, -1), unsqueeze(share, -1) * amax(constant_pad_nd(s, [0, 1]), [-1], True))"},
    {"linalg_matrix_rank.atol_rtol_float linalg_matrix_rank.atol_rtol_tensor(self, atol=None, rtol=None, "
     "hermitian=False)",
     "total(is_significant(linalg_svdvals(hermitian ? symmetric(self) : wide(self)), self, atol, rtol), -1)"},
    {"linalg_matrix_rank linalg_matrix_rank.tol_tensor(self, tol, hermitian=False)",
     "linalg_matrix_rank.atol_rtol_float(self, tol, 0, hermitian)"},
    {"linalg_pinv.atol_rtol_float linalg_pinv.atol_rtol_tensor(self, atol=None, rtol=None, hermitian=False)",
     "a = hermitian ? symmetric(self) : wide(self); r = orthogonalized(is_broad(a) ? mT(a) : a);"
     "s = column_lengths(r[0]);"
     "is_kept = unsqueeze(is_significant(select(s, -2, 0), self, atol, rtol), -2);"
     "y = matmul(r[1] * where.self(is_kept, 1 / (s * s), 0), mT(r[0])); narrowed(is_broad(a) ? mT(y) : y, self)"},
    {"linalg_pinv linalg_pinv.rcond_tensor pinverse(self, rcond=1e-15, hermitian=False)",
     "linalg_pinv.atol_rtol_float(self, 0, rcond, hermitian)"},

    {"linalg_matrix_norm linalg_matrix_norm.str_ord(self, ord='fro', dim=[-2,-1], keepdim=False, dtype=None)",
     "ord == 'fro' ? linalg_vector_norm(self, 2, dim, keepdim, dtype) : ("
     "  a = movedim(wide(self), dim, [-2, -1]);"
     "  v = ord == 'nuc' | ord == 2 | ord == -2 ? linalg_svdvals(a) : ord == 1 | ord == -1 ? total(abs(a), -2) :"
     "    ord == inf | ord == 0 - inf ? total(abs(a), -1) : refuse('there is no such norm of a matrix');"
     "  y = ord == 'nuc' ? total(v, -1) : ord > 0 ? amax(constant_pad_nd(v, [0, 1]), [-1]) : amin(v, [-1]);"
     "  to(keepdim ? movedim(unsqueeze(unsqueeze(y, -1), -1), [-2, -1], dim) : y, otherwise(dtype, dtype(self))))"},
    {"nuclear_norm(self, keepdim=False)", "linalg_matrix_norm(self, 'nuc', [-2, -1], keepdim)"},
    {"nuclear_norm.dim(self, dim, keepdim=False)", "linalg_matrix_norm(self, 'nuc', dim, keepdim)"},
    {"linalg_cond linalg_cond.p_str(self, p=None)",
     "numel(self) == 0 ? new_zeros(self, batch(self)) : p == None | p == 2 | p == -2 ? ("
     "  s = linalg_svdvals(wide(self));"
     "  narrowed(pow(select(s, -1, 0) / select(s, -1, -1), p == -2 ? -1 : 1), self)) : ("
     "  r = linalg_inv_ex(wide(self)); y = linalg_matrix_norm(wide(self), p) * linalg_matrix_norm(r[0], p);"
     "  narrowed(masked_fill(y, r[1] != 0 | isnan(y), inf), self))"},
};

}  // namespace

Definitions SpectralDefinitions() { return kDefinitions; }

}  // namespace preheat::eager
