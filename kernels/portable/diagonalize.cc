// The implicit QR iteration, with Demmel and Kahan's zero shift for small singular values. The signs of the vectors
// depend on every sweep. So the directions, shifts and tests of convergence are those of the LAPACK in
// PyTorch's x86 builds, which is Intel's MKL.
#include "kernels/portable/diagonalize.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/elements.h"

namespace preheat {
namespace {

constexpr double kNegligible = 1e-20;
constexpr int64_t kMaxSweepsPerValue = 60;

struct Rotation {
  double cosine;
  double sine;
};

// Turns (x, y) onto the first axis, on the side that has the sign of `side`.
Rotation Towards(double x, double y, double side) {
  if (y == 0) return {1, 0};
  const double length = std::copysign(std::hypot(x, y), side);
  return {x / length, y / length};
}

Rotation Givens(double x, double y) { return Towards(x, y, x == 0 ? 1 : x); }

struct Matrix {
  double& operator()(int64_t i, int64_t j) const { return data[i * row_stride + j * column_stride]; }
  Matrix Transposed() const { return {data, size, column_stride, row_stride}; }

  [[gnu::noinline]] void RotateColumns(int64_t i, int64_t j, Rotation by) const {
    for (int64_t row = 0; row < size; ++row) {
      const double x = (*this)(row, i);
      const double y = (*this)(row, j);
      (*this)(row, i) = by.cosine * x + by.sine * y;
      (*this)(row, j) = by.cosine * y - by.sine * x;
    }
  }

  double* data;
  int64_t size;
  int64_t row_stride;
  int64_t column_stride;
};

// Diagonalizes the block of 2 by 2 that starts at i. The value of the larger magnitude comes first.
void SolvePair(const Matrix& a, int64_t i, bool is_symmetric) {
  const int64_t j = i + 1;
  const double first = a(i, i);
  const double off = a(i, j);
  const double last = a(j, j);
  // The rows of a triangle become orthogonal when its product with its transpose becomes diagonal.
  const double gap = is_symmetric ? first - last : first * first + off * off - last * last;
  const double twice = 2 * off * (is_symmetric ? 1 : last);
  // This is the vector of the eigenvalue that is nearer to the last diagonal element.
  Rotation by = Towards(-twice, gap + std::copysign(std::hypot(gap, twice), gap), gap != 0 ? gap : -twice);
  if (twice == 0) by = {0, 1};
  if ((gap < 0) == (is_symmetric && first + last < 0)) by = {-by.sine, by.cosine};
  if (!is_symmetric) by = Towards(by.cosine, by.sine, std::abs(first) < std::abs(last) ? by.sine : by.cosine);
  a.Transposed().RotateColumns(i, j, by);
  a.RotateColumns(i, j, is_symmetric ? by : Givens(a(i, i), a(i, j)));
  a(i, j) = a(j, i) = 0;
}

// Chases a bulge from `first` to `last`, which are the ends of a block. `step` is 1, or -1 for a transposed matrix.
// If it finds an element that has converged, it only clears that.
void Sweep(const Matrix& a, int64_t first, int64_t last, int64_t step, const DiagonalizeAttributes& wanted) {
  const bool is_symmetric = wanted.symmetric != 0;
  const double tolerance = wanted.roundoff * (wanted.roundoff < 1e-10 ? 98.7 : 10);  // For f64, and for f32.
  // This recurrence estimates the smallest singular value.
  double estimate = std::abs(a(first, first));
  double smallest = estimate;
  double largest = estimate;
  for (int64_t i = first; i != last && !is_symmetric; i += step) {
    const double off = std::abs(a(i, i + step));
    const double next = std::abs(a(i + step, i + step));
    if (off <= tolerance * (i + step == last ? std::max(estimate, next) : estimate)) return void(a(i, i + step) = 0);
    estimate = next * (estimate / (estimate + off));
    smallest = std::min(smallest, estimate);
    largest = std::max({largest, off, next});
  }

  // The shift comes from the last block of 2 by 2.
  const double before = a(last - step, last - step);
  const double off = a(last - step, last);
  const double end = a(last, last);
  double x = a(first, first);
  bool has_shift = is_symmetric;
  if (is_symmetric) {
    const double ratio = (before - end) / (2 * off);
    x -= end - off / (ratio + std::copysign(std::hypot(ratio, 1.0), ratio));
  } else if (static_cast<double>(wanted.order) * tolerance * smallest > wanted.roundoff * largest) {
    const double shift = 2 * before * end / (std::hypot(before + end, off) + std::hypot(before - end, off));
    has_shift = shift * shift >= wanted.roundoff * x * x;
    if (has_shift) x -= shift * shift / x;
  }

  double y = a(first, first + step);
  for (int64_t i = first; i != last; i += step) {
    const int64_t j = i + step;
    const int64_t above = i - step;
    if (i != first) {
      x = a(has_shift ? above : i, i);
      y = a(has_shift ? above : i, j);
    }
    const Rotation by = is_symmetric ? Towards(x, y, std::abs(x) > std::abs(y) ? x : 1) : Givens(x, y);
    a.RotateColumns(i, j, by);
    if (!has_shift) a(i, j) = 0;
    a.Transposed().RotateColumns(i, j, is_symmetric ? by : Givens(a(i, i), a(j, i)));
    a(j, i) = is_symmetric ? a(i, j) : 0;
    if (i == first) continue;
    a(above, j) = a(j, above) = 0;
    if (is_symmetric) a(i, above) = a(above, i);
  }
}

// Returns false if an element is not finite, or if the iteration does not converge.
bool Diagonalize(Matrix a, const DiagonalizeAttributes& wanted) {
  const bool is_symmetric = wanted.symmetric != 0;
  for (int64_t i = 0; i < wanted.order; ++i) {
    for (int64_t j = 0; j < wanted.order; ++j) {
      if (!std::isfinite(a(i, j))) return false;
      if (j != i && j != i + 1) a(i, j) = is_symmetric && i == j + 1 ? a(j, i) : 0;
    }
  }
  for (int64_t i = 0; i + 1 < wanted.order && wanted.transposed != 0; ++i) {
    a.RotateColumns(i, i + 1, Givens(a(i, i), a(i, i + 1)));
    a(i, i + 1) = 0;
  }
  if (wanted.transposed != 0) a = a.Transposed();

  bool goes_down = true;
  int64_t directed_from = wanted.order;  // The block for which that direction holds starts here.
  int64_t sweeps = 0;
  for (int64_t last = wanted.order - 1; last > 0;) {
    int64_t first = last;
    for (; first > 0; --first) {
      const double neighbors = is_symmetric ? std::sqrt(std::abs(a(first - 1, first - 1) * a(first, first))) : 0;
      if (std::abs(a(first - 1, first)) > wanted.roundoff * neighbors + kNegligible) continue;
      a(first - 1, first) = a(first, first - 1) = 0;
      break;
    }
    if (last - first < 2) {
      if (first < last) SolvePair(a, first, is_symmetric);
      last = first - 1;
      continue;
    }
    if (++sweeps > kMaxSweepsPerValue * wanted.order) return false;
    const bool is_new = last < directed_from;
    if (is_new) goes_down = std::abs(a(first, first)) >= std::abs(a(last, last));
    if (is_new || !is_symmetric) directed_from = first;
    Sweep(goes_down ? a : a.Transposed(), goes_down ? first : last, goes_down ? last : first, goes_down ? 1 : -1,
          wanted);
  }
  return true;
}

Status InferDiagonalize(const Call& call, Results& results) {
  const Tensor& matrices = call.input(0);
  const int64_t order = call.attributes<DiagonalizeAttributes>().order;
  if (matrices.dtype != DType::kF64 || matrices.rank != 3 || !call.Agree(matrices.sizes[1], matrices.sizes[2]) ||
      order < 0 || (order > matrices.sizes[1] && !call.sizes_are_bounds)) {
    return Invalid("the matrices must be square, f64, and as large as their block");
  }
  results.Add(DType::kF64, matrices.shape());
  return Ok();
}

Status RunDiagonalize(const Call& call) {
  const Tensor& out = call.output();
  CopyElements(call.input(0), out);
  for (int64_t i = 0; i < out.sizes[0]; ++i) {
    const Matrix a{out.as<double>() + i * out.strides[0], out.sizes[1], out.strides[1], out.strides[2]};
    if (!Diagonalize(a, call.attributes<DiagonalizeAttributes>())) {
      return Invalid("a matrix has no decomposition: are its elements finite?");
    }
  }
  return Ok();
}

}  // namespace

constexpr Kernel kDiagonalize = Kernel("diagonalize")
                                    .Attributes<DiagonalizeAttributes>("order symmetric:b transposed:b roundoff:f")
                                    .Inputs(1)
                                    .Infer(InferDiagonalize)
                                    .Run(RunDiagonalize)
                                    .MayOverwriteInput(0)
                                    .CanFail();

}  // namespace preheat
