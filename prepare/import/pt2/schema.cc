#include "prepare/import/pt2/schema.h"

#include <limits>

#include "prepare/import/operators/op_call.h"

namespace preheat::pt2 {
namespace {

void Collect(std::string_view form, const Json& value, std::vector<Leaf>& leaves) {  // NOLINT(misc-no-recursion)
  if (const std::optional<Leaf> leaf = AsLeaf(form, value)) return leaves.push_back(*leaf);
  for (const Json& item : value.items) Collect(value.Is(Json::Kind::kArray) ? form : item.key(), item, leaves);
}

// JSON has no numbers for these, so PyTorch writes their names.
std::optional<double> RealOf(const Json& value) {
  if (value.Is(Json::Kind::kReal)) return value.real;
  if (value.Is(Json::Kind::kInteger)) return static_cast<double>(value.integer);
  if (value.text() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (value.text() == "Infinity") return std::numeric_limits<double>::infinity();
  if (value.text() == "-Infinity") return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

}  // namespace

int64_t ScalarTypeOf(const Json& number) {
  constexpr int64_t kBool = 12;
  constexpr std::pair<int64_t, int64_t> kLater[] = {{13, 15}, {28, 27}, {34, 28}, {35, 29}};
  const int64_t stored = number.Integer().value_or(0);
  for (const auto& [in_schema, in_torch] : kLater) {
    if (stored == in_schema) return in_torch;
  }
  return stored >= 1 && stored <= kBool ? stored - 1 : -1;
}

std::optional<int64_t> HintOf(const Json& sym_int) {
  const Json& expression = sym_int["as_expr"];
  return (expression ? expression["hint"] : sym_int)["as_int"].Integer();
}

std::optional<std::vector<int64_t>> HintsOf(const Json& sym_ints) {
  std::vector<int64_t> hints;
  for (const Json& sym_int : sym_ints.items) {
    const std::optional<int64_t> hint = HintOf(sym_int);
    if (!hint || !IsSize(*hint) || hints.size() == kMaxRank) return std::nullopt;
    hints.push_back(*hint);
  }
  return hints;
}

Expected<TensorType> TypeOf(const Json& meta) {
  if (!meta["sizes"].Is(Json::Kind::kArray)) return BadModel("a tensor has no type");
  const DType dtype = DTypeOfScalarType(ScalarTypeOf(meta["dtype"]));
  if (dtype == DType::kNone) {
    return Unsupported("dtype number {}, such as an 8-bit float, is not supported",
                       meta["dtype"].Integer().value_or(0));
  }
  if (meta["layout"].Integer() != kStridedLayout) return Unsupported("sparse tensors are not supported");
  if (meta["sizes"].items.size() > kMaxRank) return Unsupported("a tensor has more than {} axes", kMaxRank);
  std::vector<int64_t> sizes;
  bool is_static = true;
  for (const Json& size : meta["sizes"].items) {
    sizes.push_back(HintOf(size).value_or(1));
    is_static = is_static && size["as_int"].Integer();
  }
  TensorType type = TensorType::Of(dtype, sizes);
  if (!type.IsValid()) return BadModel("a tensor cannot have the sizes {}", ToString(sizes));
  type.dynamism = is_static ? Dynamism::kStatic : Dynamism::kBounded;
  return type;
}

std::optional<bool> HasMemoryFormat(const Json& meta, int64_t format) {
  const Expected<TensorType> type = TypeOf(meta);
  const auto strides = HintsOf(meta["strides"]);
  if (!type.ok() || !HintsOf(meta["sizes"]) || !strides || strides->size() != type->shape().size()) return std::nullopt;
  return InMemoryFormat(*type, format).HasLayout(strides->data());
}

std::optional<Leaf> AsLeaf(std::string_view form, const Json& value) {
  if (value.Is(Json::Kind::kArray)) return std::nullopt;
  if (!value.Is(Json::Kind::kObject) || form == "as_graph" || form == "as_device" || form == "as_complex") {
    return Leaf{form, &value, {}};
  }
  const Json& name = value["name"] ? value["name"] : value["as_name"];
  return name.text().empty() ? std::nullopt : std::optional(Leaf{form, &value, name.text()});
}

std::vector<Leaf> LeavesOf(const Json& arguments) {
  std::vector<Leaf> leaves;
  if (arguments) Collect({}, arguments, leaves);
  return leaves;
}

Item ConstantOf(Machine& m, const Leaf& leaf) {
  const Json& value = *leaf.value;
  const std::string_view form = leaf.form;
  if (form == "as_none" || form == "as_graph" || form == "as_operator") return Item::None();
  if (form == "as_device") return m.heap.NewString("cpu");
  if (form == "as_scalar_type") return Item::Int(ScalarTypeOf(value));
  if (form == "as_layout") {
    return value.Integer() == kStridedLayout ? Item::Int(0) : m.Fail(Unsupported("sparse tensors are not supported"));
  }
  if (form == "as_memory_format") {
    constexpr int64_t kStoredContiguous = 1;
    constexpr int64_t kStoredPreserve = 4;
    const int64_t stored = value.Integer().value_or(kStoredPreserve);
    return Item::Int(stored == kStoredContiguous ? kContiguous : stored == kStoredPreserve ? kPreserve : stored);
  }
  if (form == "as_complex") {
    // A complex tensor of rank 0 promotes other operands as a Python number would.
    const double parts[] = {RealOf(value["real"]).value_or(0), RealOf(value["imag"]).value_or(0)};
    return m.tensors.New(m.b.graph().AddLiteral(TensorType::Of(DType::kC128, {}), parts));
  }
  if (form == "as_string" || form == "as_strings") return m.heap.NewString(std::string(value.text()));
  if (value.Is(Json::Kind::kBool)) return Item::Bool(value.IsTrue());
  if (value.Is(Json::Kind::kInteger) && form.substr(0, 8) != "as_float") return Item::Int(value.integer);
  if (const std::optional<double> real = RealOf(value)) return Item::Real(*real);
  return m.Fail(Unsupported("an argument of the form {} is not supported", Quote(form)));
}

}  // namespace preheat::pt2
