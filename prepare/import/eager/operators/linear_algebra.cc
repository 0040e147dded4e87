// Factorizations of real matrices, and what is solved with them. They follow LAPACK's conventions, so that the factors
// are PyTorch's. Each is a loop in f64 whose step k updates a whole batch of matrices under a mask, which suits the
// small matrices that models invert.
#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {
namespace {

constexpr Definition kDefinitions[] = {
    {"own::batch(a)", "rank(a) < 2 ? refuse('a matrix needs two axes') : part(size(a), 0, rank(a) - 2)"},
    {"own::row_numbers(a)", "unsqueeze(arange(size(a, -2)), 1)"},
    {"own::column_numbers(a)", "arange(size(a, -1))"},
    {"own::row(a, k)", "unsqueeze(select(a, -2, k), -2)"},
    {"own::column(a, k)", "unsqueeze(select(a, -1, k), -1)"},
    {"own::main_diagonal(a)", "diagonal(a, 0, -2, -1)"},
    {"own::identities(a, rows, columns)", "expand(eye.m(rows, columns, dtype(a)), batch(a) + [rows, columns])"},
    {"own::square_matrix(a)",
     "is_square = size(a, -1) == size(a, -2); why = 'the matrices must be square';"
     "is_constant(is_square) ? (is_square ? wide(a) : refuse(why)) : checked(wide(a), tensor(is_square), why)"},
    // Gives the numbers `i` with p and q exchanged.
    {"own::exchanged(i, p, q)", "where.self(i == p, q, where.self(i == q, p, i))"},
    // Picks rows by an order of the shape [..., rows, 1].
    {"own::reordered(a, order)", "gather(a, -2, expand_as(order, a))"},
    // Gives LAPACK's `info`: the first true position of the last axis, counted from 1, or 0 if there is none.
    {"own::first_true(is_bad)", "to(argmax(constant_pad_nd(to(is_bad, int32), [1, 0]), -1), int32)"},
    {"own::unless_singular(x, info, check=True)",
     "check ? checked(x, info == 0, 'a matrix is singular, or is not positive definite') : x"},

    // Solves a x = b, and reads only one triangle of a.
    {"own::substituted(a, b, upper, is_unit=False)",
     "n = size(a, -1); i = row_numbers(a); x = broadcast_tensors([b, total(a, -1, True)])[0];"
     "loop(step, n, x, ("
     "  k = upper ? n - 1 - step : step; known = is_unit ? row(x, k) : row(x, k) / row(column(a, k), k);"
     "  where.self(i == k, known, where.self(upper ? i < k : i > k, x - column(a, k) * known, x))))"},
    {"linalg_solve_triangular(self, B, upper, left=True, unitriangular=False)",
     "a = square_matrix(self);"
     "narrowed(left ? substituted(a, wide(B), upper, unitriangular) :"
     "  mT(substituted(mT(a), mT(wide(B)), 1 - upper, unitriangular)), self)"},
    {"triangular_solve(self, A, upper=True, transpose=False, unitriangular=False) -> 2",
     "x = linalg_solve_triangular(transpose ? mT(A) : A, self, upper != transpose, True, unitriangular);"
     "[x, expand(A, batch(x) + [-1, -1])]"},

    {"linalg_cholesky_ex(self, upper=False, check_errors=False) -> 2",
     "a = square_matrix(upper ? mT(self) : self); i = row_numbers(a); j = column_numbers(a);"
     "a = tril(loop(k, size(a, -1), a, ("
     "  c = column(a, k) / sqrt(row(column(a, k), k)); where.self(j == k, c, where.self(j > k, a - c * mT(c), a)))));"
     "info = first_true(logical_not(main_diagonal(a) > 0));"
     "[unless_singular(narrowed(upper ? mT(a) : a, self), info, check_errors), info]"},
    {"linalg_cholesky cholesky(self, upper=False)", "linalg_cholesky_ex(self, upper, True)[0]"},
    {"cholesky_solve(self, input2, upper=False)",
     "l = square_matrix(upper ? mT(input2) : input2);"
     "narrowed(substituted(mT(l), substituted(l, wide(self), False), True), self)"},
    {"cholesky_inverse(self, upper=False)",
     "cholesky_solve(identities(self, size(self, -1), size(self, -1)), self, upper)"},

    // Gaussian elimination with partial pivoting. Row k was exchanged with the row pivots[k] - 1.
    {"linalg_lu_factor_ex(A, pivot=True, check_errors=False) -> 3",
     "a = wide(A); i = row_numbers(a); j = column_numbers(a); pivots = zeros_like(main_diagonal(a), int64);"
     "r = loop(k, size(pivots, -1), [a, pivots], ("
     "  p = pivot ? argmax(masked_fill(abs(column(a, k)), i < k, -1), -2, True) :"
     "  full_like(row(column(a, k), k), k, int64);"
     "  a = reordered(a, exchanged(i, k, p)); d = row(column(a, k), k); l = masked_fill(column(a, k) / d, d == 0, 0);"
     "  [where.self(i > k & j >= k, where.self(j == k, l, a - l * row(a, k)), a),"
     "   where.self(column_numbers(pivots) == k, select(p, -1, 0) + 1, pivots)]));"
     "info = first_true(main_diagonal(r[0]) == 0);"
     "[unless_singular(narrowed(r[0], A), info, check_errors), to(r[1], int32), info]"},
    {"_lu_with_info(self, pivot=True, check_errors=True) -> 3", "linalg_lu_factor_ex(self, pivot)"},
    {"linalg_lu_factor(A, pivot=True) -> 2", "part(linalg_lu_factor_ex(A, pivot, True), 0, 2)"},
    // Gives the matrix P of A = P L U.
    {"own::permutation(lu, pivots)",
     "i = row_numbers(lu); p = identities(lu, size(lu, -2), size(lu, -2));"
     "pivots = unsqueeze(to(pivots, int64), -1) - 1;"
     "mT(loop(k, size(pivots, -2), p, reordered(p, exchanged(i, k, row(pivots, k)))))"},
    {"lu_unpack(LU_data, LU_pivots, unpack_data=True, unpack_pivots=True) -> 3",
     "n = size(main_diagonal(LU_data), -1); nothing = new_zeros(LU_data, [0]); l = narrow(LU_data, -1, 0, n);"
     "[unpack_pivots ? permutation(LU_data, LU_pivots) : nothing,"
     " unpack_data ? tril(l, -1) + identities(l, size(l, -2), n) : nothing,"
     " unpack_data ? triu(narrow(LU_data, -2, 0, n)) : nothing]"},
    {"linalg_lu(A, pivot=True) -> 3", "r = linalg_lu_factor_ex(A, pivot); lu_unpack(r[0], r[1], True, pivot)"},
    {"linalg_lu_solve(LU, pivots, B, left=True, adjoint=False)",
     "a = square_matrix(LU); b = left ? wide(B) : mT(wide(B)); p = permutation(a, pivots);"
     "x = left != adjoint ? substituted(a, substituted(a, matmul(mT(p), b), False, True), True) :"
     "  matmul(p, substituted(mT(a), substituted(mT(a), b, False), True, True));"
     "narrowed(left ? x : mT(x), LU)"},
    {"lu_solve(self, LU_data, LU_pivots)", "linalg_lu_solve(LU_data, LU_pivots, self)"},
    {"_linalg_solve_ex(A, B, left=True, check_errors=False) -> 4",
     "r = linalg_lu_factor_ex(square_matrix(A));"
     "is_vector = rank(B) == 1 ? True : same_items(size(B), batch(A) + [size(A, -2)]);"
     "x = linalg_lu_solve(r[0], r[1], is_vector ? unsqueeze(B, -1) : B, left);"
     "x = narrowed(is_vector ? select(x, -1, 0) : x, A);"
     "[unless_singular(x, r[2], check_errors), narrowed(r[0], A), r[1], r[2]]"},
    {"linalg_solve_ex(A, B, left=True, check_errors=False) -> 2",
     "r = _linalg_solve_ex(A, B, left, check_errors); [r[0], r[3]]"},
    {"linalg_solve(A, B, left=True)", "_linalg_solve_ex(A, B, left, True)[0]"},
    {"linalg_inv_ex(A, check_errors=False) -> 2",
     "linalg_solve_ex(A, identities(A, size(A, -1), size(A, -1)), True, check_errors)"},
    {"linalg_inv inverse(A)", "linalg_inv_ex(A, True)[0]"},
    {"linalg_tensorinv(self, ind=2)",
     "y = linalg_inv(flatten(flatten(self, ind), 0, ind - 1));"
     "reshape(y, part(size(self), ind, rank(self)) + part(size(self), 0, ind))"},
    {"linalg_tensorsolve(self, other, dims=None)",
     "a = dims ? movedim(self, dims, part(upto(rank(self)), rank(self) - len(dims), rank(self))) : self;"
     "n = numel(other);"
     "reshape(linalg_solve(reshape(a, [n, n]), flatten(other)), part(size(a), rank(other), rank(a)))"},

    // Gives the factors whose product is the determinant, and then LU and its pivots.
    {"own::determinant_factors(A)",
     "r = linalg_lu_factor_ex(square_matrix(A)); d = main_diagonal(r[0]);"
     "[where.self(r[1] == column_numbers(d) + 1, d, neg(d)), narrowed(r[0], A), r[1]]"},
    {"_linalg_det(A) -> 3", "r = determinant_factors(A); [narrowed(prod.dim_int(r[0], -1), A), r[1], r[2]]"},
    {"linalg_det det(A)", "_linalg_det(A)[0]"},
    {"_linalg_slogdet(A) -> 4",
     "r = determinant_factors(A);"
     "[narrowed(prod.dim_int(sign(r[0]), -1), A), narrowed(total(log(abs(r[0])), -1), A), r[1], r[2]]"},
    {"linalg_slogdet slogdet(A) -> 2", "part(_linalg_slogdet(A), 0, 2)"},
    {"logdet(self)", "r = slogdet(self); masked_fill(r[1], r[0] < 0, nan)"},

    // Gives the vector and the factor of the Householder reflection that folds the tail of the column x into its row k.
    {"own::reflection(x, k, is_tail)",
     "tail = where.self(is_tail, x, 0); length = linalg_vector_norm(tail, 2, [-2], True);"
     "alpha = row(x, k); beta = neg(copysign(hypot(alpha, length), alpha));"
     "[masked_fill(masked_fill(tail / (alpha - beta), length == 0, 0), row_numbers(x) == k, 1),"
     " masked_fill((beta - alpha) / beta, length == 0, 0)]"},
    {"own::reflected(x, h)", "x - h[1] * h[0] * total(h[0] * x, -2, True)"},
    // Householder's QR. Column k keeps the vector of its reflection below the diagonal, without its leading 1.
    {"geqrf(self) -> 2",
     "a = wide(self); i = row_numbers(a); j = column_numbers(a); tau = zeros_like(main_diagonal(a));"
     "r = loop(k, size(tau, -1), [a, tau], ("
     "  h = reflection(column(a, k), k, i > k);"
     "  [where.self(j == k & i > k, h[0], where.self(j < k, a, reflected(a, h))),"
     "   where.self(column_numbers(tau) == k, select(h[1], -1, 0), tau)]));"
     "[narrowed(r[0], self), narrowed(r[1], self)]"},
    {"ormqr(self, input2, input3, left=True, transpose=False)",
     "a = wide(self); tau = unsqueeze(wide(input2), -1); x = left ? wide(input3) : mT(wide(input3));"
     "i = row_numbers(a);"
     "x = loop(step, size(tau, -2), x, ("
     "  k = left == transpose ? step : size(tau, -2) - 1 - step;"
     "  reflected(x, [masked_fill(masked_fill(column(a, k), i < k, 0), i == k, 1), row(tau, k)])));"
     "narrowed(left ? x : mT(x), self)"},
    {"linalg_householder_product orgqr(input, tau)",
     "ormqr(input, tau, identities(input, size(input, -2), size(input, -1)))"},
    {"linalg_qr(A, mode='reduced') -> 2",
     "r = geqrf(wide(A)); n = mode == 'complete' ? size(A, -2) : size(r[1], -1);"
     "q = mode == 'r' ? new_zeros(A, [0]) : ormqr(r[0], r[1], identities(r[0], size(A, -2), n));"
     "[narrowed(q, A), narrowed(triu(narrow(r[0], -2, 0, n)), A)]"},

    {"own::symmetric(a, is_upper=False)",
     "lower = square_matrix(is_upper ? mT(a) : a);"
     "where.self(row_numbers(lower) >= column_numbers(lower), lower, mT(lower))"},
    // The Bunch-Kaufman factorization. A step eliminates one column, or two as a block, whose pivots are then negative
    // and whose second step does nothing.
    {"linalg_ldl_factor_ex(self, hermitian=False, check_errors=False) -> 3",
     "a = symmetric(self); n = size(a, -1); i = row_numbers(a); j = column_numbers(a); alpha = 0.6403882032022076;"
     "pivots = zeros_like(total(a, -1, True), int64);"
     "r = loop(k, n, [a, pivots], ("
     "  d = abs(row(column(a, k), k)); top = max.dim(masked_fill(abs(column(a, k)), i <= k, 0), -2, True);"
     "  rival = abs(total(a * (j == top[1]), -1, True)); rival_top = amax(rival * (i >= k & i != top[1]), [-2], True);"
     "  stays = d >= alpha * top[0] | d * rival_top >= alpha * square(top[0]) & rival_top > 0;"
     "  is_pair = logical_not(stays | gather(rival, -2, top[1]) >= alpha * rival_top);"
     "  p = where.self(stays, k, top[1]); last = k + to(is_pair, int64); order = exchanged(i, last, p);"
     "  b = where.self(j < k, a, mT(reordered(mT(reordered(a, order)), order)));"
     "  c = column(b, k); e = total(b * (j == k + 1), -1, True) * is_pair;"
     "  cc = row(c, k); ce = row(e, k); ee = where.self(is_pair, gather(e, -2, last), 1); det = cc * ee - ce * ce;"
     "  l = masked_fill((ee * c - ce * e) / det, det == 0, 0); m = masked_fill((cc * e - ce * c) / det, det == 0, 0);"
     "  rest = where.self(j == k, l, where.self(j == last, m, b - l * mT(c) - m * mT(e)));"
     "  is_due = row(pivots, k) == 0;"
     "  [where.self(is_due, where.self(i > last & j >= k, rest, b), a),"
     "   where.self(is_due & i >= k & i <= last, where.self(is_pair, -1 - p, p + 1), pivots)]));"
     "pivots = to(select(r[1], -1, 0), int32); info = first_true(main_diagonal(r[0]) == 0 & pivots > 0);"
     "[unless_singular(narrowed(tril(r[0]), self), info, check_errors), pivots, info]"},
    {"linalg_ldl_factor(self, hermitian=False) -> 2", "part(linalg_ldl_factor_ex(self, hermitian, True), 0, 2)"},
    // Multiplies the factors out to g d g^T, and solves with that.
    {"linalg_ldl_solve(LD, pivots, B, hermitian=False)",
     "a = square_matrix(LD); i = row_numbers(a); j = column_numbers(a); p = unsqueeze(to(pivots, int64), -1);"
     "opens = to(p < 0, int64) * (cumsum(p < 0, -2) % 2); last = mT(i + opens);"
     "g = identities(a, size(a, -1), size(a, -1));"
     "g = loop(k, size(a, -1), g, ("
     "  to_row = column(last, k); from_row = where.self(row(p, k) < 0 & to_row == k, k, abs(row(p, k)) - 1);"
     "  g = mT(reordered(mT(g), exchanged(i, to_row, from_row)));"
     "  g + (j == k) * matmul(g, masked_fill(column(a, k), i <= to_row, 0))));"
     "d = symmetric(masked_fill(a, i > last, 0));"
     "r = linalg_lu_factor_ex(matmul(matmul(g, d), mT(g))); narrowed(linalg_lu_solve(r[0], r[1], B), LD)"},

    {"linalg_matrix_power matrix_power(self, n)",
     "n == 0 ? identities(self, size(self, -1), size(self, -1)) : n == 1 ? self :"
     "n < 0 ? (a = linalg_inv(wide(self)); narrowed(matmul(matrix_power(a, -1 - n), a), self)) :"
     "(half = matrix_power(self, n // 2); y = matmul(half, half); n % 2 ? matmul(y, self) : y)"},
    // Scaling and squaring, around a Taylor series.
    {"linalg_matrix_exp matrix_exp(self)",
     "a = square_matrix(self); norm = sum.dim_IntList(abs(a), [-2, -1], True);"
     "halvings = clamp_min(nan_to_num(floor(log2(norm)) + 1, 0, 0, 0), 0); a = a / exp2(halvings);"
     "one = identities(a, size(a, -1), size(a, -1)); y = one; y = loop(k, 18, y, one + matmul(a, y) / (18 - k));"
     "narrowed(loop(k, most(halvings), y, where.self(halvings > k, matmul(y, y), y)), self)"},
};

}  // namespace

Definitions LinearAlgebraDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
