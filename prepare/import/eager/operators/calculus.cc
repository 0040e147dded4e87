// Integrals and derivatives of sampled functions.
#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {
namespace {

constexpr Definition kDefinitions[] = {
    // Gives the areas between neighbouring samples. `x` is their distance as a number, or their positions as a tensor.
    {"own::trapezoids(y, x, dim)",
     "d = axis(y, dim) - rank(y); v = opmath(y); p = opmath(tensor(x));"
     "widths = rank(p) == 0 ? x * 1.0 : rank(p) == 1 ? reshape(diff(p), [-1] + repeated(1, -1 - d)) :"
     "  diff(reshape(p, repeated(1, rank(y) > rank(p) ? rank(y) - rank(p) : 0) + size(p)), 1, d);"
     "(slice(v, d, 1) + slice(v, d, 0, -1)) * widths / 2"},
    {"trapezoid.x trapz.x(y, x, dim=-1)", "narrowed(total(trapezoids(y, x, dim), axis(y, dim) - rank(y)), y, x)"},
    {"trapezoid.dx trapz.dx(y, dx=1, dim=-1)",
     "v = opmath(y); narrowed(is_empty(y) ? total(v, dim) :"
     "(total(v, dim) - (select(v, dim, 0) + select(v, dim, -1)) / 2) * dx, y)"},
    {"cumulative_trapezoid.x(y, x, dim=-1)", "narrowed(cumsum(trapezoids(y, x, dim), axis(y, dim) - rank(y)), y, x)"},
    {"cumulative_trapezoid.dx(y, dx=1, dim=-1)", "cumulative_trapezoid.x(y, dx, dim)"},

    // The derivative along one axis is that of the parabola through three samples, or of a line at the ends for
    // order 1.
    {"own::derivative(self, dim, spacing, edge_order)",
     "y = movedim.int(wide(self), dim, -1); x = wide(spacing);"
     "h = diff(rank(x) ? x : arange(size(y, -1), float64) * x); slopes = diff(y) / h;"
     "bends = diff(slopes) / (slice(h, 0, 1) + slice(h, 0, 0, -1)); first = slice(slopes, -1, 0, 1);"
     "last = slice(slopes, -1, -1);"
     "first = edge_order == 2 ? first - slice(bends, -1, 0, 1) * slice(h, 0, 0, 1) : first;"
     "last = edge_order == 2 ? last + slice(bends, -1, -1) * slice(h, 0, -1) : last;"
     "narrowed(movedim.int(cat([first, slice(slopes, -1, 0, -1) + bends * slice(h, 0, 0, -1), last], -1), -1, dim),"
     "  self, spacing)"},
    {"gradient.scalarrayarray gradient.tensorarray(self, spacing, dim, edge_order=1)",
     "all = []; loop(i, upto(len(dim)), all, all + [derivative(self, dim[i], spacing[i], edge_order)])"},
    {"gradient.scalarrayint gradient.tensorarrayint(self, spacing, dim=None, edge_order=1)",
     "gradient.tensorarray(self, spacing, dim == None ? upto(rank(self)) : [dim], edge_order)"},
    {"gradient.scalararray(self, spacing, dim, edge_order=1)",
     "gradient.tensorarray(self, repeated(spacing, len(dim)), dim, edge_order)"},
    {"gradient.array(self, dim, edge_order=1)", "gradient.scalararray(self, 1, dim, edge_order)"},
    {"gradient.scalarint(self, spacing=None, dim=None, edge_order=1)",
     "gradient.tensorarrayint(self, repeated(otherwise(spacing, 1), rank(self)), dim, edge_order)"},
};

}  // namespace

Definitions CalculusDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
