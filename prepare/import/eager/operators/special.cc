// The functions of torch.special. Models seldom call them, so they have no kernels: each is a series, a recurrence or a
// quadrature in f64.
#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {
namespace {

#define PREHEAT_POLYNOMIAL(name) "special_" name " special_" name ".x_scalar special_" name ".n_scalar(x, n)"

constexpr Definition kDefinitions[] = {
    {"special_xlog1py special_xlog1py.self_scalar special_xlog1py.other_scalar(self, other)",
     "x = wide(self); y = wide(other); narrowed(masked_fill(x * log1p(y), x == 0 & y == y, 0), self, other)"},
    {"special_xlogy special_xlogy.self_scalar special_xlogy.other_scalar xlogy.Scalar_Self(self, other)",
     "narrowed(xlogy(wide(self), wide(other)), self, other)"},
    {"special_entr(self)", "x = wide(self); narrowed(masked_fill(neg(xlogy(x, x)), x < 0, 0 - inf), self)"},
    {"logaddexp2(self, other)",
     "ln2 = 0.6931471805599453; narrowed(logaddexp(wide(self) * ln2, wide(other) * ln2) / ln2, self, other)"},

    // Laplace's continued fraction takes over where 1 - erf(x) has lost too many digits.
    {"special_erfcx(self)",
     "x = wide(self); t = x; t = loop(k, 24, t, x + (24 - k) / 2 / t);"
     "narrowed(where.self(x < 2.5, exp(x * x) * (1 - erf(x)), 0.5641895835477563 / t), self)"},
    // For all but f64, a fit with a relative error of 1.2e-7 takes the place of the loop in erfcx.
    {"erfc special_erfc(self)",
     "x = opmath(narrowed(self, self)); t = 1 / (1 + abs(x) / 2);"
     "fit = -1.26551223 + t * (1.00002368 + t * (0.37409196 + t * (0.09678418 + t * (-0.18628806 + t * (0.27886807 +"
     "  t * (-1.13520398 + t * (1.48851587 + t * (-0.82215223 + t * 0.17087277))))))));"
     "y = dtype(x) == float64 ? special_erfcx(abs(x)) * exp(neg(x * x)) : t * exp(fit - x * x);"
     "narrowed(where.self(x < 0, 2 - y, y), self)"},
    {"special_log_ndtr(self)",
     "t = wide(self) * 0.7071067811865476; tail = special_erfcx(abs(t)) / 2;"
     "narrowed(where.self(t < 0, log(tail) - t * t, log1p(neg(tail * exp(neg(t * t))))), self)"},
    // Newton's method on log_ndtr, from a rational guess that is right to two decimals.
    {"special_ndtri(self)",
     "p = wide(self); goal = log(minimum(p, 1 - p)); t = sqrt(goal * -2);"
     "x = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t;"
     "x = loop(k, 3, x, ("
     "  tail = special_erfcx(x * -0.7071067811865476) / 2;"
     "  x - (log(tail) - x * x / 2 - goal) * tail * 2.5066282746310002));"
     "x = masked_fill(masked_fill(x, goal == 0 - inf, 0 - inf), p == 0.5, 0);"
     "narrowed(where.self(p > 0.5, neg(x), x), self)"},
    // A last step of Newton's method on erf restores the digits that a small argument loses in 1 - |y|.
    {"erfinv special_erfinv(self)",
     "y = wide(self); x = copysign(special_ndtri((1 - abs(y)) / 2) * 0.7071067811865476, y);"
     "narrowed(where.self(abs(y) < 0.5, x - (erf(x) - y) * exp(x * x) * 0.886226925452758, x), self)"},

    // The reflection formula and ten steps of the recurrence lead to where the asymptotic series holds.
    {"digamma special_digamma special_psi(self)",
     "x = wide(self); z = where.self(x > 0, x, 1 - x); y = zeros_like(x); y = loop(k, 10, y, y - 1 / (z + k));"
     "z = z + 10; w = 1 / (z * z);"
     "y = y + log(z) - 0.5 / z - w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240 - w / 132))));"
     "turns = fmod(x, 1);"
     "narrowed(where.self(x > 0, y, masked_fill(y - pi / tan(pi * turns), x < 0 & turns == 0, nan)), self)"},
    // Hurwitz's zeta function, by the Euler-Maclaurin formula.
    {"special_zeta special_zeta.self_scalar special_zeta.other_scalar(self, other)",
     "s = wide(self); q = wide(other); count = most(neg(q)) + 12; y = zeros_like(s + q);"
     "y = loop(k, count, y, y + pow(q + k, neg(s))); z = q + count;"
     "rest = 0; n = 10;"
     "rest = loop(c, [1 / 47900160, -1 / 1209600, 1 / 30240, -1 / 720, 1 / 12], [rest, n],"
     "  [c + rest * (s + n - 1) * (s + n) / (z * z), n - 2])[0];"
     "y = y + masked_fill(pow(z, neg(s)) * (z / (s - 1) + 0.5 + rest * s / z), isinf(s), 0);"
     "y = masked_fill(masked_fill(y, q <= 0 & s != floor(s), nan), q <= 0 & q == floor(q), inf);"
     "narrowed(masked_fill(masked_fill(y, s < 1, nan), s == 1, inf), self, other)"},
    // PyTorch rounds the angle of the reflection, so that its poles at negative integers are finite.
    {"own::trigamma(self)",
     "x = wide(self); y = special_zeta(2, where.self(x < 0.5, 1 - x, x));"
     "where.self(x < 0.5, square(pi / sin(wide(opmath(self) * pi))) - y, y)"},
    {"polygamma special_polygamma(n, self)",
     "n < 0 ? refuse('the order must not be negative') : n == 0 ? digamma(self) : narrowed(n == 1 ? trigamma(self) :"
     "  (n % 2 * 2 - 1) * exp(lgamma(wide(n) + 1)) * special_zeta(n + 1, wide(self)), self)"},
    // Gives the lower and the upper regularized incomplete gamma function: the first by its series if x < a + 1, and
    // otherwise the second by Legendre's continued fraction.
    {"own::incomplete_gamma(a, x)",
     "count = most(sqrt(a)) * 10 + 100; series = ones_like(a + x); fraction = series;"
     "r = loop(k, count, [series, fraction], ("
     "  j = count - k; [1 + series * x / (a + j), x + 2 * j - 1 - a - j * (j - a) / fraction]));"
     "is_low = x < a + 1; y = exp(xlogy(a, x) - x - lgamma(a)) * where.self(is_low, r[0] / a, 1 / r[1]);"
     "y = masked_fill(y, a == 0 | x == 0 | isinf(a) | isinf(x), 0); is_low = is_low & a != 0;"
     "y = masked_fill(y, logical_not(a >= 0 & x >= 0) | a == x & (a == 0 | a == inf), nan);"
     "[where.self(is_low, y, 1 - y), where.self(is_low, 1 - y, y)]"},
    {"igamma special_gammainc(self, other)", "narrowed(incomplete_gamma(wide(self), wide(other))[0], self, other)"},
    {"igammac special_gammaincc(self, other)", "narrowed(incomplete_gamma(wide(self), wide(other))[1], self, other)"},

    // The Bessel functions are integrals on which the trapezoid rule converges geometrically.
    // Gives exp(-|x|) I(x) for the order 0 or 1, from the integral of exp(x cos t) (x sin^2 t)^order over [0, pi].
    {"own::scaled_bessel_i(x, order)",
     "x = clamp(x, -1e300, 1e300); step = clamp_max(12 * rsqrt(abs(x)), pi) / 20; y = zeros_like(x);"
     "y = loop(k, 20, y, ("
     "  t = (k + 0.5) * step; term = exp(square(sin(t / 2)) * abs(x) * -2);"
     "  y + (order ? term * x * square(sin(t)) : term)));"
     "y * step / pi"},
    {"special_i0e(self)", "narrowed(scaled_bessel_i(wide(self), 0), self)"},
    {"special_i1e(self)", "narrowed(scaled_bessel_i(wide(self), 1), self)"},
    {"i0 special_i0 special_modified_bessel_i0(self)", "x = wide(self); narrowed(special_i0e(x) * exp(abs(x)), self)"},
    {"special_i1 special_modified_bessel_i1(self)", "x = wide(self); narrowed(special_i1e(x) * exp(abs(x)), self)"},
    // Gives exp(x) K(x), from the integral of exp(x - x cosh t) cosh(order t) over t > 0.
    {"own::scaled_bessel_k(x, order)",
     "end = 2 * asinh(sqrt(22.5 / clamp_max(x, 1e300))); count = most(end) * 3 + 24; step = end / count;"
     "y = zeros_like(x);"
     "y = loop(k, count, y, (t = (k + 0.5) * step;"
     "y + exp(square(sinh(t / 2)) * clamp_max(x, 1e300) * -2) * cosh(t * order)));"
     "masked_fill(y * step, x == 0, inf)"},
    {"special_scaled_modified_bessel_k0(x)", "narrowed(scaled_bessel_k(wide(x), 0), x)"},
    {"special_scaled_modified_bessel_k1(x)", "narrowed(scaled_bessel_k(wide(x), 1), x)"},
    {"special_modified_bessel_k0(self)", "x = wide(self); narrowed(scaled_bessel_k(x, 0) / exp(x), self)"},
    {"special_modified_bessel_k1(self)", "x = wide(self); narrowed(scaled_bessel_k(x, 1) / exp(x), self)"},
    // Gives J(x) cos(phase) + Y(x) sin(phase) for x > 0, from Hankel's integral over u = exp(4 - k / 3).
    {"own::cylinder(x, order, phase)",
     "y = zeros_like(x); angle = x - (order / 2 + 0.25) * pi - phase;"
     "y = loop(k, 192 + most(log(x) * -3), y, ("
     "  u = exp(wide(4 - k / 3)); slope = u / (2 * x); weight = pow(u, order + 0.5) / exp(u);"
     "  y + weight * pow(hypot(slope, wide(1)), order - 0.5) * cos(angle + (order - 0.5) * atan(slope))));"
     "y * sqrt(2 / pi / x) / (3 * exp(lgamma(wide(order + 0.5))))"},
    {"special_bessel_j0(self)",
     "x = abs(wide(self)); w = x * x / 4;"
     "narrowed(where.self(x < 0.01, 1 - w * (1 - w / 4), cylinder(x, 0, 0)), self)"},
    {"special_bessel_j1(self)",
     "x = wide(self); w = x * x / 8;"
     "narrowed(where.self(abs(x) < 0.01, x / 2 * (1 - w * (1 - w / 3)), sign(x) * cylinder(abs(x), 1, 0)), self)"},
    {"special_bessel_y0(self)", "x = wide(self); narrowed(masked_fill(cylinder(x, 0, pi / 2), x == 0, 0 - inf), self)"},
    {"special_bessel_y1(self)", "x = wide(self); narrowed(masked_fill(cylinder(x, 1, pi / 2), x == 0, 0 - inf), self)"},
    {"special_spherical_bessel_j0(x)",
     "z = wide(x); narrowed(masked_fill(masked_fill(sin(z) / z, z == 0, 1), isinf(z), 0), x)"},
    {"special_airy_ai(x)",
     "z = wide(x); zeta = pow(abs(z), 1.5) * (2 / 3);"
     "y = where.self(z > 0, scaled_bessel_k(zeta, 1 / 3) / (pi * exp(zeta)), cylinder(zeta, 1 / 3, pi / -6));"
     "near_zero = 0.3550280538878172 * (1 + z * z * z / 6) - 0.2588194037928068 * z;"
     "narrowed(where.self(abs(z) < 0.001, near_zero, y * sqrt(abs(z) / 3)), x)"},

    // Gives the orthogonal polynomial of degree n at z. Degree 0 is 1, degree 1 is `first`, and after that
    // (1 + c[5] k) p[k + 1] = ((c[0] + c[1] k) z + c[2] (2 k + 1)) p[k] - (c[3] + c[4] k) p[k - 1].
    {"own::polynomial(z, n, first, c)",
     "n = trunc(wide(n)); p = first * ones_like(n); before = ones_like(p);"
     "p = loop(i, most(n - 1), [p, before], ("
     "  k = i + 1; next = (((c[0] + c[1] * k) * z + c[2] * (2 * k + 1)) * p - (c[3] + c[4] * k) * before) / (1 + c[5]"
     "    * k);"
     "  [where.self(n > k, next, p), p]))[0];"
     "masked_fill(masked_fill(p, n == 0, 1), n < 0, 0)"},
    {"own::chebyshev(x, n, is_shifted, slope, offset)",
     "z = is_shifted ? wide(x) * 2 - 1 : wide(x);"
     "narrowed(polynomial(z, n, z * slope + offset, [2, 0, 0, 1, 0, 0]), x, n)"},
    {PREHEAT_POLYNOMIAL("chebyshev_polynomial_t"), "chebyshev(x, n, False, 1, 0)"},
    {PREHEAT_POLYNOMIAL("chebyshev_polynomial_u"), "chebyshev(x, n, False, 2, 0)"},
    {PREHEAT_POLYNOMIAL("chebyshev_polynomial_v"), "chebyshev(x, n, False, 2, -1)"},
    {PREHEAT_POLYNOMIAL("chebyshev_polynomial_w"), "chebyshev(x, n, False, 2, 1)"},
    {PREHEAT_POLYNOMIAL("shifted_chebyshev_polynomial_t"), "chebyshev(x, n, True, 1, 0)"},
    {PREHEAT_POLYNOMIAL("shifted_chebyshev_polynomial_u"), "chebyshev(x, n, True, 2, 0)"},
    {PREHEAT_POLYNOMIAL("shifted_chebyshev_polynomial_v"), "chebyshev(x, n, True, 2, -1)"},
    {PREHEAT_POLYNOMIAL("shifted_chebyshev_polynomial_w"), "chebyshev(x, n, True, 2, 1)"},
    {PREHEAT_POLYNOMIAL("hermite_polynomial_h"),
     "z = wide(x); narrowed(polynomial(z, n, z * 2, [2, 0, 0, 0, 2, 0]), x, n)"},
    {PREHEAT_POLYNOMIAL("hermite_polynomial_he"),
     "z = wide(x); narrowed(polynomial(z, n, z, [1, 0, 0, 0, 1, 0]), x, n)"},
    {PREHEAT_POLYNOMIAL("laguerre_polynomial_l"),
     "z = wide(x); narrowed(polynomial(z, n, 1 - z, [-1, 0, 1, 0, 1, 1]), x, n)"},
    {PREHEAT_POLYNOMIAL("legendre_polynomial_p"),
     "z = wide(x); narrowed(polynomial(z, n, z, [1, 2, 0, 0, 1, 1]), x, n)"},
};

}  // namespace

Definitions SpecialDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
