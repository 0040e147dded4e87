#include "tests/random_graphs/writer.h"

#include <algorithm>
#include <numeric>

namespace preheat::random_graphs {
namespace {

constexpr char kNoWitnessYet[] = "?";

bool Stretches(const Extents& from, const Extents& to) {
  const auto fits = [](const Extent& size, const Extent& wanted) { return size == 1 || size == wanted; };
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits);
}

Extents Broadcasted(Extents a, Extents b) {
  if (a.size() < b.size()) a.swap(b);
  for (size_t i = 1; i <= b.size(); ++i) {
    if (a[a.size() - i] == 1) a[a.size() - i] = b[b.size() - i];
  }
  return a;
}

}  // namespace

Extent Extent::Varying(int64_t bound) {
  Extent size(bound);
  size.witness = kNoWitnessYet;
  return size;
}

bool Item::is_static() const {
  return std::all_of(shape.begin(), shape.end(), [](const Extent& size) { return size.known(); });
}

int64_t Item::count() const {
  int64_t product = 1;
  for (const Extent& size : shape) product *= size.bound;
  return product;
}

std::string Item::type() const {
  Integers bounds;
  for (const Extent& size : shape) bounds.push_back(size.bound);
  return Format("{}[{}{}", dtype, is_static() ? "" : "<=", ToString(bounds).substr(1));
}

Writer::Writer(uint32_t seed)
    : random_(seed),
      main_float_(OneIn(7) ? OneOf({DType::kF16, DType::kBF16, DType::kF64}) : DType::kF32),
      is_large_(OneIn(24)) {
  if (!OneIn(3)) return;
  for (int i = Below(2); i >= 0; --i) {
    Extents shape(Between(1, 4));
    for (Extent& size : shape) size = OneOf({1, 2, 3, 4, 6});
    const int axis = Below(shape.size());
    shape[axis] = Extent::Varying(kVaryingSizes[i]);
    Input(main_float_, shape);
    scope.back().shape[axis].witness = Format("size({}) axis={}", scope.back().name, axis);
    varying_.push_back(scope.back().shape[axis]);
  }
}

Integers Writer::Permutation(int rank) {
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (int i = rank; i > 1; --i) std::swap(axes[i - 1], axes[Below(i)]);
  return axes;
}

std::string Writer::AnyOrder(int rank) {
  if (rank < 2 || !OneIn(3)) return "";
  return " order" + ToString(rank == 4 && OneIn(2) ? Integers{0, 2, 3, 1} : Permutation(rank));
}

DType Writer::AnyDType() {
  if (!OneIn(4)) return AnyFloat();
  return OneOf({DType::kBool, DType::kU8, DType::kI8, DType::kI16, DType::kI32, DType::kI64, DType::kI64});
}

int64_t Writer::AnySize() {
  return OneIn(is_large_ ? 2 : 7) ? OneOf({8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 65}) : Between(1, 6);
}

Extent Writer::AnyExtent() { return !varying_.empty() && OneIn(3) ? varying_[Below(varying_.size())] : AnySize(); }

Item Writer::Input(DType dtype, const Extents& shape) {
  const Item input{NewName(), dtype, shape};
  sketch.inputs.push_back({input.name, input.type() + AnyOrder(input.rank())});
  return scope.emplace_back(input);
}

Item Writer::Constant(DType dtype, const Extents& shape, double low, double high) {
  // The parser seeds a constant's random elements with its name.
  Item constant{Format("$c{}_{}", name_count_++, Below(100)), dtype, shape};
  sketch.constants.push_back(
      Format("{}: {}{} = random({}, {})", constant.name, constant.type(), AnyOrder(constant.rank()), low, high));
  return constant;
}

Item Writer::Constant(DType dtype, const Extents& shape) {
  if (IsFloat(dtype)) return Constant(dtype, shape, -1, 1);
  return dtype == DType::kBool ? Constant(dtype, shape, 0, 2) : Constant(dtype, shape, dtype == DType::kU8 ? 0 : -9, 9);
}

Item Writer::Count() {
  if (count_.dtype == DType::kNone) count_ = Input(DType::kI64, {});
  return count_;
}

bool Writer::CanBeInput(const Extents& shape) const {
  const auto keeps_the_rule = [&](const Extent& size) {
    return size.known() ? std::count(std::begin(kVaryingSizes), std::end(kVaryingSizes), size.bound) == 0
                        : std::count(varying_.begin(), varying_.end(), size) != 0;
  };
  return std::all_of(shape.begin(), shape.end(), keeps_the_rule);
}

Item Writer::Exactly(DType dtype, const Extents& shape) {
  for (auto item = scope.rbegin(); item != scope.rend(); ++item) {
    if (item->dtype == dtype && item->shape == shape && OneIn(3)) return *item;
  }
  Item wanted{"", dtype, shape};
  if (CanBeInput(shape) && (!wanted.is_static() || OneIn(2))) return Input(dtype, shape);
  if (wanted.is_static()) return Constant(dtype, shape);
  for (Extent& size : wanted.shape) size = size.known() ? size : 1;
  return Broadcast(Constant(dtype, wanted.shape), shape);
}

Item Writer::BroadcastingTo(DType dtype, const Extents& shape) {
  for (auto item = scope.rbegin(); item != scope.rend(); ++item) {
    if (item->dtype == dtype && Stretches(item->shape, shape) && OneIn(4)) return *item;
  }
  Extents part(shape.begin() + (OneIn(2) ? 0 : Below(shape.size() + 1)), shape.end());
  for (Extent& size : part) size = OneIn(4) ? 1 : size;
  return Exactly(dtype, part);
}

Items Writer::EmitAll(Items results, const std::string& node) {
  std::vector<std::string> definitions;
  for (Item& result : results) {
    result.name = NewName();
    for (int axis = 0; axis < result.rank(); ++axis) {
      std::string& witness = result.shape[axis].witness;
      if (witness == kNoWitnessYet) witness = Format("size({}) axis={}", result.name, axis);
    }
    definitions.push_back(result.name + ": " + result.type());
    scope.push_back(result);
  }
  sketch.body.push_back(Joined(definitions) + " = " + node);
  return results;
}

std::string Writer::SizeText(const Extent& size) {
  if (size.known()) return ToString(size.bound);
  std::string name = NewName();
  sketch.body.push_back(Format("{}: i64[] = {}", name, size.witness));
  return name;
}

std::string Writer::SizesText(const Extents& shape) {
  std::string text;
  for (const Extent& size : shape) text += (text.empty() ? "" : ",") + SizeText(size);
  return "[" + text + "]";
}

Item Writer::Unary(const std::string& op, const Item& x) {
  return Emit(x.dtype, x.shape, Format("unary({}) op={}", x.name, op));
}

Item Writer::Binary(const std::string& op, const Item& x, const Item& y) {
  const bool compares = op.find("equal") != std::string::npos || op == "less";
  return Emit(compares ? DType::kBool : x.dtype, Broadcasted(x.shape, y.shape),
              Format("binary({}, {}) op={}", x.name, y.name, op));
}

Item Writer::Where(const Item& condition, const Item& x, const Item& y) {
  return Emit(x.dtype, Broadcasted(condition.shape, Broadcasted(x.shape, y.shape)),
              Format("where({}, {}, {})", condition.name, x.name, y.name));
}

Item Writer::Cast(const Item& x, DType dtype) {
  return x.dtype == dtype ? x : Emit(dtype, x.shape, Format("cast({}) dtype={}", x.name, dtype));
}

Item Writer::Reduce(const std::string& op, const Item& x, int64_t axes, bool keep_axes) {
  Extents shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool reduced = (axes >> axis & 1) != 0;
    if (!reduced || keep_axes) shape.push_back(reduced ? 1 : x.shape[axis]);
  }
  return Emit(x.dtype, shape, Format("reduce({}) op={} axes={} keep_axes={}", x.name, op, axes, keep_axes));
}

Item Writer::MatMul(const Item& x, const Item& y, const Item& bias) {
  Extents shape = Broadcasted({x.shape.begin(), x.shape.end() - 2}, {y.shape.begin(), y.shape.end() - 2});
  shape.insert(shape.end(), {x.shape.end()[-2], y.shape.back()});
  return Emit(x.dtype, shape, Format("matmul({}, {}{})", x.name, y.name, bias.name == "_" ? "" : ", " + bias.name));
}

Item Writer::Permute(const Item& x, const Integers& axes) {
  Extents shape;
  for (const int64_t axis : axes) shape.push_back(x.shape[axis]);
  return Emit(x.dtype, shape, Format("permute({}) axes={}", x.name, axes));
}

Item Writer::Transpose(const Item& x, int first, int second) {
  Integers axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[first], axes[second]);
  return Permute(x, axes);
}

// At most one size may be new, and it is inferred. The others must then be static, since a 0 would make it ambiguous.
Item Writer::Reshape(const Item& x, const Extents& shape) {
  Extents given = shape;
  auto inferred = std::find_if(given.begin(), given.end(), [](auto& size) { return size.witness == kNoWitnessYet; });
  if (inferred == given.end() && !given.empty() && x.count() != 0 && OneIn(4)) {
    Item others{"", x.dtype, shape};
    const int axis = Below(shape.size());
    others.shape[axis] = 1;
    if (others.is_static()) inferred = given.begin() + axis;
  }
  if (inferred != given.end()) *inferred = -1;
  return Emit(x.dtype, shape, Format("reshape({}) sizes={}", x.name, SizesText(given)));
}

Item Writer::Unsqueeze(const Item& x, int axis) {
  Extents shape = x.shape;
  shape.insert(shape.begin() + axis, 1);
  return OneIn(2) ? Reshape(x, shape) : Emit(x.dtype, shape, Format("unsqueeze({}) axis={}", x.name, axis));
}

Item Writer::Broadcast(const Item& x, const Extents& shape) {
  return Emit(x.dtype, shape, Format("broadcast({}) sizes={}", x.name, SizesText(shape)));
}

Item Writer::Slice(const Item& x, int axis, int64_t start, int64_t stop, int64_t step) {
  Extents shape = x.shape;
  shape[axis] = shape[axis].Resized((std::min(stop, shape[axis].bound) - start + step - 1) / step);
  return Emit(x.dtype, shape, Format("slice({}) axis={} start={} stop={} step={}", x.name, axis, start, stop, step));
}

Item Writer::Select(const Item& x, int axis, int64_t index) {
  Extents shape = x.shape;
  shape.erase(shape.begin() + axis);
  return Emit(x.dtype, shape, Format("select({}) axis={} index={}", x.name, axis, index));
}

Item Writer::Concat(const Items& parts, int axis) {
  Extents shape = parts[0].shape;
  Extent total = 0;
  std::vector<std::string> names;
  for (const Item& part : parts) {
    total = (total.known() ? part.shape[axis] : total).Resized(total.bound + part.shape[axis].bound);
    names.push_back(part.name);
  }
  shape[axis] = total;
  return Emit(parts[0].dtype, shape, Format("concat({}) axis={}", Joined(names), axis));
}

Item Writer::WithRank(Item x, int low, int high) {
  while (x.rank() > high) x = Select(x, Below(x.rank()), 0);
  while (x.rank() < low) {
    const int axis = Below(x.rank() + 1);
    x = Unsqueeze(x, axis);
    Extents spread(x.rank() - axis, 1);
    spread[0] = Between(2, 5);
    if (x.count() < most_elements() / 5) x = Binary("add", x, Exactly(x.dtype, spread));
  }
  return x;
}

Item Writer::WithKnownSize(const Item& x, int axis) {
  for (int other = axis, left = x.rank(); left > 0; other = (other + 1) % x.rank(), --left) {
    if (x.shape[other].known()) return other == axis ? x : Transpose(x, axis, other);
  }
  return Reduce("sum", x, int64_t{1} << axis, /*keep_axes=*/true);
}

Item Writer::Refit(const Item& x, DType dtype, const Extents& shape) {
  if (x.shape == shape) return Cast(x, dtype);
  const Item wanted{"", dtype, shape};
  if (!x.is_static() || !wanted.is_static() || x.count() == 0) {
    const Item mean = Reduce("mean", AsFloat(x), (int64_t{1} << x.rank()) - 1, /*keep_axes=*/false);
    return Binary("add", Exactly(dtype, shape), Cast(mean, dtype));
  }
  const int64_t copies = (wanted.count() + x.count() - 1) / x.count();
  Item flat = Reshape(Cast(x, dtype), {x.count()});
  if (copies > 1) flat = Reshape(Broadcast(flat, {copies, x.count()}), {copies * x.count()});
  return Reshape(Slice(flat, 0, 0, wanted.count()), shape);
}

}  // namespace preheat::random_graphs
