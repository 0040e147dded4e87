#include "prepare/import/pt2/lowering.h"

#include <algorithm>

#include "prepare/graph/infer.h"
#include "prepare/import/eager/control.h"
#include "prepare/import/operators/promotion.h"
#include "runtime/limits.h"

namespace preheat::pt2 {
namespace {

// The work of looking at one argument, result or declaration.
constexpr size_t kLeafCost = 64;

}  // namespace

Declarations::Declarations(const Json& graph) {
  for (const Json& meta : graph["tensor_values"].items) {
    tensors_[meta.key()] = &meta;
    for (const Json& size : meta["sizes"].items) {
      if (const Json& expression = size["as_expr"]) sizes_.insert(expression["expr_str"].text());
    }
  }
  for (const Json& sym_int : graph["sym_int_values"].items) integers_[sym_int.key()] = &sym_int;
}

const Json& Declarations::Find(const Table& table, std::string_view name) {
  static const Json kUndeclared{};
  const auto found = table.find(name);
  return found != table.end() ? *found->second : kUndeclared;
}

void AppendFlattened(const Item& item, Items& flat) {  // NOLINT(misc-no-recursion)
  if (!item.is_sequence()) return flat.push_back(item);
  for (const Item& part : item.box->items) AppendFlattened(part, flat);
}

// The passes would not keep the marks up to date.
Lowering::~Lowering() {
  for (Value* value : marked_) value->axes.clear();
}

Value* Lowering::Truth(const Item& item) {
  Value* x = item.is_number() ? m.Scalar(item) : m.tensors.Read(m.tensors.ViewOf(item));
  return Convert(m.b, Reshape(m.b, x, {}), DType::kBool);
}

void Lowering::AddChecks(Value* passed) {
  checks = checks != nullptr ? Binary(m.b, BinaryOp::kAnd, checks, passed) : passed;
}

void Lowering::Assert(const Item& condition, std::string_view message) {
  constexpr size_t kMaxMessageBytes = 400;
  Value* truth = Truth(condition);
  if (truth->estimate && truth->estimate->exact && truth->estimate->integer != 0) return;
  AddChecks(Require(m.b, truth, truth, std::string(message.substr(0, kMaxMessageBytes))));
}

Item Lowering::Read(const Scope& scope, const Leaf& leaf) {
  m.heap.Spend(kLeafCost + leaf.name.size());
  if (leaf.name.empty()) return ConstantOf(m, leaf);
  const auto found = scope.values.find(leaf.name);
  return found != scope.values.end() ? found->second : m.Fail(BadModel("{} is not defined", Quote(leaf.name)));
}

Item Lowering::Read(const Scope& scope, std::string_view form, const Json& value) {  // NOLINT(misc-no-recursion)
  if (const std::optional<Leaf> leaf = AsLeaf(form, value)) return Read(scope, *leaf);
  if (value.Is(Json::Kind::kObject)) return Read(scope, value.at(0).key(), value.at(0));
  Items items;
  for (const Json& item : value.items) items.push_back(Read(scope, form, item));
  return m.heap.New(Kind::kList, std::move(items));
}

// Gives a dynamic value the bounds that follow from its symbolic sizes, and marks the axes that are fixed.
Error Lowering::Bound(Value& value, const std::vector<const Json*>& sizes) {
  TensorType bounds = TensorType::Of(value.type.dtype, value.type.shape());
  std::vector<AxisRule> axes;
  for (const Json* size : sizes) {
    const std::optional<int64_t> fixed = (*size)["as_int"].Integer();
    const std::optional<int64_t> limit = symbols_.UpperBound(*size);
    int64_t& bound = bounds.sizes[axes.size()];
    axes.push_back(fixed ? AxisRule{AxisRule::kFixed, 1, *fixed} : AxisRule{AxisRule::kUnknown});
    if (!fixed) bounds.dynamism = Dynamism::kBounded;
    if (!limit && bound == 0 && !HintOf(*size)) {
      return Unsupported("its size depends on data and has no upper bound: give it one with torch._check(n <= N)");
    }
    bound = limit.value_or(bound);
  }
  if (!bounds.IsValid()) return Unsupported("it is far too large at the bounds of its sizes");
  PREHEAT_TRY(Declare(value, bounds));
  if (value.type.is_static()) return {};
  // The shape rule can bound a slice at a computed position only by the whole tensor.
  if (value.producer != nullptr && value.producer->kernel->view != nullptr && !bounds.is_static()) {
    value.type = bounds;
  }
  value.axes = std::move(axes);
  marked_.push_back(&value);
  return {};
}

// Returns a tensor that has the declared type. One that cannot have it is an error only if it is used, since operators
// have results that only training needs.
Item Lowering::Conform(const Item& tensor, const Json& meta, bool is_new) {
  const auto poison = [&](const Error& error) {
    return m.heap.NewText(Kind::kPoison, error.In(Format("a result of {}", origin_)).message());
  };
  const Expected<TensorType> declared = TypeOf(meta);
  if (!declared.ok()) return poison(declared.error());
  const View& view = m.tensors.ViewOf(tensor);
  if (view.storage->poison != nullptr || view.quantization) return tensor;
  Value* value = m.tensors.Read(view);
  if (!m.ok()) return tensor;
  is_new = is_new && view.parent == nullptr && !m.tensors.IsUncertain(*view.storage);
  if (is_new) value = Convert(m.b, value, declared->dtype);

  // Some operators declare an axis of size 1 that their results lack: lstm in PyTorch 2.9, and multilabel_margin_loss.
  std::vector<const Json*> sizes;
  int surplus = declared->rank - value->type.rank;
  for (const Json& size : meta["sizes"].items) {
    if (size["as_int"].Integer() != 1 || surplus-- <= 0) sizes.push_back(&size);
  }
  bool fits = value->type.dtype == declared->dtype && sizes.size() == value->type.shape().size();
  for (int axis = 0; fits && axis < value->type.rank && value->type.is_static(); ++axis) {
    fits = (*sizes[axis])["as_int"].Integer().value_or(value->type.sizes[axis]) == value->type.sizes[axis];
  }
  if (!fits) return poison(BadModel("the file declares {}, but it comes to {}", *declared, value->type));
  if (!value->type.is_static()) {
    if (const Error error = Bound(*value, sizes); !error.ok()) return poison(error);
  }
  if (!is_new) return tensor;
  // The file knows the strides of eager PyTorch, on which reshape and as_strided depend.
  Strides strides = declared->is_static() ? HintsOf(meta["strides"]) : std::nullopt;
  if (strides && strides->size() != value->type.shape().size()) strides.reset();
  return m.tensors.New(value, std::nullopt, std::move(strides));
}

// Storages whose serial is at least `first_new` belong to no other tensor yet.
void Lowering::Define(Scope& scope, const std::vector<Leaf>& leaves, const Items& items, size_t first_new) {
  if (leaves.size() != items.size()) m.Fail(BadModel("it has {} values, not {}", items.size(), leaves.size()));
  for (size_t i = 0; i < leaves.size() && m.Step(); ++i) {
    const Leaf& leaf = leaves[i];
    Item item = items[i];
    m.heap.Spend(kLeafCost + leaf.name.size());
    if (leaf.name.empty()) continue;
    if (item.Is(Kind::kNone) && scope.declarations.Tensor(leaf.name)) {
      item = m.heap.NewText(Kind::kPoison, Format("result {} of {} is not supported", i, origin_));
    } else if (item.Is(Kind::kTensor)) {
      item = Conform(item, scope.declarations.Tensor(leaf.name), m.tensors.ViewOf(item).storage->serial >= first_new);
    } else if (item.is_number() && leaf.form == "as_sym_bool") {
      item = m.Number(Truth(item));
    } else if (item.Is(Kind::kComputed) && !item.value->estimate && item.value->type.dtype == DType::kI64) {
      // Shape rules need an estimate of a size that depends on data.
      const Json& sym_int = scope.declarations.Integer(leaf.name);
      const std::optional<int64_t> limit =
          scope.declarations.IsSize(sym_int) ? symbols_.UpperBound(sym_int) : std::nullopt;
      if (limit) item.value->estimate = Estimate{*limit, static_cast<double>(*limit), false};
    }
    scope.values[leaf.name] = item;
  }
}

Items Lowering::Run(const Json& graph, const Items& inputs) {  // NOLINT(misc-no-recursion)
  if (depth_ > kMaxNesting) m.Fail(Unsupported("subgraphs are nested more than {} deep", kMaxNesting));
  for (const Json& meta : graph["tensor_values"].items) m.heap.Spend(kLeafCost * (1 + meta["sizes"].items.size()));
  m.heap.Spend(kLeafCost * (graph["sym_int_values"].items.size() + graph["inputs"].items.size()));
  if (!m.Step()) return {};
  const Declarations declarations(graph);
  Scope scope{declarations, {}};
  Define(scope, LeavesOf(graph["inputs"]), inputs, SIZE_MAX);
  ++depth_;
  for (const Json& node : graph["nodes"].items) {
    if (!m.Step()) break;
    const Callee& callee = callees_.Find(node["target"].text());
    const size_t first_new = m.heap.next_serial();
    const std::vector<Leaf> outputs = LeavesOf(node["outputs"]);
    SetOrigin(callee.name);
    Items results;
    for (const Item& result : Call(scope, callee, node)) AppendFlattened(result, results);
    // A call that returns nothing has no outputs in some releases, and None in others.
    if (outputs.empty() || (outputs.size() == 1 && outputs[0].name.empty())) results.resize(outputs.size());
    SetOrigin(callee.name);
    if (m.ok()) Define(scope, outputs, results, first_new);
    if (m.ok()) continue;
    // The file declares all shapes, so operands that do not fit are its fault.
    const Error error = m.b.TakeError();
    m.Fail(Error(error.code() == Code::kInvalidArgument ? Code::kInvalidModel : error.code(), "node {} ({}): {}",
                 Quote(outputs.empty() ? node["name"].text() : outputs[0].name), callee.name, error.message()));
  }
  --depth_;
  Items results;
  for (const Leaf& leaf : LeavesOf(graph["outputs"])) results.push_back(Read(scope, leaf));
  return results;
}

}  // namespace preheat::pt2
