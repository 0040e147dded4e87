// The singular value decomposition, the eigensystems of symmetric matrices, and the norms and functions of real
// matrices that follow from them. They take the steps that PyTorch takes for small matrices, which decide the vectors'
// signs.
#include "kernels/portable/diagonalize.h"
#include "prepare/import/eager/operators/composite_call.h"

namespace preheat::eager {
namespace {

Datum LowerDiagonalized(CompositeCall& call) {
  Dynamic<DiagonalizeAttributes> attributes;
  attributes.Set(attributes.order, call.GetDim(1));
  attributes.symmetric = call.Int(2);
  attributes.transposed = call.Int(3);
  attributes.roundoff = call.Bool(4) ? 0x1p-53 : 0x1p-24;
  return Datum::Tensor(call.b.Add(kDiagonalize, {call.Tensor(0)}, attributes));
}

constexpr Definition kDefinitions[] = {
    {"own::diagonalized(w, order, is_symmetric, is_transposed, is_exact)", LowerDiagonalized},
    // Dividing by this keeps squares from overflowing or vanishing.
    {"own::magnitude(a)", "clamp_min(amax(constant_pad_nd(abs(a), [0, 1, 0, 1]), [-2, -1], True), 1e-300)"},
    // Gives [u^T, d, v^T] with a = u d v^T, where the diagonal d is an unsorted column. `a` has no more columns than
    // rows. Reflections make it bidiagonal or tridiagonal, from the last column if `is_upper`, and identities beside it
    // collect the vectors.
    {"own::decomposed(a, is_exact, is_symmetric, is_upper, is_transposed)",
     "m = size(a, -2); n = size(a, -1);"
     "w = cat([cat([a, identities(a, m, m)], -1), identities(a, n, m + n)], -2); i = row_numbers(w);"
     "w = loop(step, n, w, ("
     "  k = is_upper ? n - 1 - step : step; p = is_upper ? k - 1 : k + is_symmetric;"
     "  h = reflection(column(w, k), p, is_upper ? i < p : i > p & i < m); w = mT(reflected(w, h));"
     "  mT(reflected(w, is_symmetric ? h : reflection(column(w, k), k + 1, i > k + 1 & i < n)))));"
     "w = reshape_as(diagonalized(flatten(unsqueeze(w, 0), 0, -3), n, is_symmetric, is_transposed, is_exact), w);"
     "[narrow(narrow(w, -2, 0, m), -1, n, m), unsqueeze(narrow(main_diagonal(w), -1, 0, n), -1),"
     " mT(narrow(narrow(w, -2, m, n), -1, 0, n))]"},

    // Gives [U, S, Vh] in f64, with the accuracy of f32 unless `is_exact`. An axis whose size varies must be the longer
    // one. A long matrix is first reduced to the triangle of its QR factorization.
    {"own::singular_system(A, hermitian=False, full=False, is_exact=True)",
     "m = size(A, -2); n = size(A, -1); is_broad = is_constant(n) ? (is_constant(m) ? m < n : False) : True;"
     "a = hermitian ? symmetric(A) : wide(is_broad ? mT(A) : A); scale = magnitude(a); a = a / scale;"
     "m = size(A, is_broad ? -1 : -2); n = size(A, is_broad ? -2 : -1);"
     "a = is_constant(m) ? a : checked(a, tensor(m >= n), 'the dynamic axis of a matrix must be its longer one');"
     "qr = (is_constant(m) ? m > n & m >= 3 * n // 2 : True) ? linalg_qr(a, full ? 'complete' : 'reduced') : None;"
     "r = decomposed(qr ? narrow(qr[1], -2, 0, n) : a, is_exact, False, False, is_broad); s = sort(abs(r[1]), -2, "
     "True);"
     "u = qr ? matmul(r[0], narrow(mT(qr[0]), -2, 0, n)) : narrow(r[0], -2, 0, n);"
     "signs = 1 - 2 * wide(r[1] < 0); u_takes_signs = is_broad != (n == 1);"
     "u = reordered(u_takes_signs ? u * signs : u, s[1]); v = reordered(u_takes_signs ? r[2] : r[2] * signs, s[1]);"
     "u = full ? cat([u, narrow(qr ? mT(qr[0]) : r[0], -2, n, m - n)], -2) : u;"
     "[mT(is_broad ? v : u), select(s[0] * scale, -1, 0), is_broad ? u : v]"},
    {"linalg_svdvals(A, driver=None)", "narrowed(singular_system(A)[1], A)"},
    {"linalg_svd(A, full_matrices=True, driver=None) -> 3",
     "r = singular_system(A, False, full_matrices, dtype(A) == float64);"
     "[narrowed(r[0], A), narrowed(r[1], A), narrowed(r[2], A)]"},
    {"_linalg_svd(A, full_matrices=False, compute_uv=True, driver=None) -> 3",
     "compute_uv ? linalg_svd(A, full_matrices) : [new_zeros(A, [0]), linalg_svdvals(A), new_zeros(A, [0])]"},
    {"svd(self, some=True, compute_uv=True) -> 3",
     "m = size(self, -2); n = size(self, -1); compute_uv ? (r = linalg_svd(self, 1 - some); [r[0], r[1], mT(r[2])]) :"
     "[new_zeros(self, batch(self) + [m, m]), linalg_svdvals(self), new_zeros(self, batch(self) + [n, n])]"},

    {"linalg_eigh(self, UPLO='L') -> 2",
     "is_upper = UPLO == 'U' | UPLO == 'u'; a = symmetric(self, is_upper); scale = magnitude(a);"
     "r = decomposed(a / scale, dtype(self) == float64, True, is_upper, False); s = sort(r[1], -2);"
     "[narrowed(select(s[0] * scale, -1, 0), self), narrowed(mT(reordered(r[2], s[1])), self)]"},
    {"linalg_eigvalsh(self, UPLO='L')", "narrowed(linalg_eigh(wide(self), UPLO)[0], self)"},
    {"_linalg_eigh(A, UPLO='L', compute_v=True) -> 2",
     "compute_v ? linalg_eigh(A, UPLO) : [linalg_eigvalsh(A, UPLO), new_zeros(A, [0])]"},
    // Multiplies x, a diagonal and y.
    {"own::composed(x, d, y, like)", "narrowed(matmul(x * unsqueeze(d, -2), y), like)"},
    {"linalg_matrix_sqrth(self)",
     "r = linalg_eigh(wide(self)); composed(r[1], sqrt(clamp_min(r[0], 0)), mT(r[1]), self)"},
    {"linalg_polar(A) -> 2",
     "r = singular_system(A); [narrowed(matmul(r[0], r[2]), A), composed(mT(r[2]), r[1], r[2], A)]"},

    // Tells which of the singular values s[..., count] of `a` are not taken for zeros.
    {"own::is_significant(s, a, atol, rtol)",
     "eps = dtype(a) == float64 ? 2.220446049250313e-16 : 1.1920928955078125e-7; least = wide(otherwise(atol, 0));"
     "share = rtol != None ? wide(rtol) : (least <= 0) * eps * wide(size(a, -2) + size(a, -1) - size(s, -1));"
     "s > maximum(unsqueeze(least, -1), unsqueeze(share, -1) * amax(constant_pad_nd(s, [0, 1]), [-1], True))"},
    {"linalg_matrix_rank.atol_rtol_float linalg_matrix_rank.atol_rtol_tensor(self, atol=None, rtol=None, "
     "hermitian=False)",
     "total(is_significant(singular_system(self, hermitian)[1], self, atol, rtol), -1)"},
    {"linalg_matrix_rank linalg_matrix_rank.tol_tensor(self, tol, hermitian=False)",
     "linalg_matrix_rank.atol_rtol_float(self, tol, 0, hermitian)"},
    {"linalg_pinv.atol_rtol_float linalg_pinv.atol_rtol_tensor(self, atol=None, rtol=None, hermitian=False)",
     "r = singular_system(self, hermitian);"
     "composed(mT(r[2]), where.self(is_significant(r[1], self, atol, rtol), 1 / r[1], 0), mT(r[0]), self)"},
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
     "  s = singular_system(self)[1];"
     "  narrowed(pow(select(s, -1, 0) / select(s, -1, -1), p == -2 ? -1 : 1), self)) : ("
     "  r = linalg_inv_ex(wide(self)); y = linalg_matrix_norm(wide(self), p) * linalg_matrix_norm(r[0], p);"
     "  narrowed(masked_fill(y, r[1] != 0 | isnan(y), inf), self))"},
};

}  // namespace

Definitions SpectralDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
