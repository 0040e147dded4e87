// Operators on the bits of floats, and the arithmetic of integers.
#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {
namespace {

constexpr Definition kDefinitions[] = {
    {"own::bits_of(x)", "view.dtype(x, dtype(x) == float64 ? int64 : dtype(x) == float32 ? int32 : int16)"},
    // Floats of one sign are ordered like their bits.
    {"nextafter(self, other)",
     "both = broadcast_tensors([narrowed(self, self, other), narrowed(other, self, other)]); y = both[1];"
     "x = where.self(both[0] == 0, copysign(zeros_like(y), y), both[0]); bits = bits_of(x);"
     "next = view.dtype(where.self(x == 0 | (y > x) == (x > 0), bits + 1, bits - 1), dtype(y));"
     "masked_fill(where.self(x == y, y, next), isnan(x) | isnan(y), nan)"},
    // The power is applied in two halves, since the whole may be out of range where the product is not.
    {"ldexp.Tensor(self, other)",
     "n = wide(other); half = trunc(nan_to_num(n, 0, 0, 0) / 2);"
     "narrowed(wide(self) * exp2(half) * exp2(n - half), self, other)"},
    // A subnormal number is first scaled into the normal range, where its bits show its exponent.
    {"frexp.Tensor(self) -> 2",
     "x = wide(self); shift = (abs(x) < 1) * 64; stored = bitwise_right_shift(bits_of(ldexp(abs(x), shift)), 52);"
     "n = where.self(isfinite(x) & x != 0, stored - 1022 - shift, 0);"
     "[narrowed(ldexp(x, neg(n)), self), to(n, int32)]"},
    // The xor of all elements as 64 bits has the bits that an odd number of them have.
    {"hash_tensor(self, dim=[], keepdim=False, mode=0)",
     "x = is_float(self) ? bits_of(wide(self)) : to(self, int64); y = zeros_like(sum.dim_IntList(x, dim, keepdim));"
     "y = loop(k, 64, y, y | bitwise_left_shift(sum.dim_IntList(bitwise_right_shift(x, k) & 1, dim, keepdim) & 1, k));"
     "mode ? refuse('there is no such hash') : view.dtype(y, uint64)"},

    // Euclid's algorithm takes fewer than 1.5 steps for each bit.
    {"gcd(self, other)",
     "both = broadcast_tensors([abs(to(self, int64)), abs(to(other, int64))]); x = both[0]; y = both[1];"
     "x = loop(k, result_type(self, other) == int64 ? 93 : 47, [x, y], ("
     "  is_done = y == 0; [where.self(is_done, x, y), x % masked_fill(y, is_done, 1)]))[0];"
     "to(x, result_type(self, other))"},
    {"lcm(self, other)",
     "divisor = gcd(to(self, int64), other);"
     "to(abs(to(self, int64) // masked_fill(divisor, divisor == 0, 1) * other), result_type(self, other))"},
};

}  // namespace

Definitions BitDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
