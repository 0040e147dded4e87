// The steps that add views, copies and indexing, in any dtype.

#include <algorithm>

#include "tests/random_graphs/steps.h"

namespace preheat::random_graphs {
namespace {

constexpr int kMaxDrawnRank = 5;

Item ScalarOf(Writer& w, const Extent& size) {
  return size.known() ? Writer::Number(DType::kI64, static_cast<double>(size.bound))
                      : Item{w.SizeText(size), DType::kI64};
}

Item Permute(Writer& w, Item x) {
  x = w.WithRank(x, 2, kMaxDrawnRank);
  return w.Permute(x, w.Permutation(x.rank()));
}

Item MergeAxes(Writer& w, Item x) {
  x = w.WithRank(x, 2, kMaxDrawnRank);
  Extents shape = x.shape;
  const auto second = shape.begin() + w.Between(1, x.rank() - 1);
  const Extent inner = *second;
  Extent& outer = *(shape.erase(second) - 1);
  if (!outer.known() || !inner.known()) {
    outer.witness = Format("binary({}, {}) op=multiply", ScalarOf(w, outer).name, ScalarOf(w, inner).name);
  }
  outer.bound *= inner.bound;
  const Item merged = w.Reshape(x, shape);
  return w.OneIn(4) ? w.Reshape(w.OneIn(2) ? merged : w.Binary("maximum", merged, 0), x.shape) : merged;
}

Item SplitAxis(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank - 1);
  const int axis = w.Below(x.rank());
  const int64_t part = w.Between(2, 4);
  if (!x.shape[axis].known() || x.shape[axis].bound % part != 0) return w.Unsqueeze(x, axis + w.Below(2));
  Extents shape = x.shape;
  shape[axis].bound /= part;
  shape.insert(shape.begin() + axis + w.Below(2), part);
  return w.Reshape(x, shape);
}

Item Slice(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const int axis = w.Below(x.rank());
  const int64_t size = x.shape[axis].bound;
  const int64_t start = w.OneIn(2) ? 0 : w.Below(std::min<int64_t>(size, 3));
  return w.Slice(x, axis, start, w.OneIn(2) ? size + w.Below(2) : w.Between(start + 1, size), w.OneOf({1, 1, 1, 2, 3}));
}

Item SliceAtRunTime(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const int axis = w.Below(x.rank());
  const int64_t size = x.shape[axis].bound;
  Extents shape = x.shape;
  shape[axis] = Extent::Varying(size);
  if (w.OneIn(2)) {
    return w.Emit(x.dtype, shape, Format("slice({}) axis={} start={} stop=99999 step=1", x.name, axis, w.Count().name));
  }
  const Item stop = w.Binary("add", w.Count(), 1);
  return w.Emit(x.dtype, shape, Format("slice({}) axis={} stop={}~{} step=1", x.name, axis, stop.name, size));
}

Item Select(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const int axis = w.Below(x.rank());
  const int64_t size = x.shape[axis].known() ? x.shape[axis].bound : 1;
  return w.Select(x, axis, w.Between(-size, size - 1));
}

Item Broadcast(Writer& w, Item x) {
  x = w.WithRank(x, 0, kMaxDrawnRank - 1);
  const int axis = w.Below(x.rank() + 1);
  x = w.Unsqueeze(x, axis);
  Extents shape = x.shape;
  shape[axis] = w.AnyExtent();
  if (x.count() * shape[axis].bound > w.most_elements()) shape[axis] = 2;
  return w.Broadcast(x, shape);
}

Item Concat(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const int axis = w.Below(x.rank());
  Items parts = {x};
  for (int left = w.Between(1, 3); left > 0; --left) {
    Extents shape = x.shape;
    if (w.OneIn(2)) shape[axis] = w.Below(4);
    parts.insert(parts.begin() + w.Below(parts.size() + 1), w.Exactly(x.dtype, shape));
  }
  return w.Concat(parts, axis);
}

Item Pad(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const std::string mode = w.OneOf({"constant", "constant", "reflect", "replicate"});
  Integers before(x.rank());
  Integers after(x.rank());
  Extents shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = shape[axis].bound;
    if (w.OneIn(2) || (mode == "reflect" && !shape[axis].known())) continue;
    const int64_t most = mode == "reflect" ? std::min<int64_t>(2, size - 1) : 2;
    before[axis] = w.Between(mode == "constant" && size > 1 ? -1 : 0, most);
    after[axis] = w.Between(0, most);
    shape[axis] = shape[axis].Resized(size + before[axis] + after[axis]);
  }
  const std::string value = mode == "constant" && w.OneIn(2) ? ", " + w.Exactly(x.dtype, {}).name : "";
  return w.Emit(x.dtype, shape, Format("pad({}{}) mode={} before={} after={}", x.name, value, mode, before, after));
}

Item Copy(Writer& w, const Item& x) { return w.Emit(x.dtype, x.shape, Format("copy({})", x.name)); }

Item UpdateSlice(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const int axis = w.Below(x.rank());
  const int64_t size = x.shape[axis].known() ? x.shape[axis].bound : 1;
  const bool at_run_time = size > kMaxCount && w.OneIn(2);
  const int64_t start = at_run_time ? kMaxCount : w.Below(size);
  const int64_t step = w.Between(1, 2);
  Extents shape = x.shape;
  shape[axis] = w.Between(1, (size - start + step - 1) / step);
  const Item update =
      x.shape[axis].known() && w.OneIn(3) ? w.Slice(x, axis, 0, shape[axis].bound) : w.Exactly(x.dtype, shape);
  return w.Emit(x.dtype, x.shape,
                Format("slice_update({}, {}) axis={} start={} step={}", x.name, update.name, axis,
                       at_run_time ? w.Count().name : ToString(start), step));
}

// Pads along one or two axes as a circular pad is exported: x is written into a filler, and its end is copied before
// it.
Item PadByUpdates(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const auto update = [&](const Item& whole, const Item& part, int axis, int64_t start, int64_t step) {
    return w.Emit(whole.dtype, whole.shape,
                  Format("slice_update({}, {}) axis={} start={} step={}", whole.name, part.name, axis, start, step));
  };
  const Item filler = Writer::Number(x.dtype, w.Below(2));
  for (int left = w.Between(1, 2); left > 0; --left) {
    const int axis = w.Below(x.rank());
    if (!x.shape[axis].known()) continue;
    const int64_t size = x.shape[axis].bound;
    const int64_t step = w.Mostly(1, 2);
    Extents shape = x.shape;
    shape[axis] = size * step + w.Between(1, 2);
    x = update(w.Broadcast(w.Mostly(filler, Writer::Number(x.dtype, 1)), shape), x, axis, 1, step);
    if (w.OneIn(2)) x = update(x, w.Slice(x, axis, size, size + 1), axis, 0, 1);
  }
  return x;
}

// Indices into an axis of x, and the attributes and the shape of what they select.
struct Selection {
  Selection(Writer& w, const Item& x) : shape(x.shape) {
    const int axis = w.Below(x.rank());
    const bool per_element = w.OneIn(2);
    shape[axis] = w.Between(1, 4);
    const Item numbers = w.Exactly(DType::kI64, per_element ? shape : Extents{shape[axis]});
    const Item limit = ScalarOf(w, x.shape[axis]);
    const bool negative = w.OneIn(3);
    indices = w.Cast(w.Binary(negative ? "fmod" : "remainder", numbers, limit), w.OneOf({DType::kI64, DType::kI32}));
    attributes = Format("axis={} per_element={} allow_negative={}", axis, per_element, negative);
  }

  Extents shape;
  Item indices;
  std::string attributes;
};

Item Gather(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const Selection selection(w, x);
  return w.Emit(x.dtype, selection.shape,
                Format("gather({}, {}) {}", x.name, selection.indices.name, selection.attributes));
}

Item Scatter(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const Selection selection(w, x);
  const Item values = w.Exactly(x.dtype, selection.shape);
  return w.Emit(x.dtype, x.shape,
                Format("scatter({}, {}, {}) {} op={}", x.name, values.name, selection.indices.name,
                       selection.attributes, w.OneOf({"replace", "replace", "add", "multiply", "minimum", "maximum"})));
}

// Selects elements by a mask, so that the result's size depends on the data.
Item SelectByMask(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const Item mask = w.Exactly(DType::kBool, {x.shape[0]});
  const Item places = w.Emit(DType::kI64, {Extent::Varying(x.shape[0].bound), 1}, Format("nonzero({})", mask.name));
  Extents shape = x.shape;
  shape[0] = places.shape[0];
  return w.Emit(x.dtype, shape, Format("gather({}, {})", x.name, w.Select(places, 1, 0).name));
}

// Adds a view of overlapping windows.
Item Unfold(Writer& w, const Item& x) {
  if (!x.is_static()) return Copy(w, x);
  const int64_t width = w.Between(1, std::min<int64_t>(x.count(), 4));
  const int64_t step = w.Between(1, 3);
  const Integers sizes = {(x.count() - width) / step + 1, width};
  return w.Emit(x.dtype, {sizes[0], sizes[1]},
                Format("as_strided({}) sizes={} strides=[{},1]", w.Reshape(x, {x.count()}).name, sizes, step));
}

Item ThroughComplex(Writer& w, Item x) {
  x = w.Cast(w.WithRank(x, 1, kMaxDrawnRank - 1), DType::kF32);
  const size_t visible = w.scope.size();
  Item z = w.Emit(DType::kC64, x.shape, Format("complex({}, {})", x.name, w.BroadcastingTo(x.dtype, x.shape).name));
  z = w.OneIn(2) ? Permute(w, w.Unsqueeze(z, 0)) : Slice(w, z);
  w.scope.resize(visible);
  z.shape.emplace_back(2);
  return w.Emit(x.dtype, z.shape, Format("parts({})", z.name));
}

}  // namespace

Steps MovementSteps() {
  return {{8, Permute},   {5, MergeAxes}, {5, SplitAxis},    {4, Slice},          {1, SliceAtRunTime}, {2, Select},
          {3, Broadcast}, {4, Concat},    {3, Pad},          {1, Copy},           {2, Gather},         {4, UpdateSlice},
          {2, Scatter},   {1, Unfold},    {1, SelectByMask}, {1, ThroughComplex}, {1, PadByUpdates}};
}

}  // namespace preheat::random_graphs
