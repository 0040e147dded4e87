#include "prepare/import/pte/value_table.h"

#include <set>

#include "prepare/graph/compare_types.h"

namespace preheat::pte {
namespace {

struct TypeOrder {
  bool operator()(const std::shared_ptr<const TensorType>& a, const std::shared_ptr<const TensorType>& b) const {
    return CompareTypes(*a, *b) < 0;
  }
};
using Types = std::set<std::shared_ptr<const TensorType>, TypeOrder>;

Error DecodeTensor(const wire::Tensor& tensor, Types& types, Cell& cell) {
  cell.kind = Cell::Kind::kTensor;
  cell.tensor = &tensor;
  if (const wire::Allocation* allocation = tensor.allocation()) {
    cell.address = {allocation->memory_id(), uint64_t{allocation->offset_high()} << 32 | allocation->offset_low()};
  }
  if (const wire::TensorExtras* extras = tensor.extras()) {
    cell.text = Text(extras->name());
    cell.external = extras->external();
  }
  cell.has_contents = cell.external || tensor.data_index() != 0;
  if (tensor.layout() != 0) return Unsupported("a sparse or opaque tensor layout");
  if (tensor.storage_offset() != 0) return Unsupported("a tensor with a storage offset");
  PREHEAT_ASSIGN(TensorType type, DecodeType(tensor.scalar_type(), tensor.sizes(), tensor.dim_order()));
  if (flatbuffers::IsOutRange(tensor.shape_kind(), wire::ShapeKind::MIN, wire::ShapeKind::MAX)) {
    return BadModel("a tensor's shape is of an unknown kind");
  }
  if (type.rank > 0 && !cell.has_contents && tensor.shape_kind() != wire::ShapeKind::Static) {
    type.dynamism = tensor.shape_kind() == wire::ShapeKind::Bounded ? Dynamism::kBounded : Dynamism::kUnbounded;
  }
  cell.shared_type = *types.insert(std::make_shared<const TensorType>(type)).first;
  return {};
}

template <typename Index>
Error DecodeList(const flatbuffers::Vector<Index>* stored, int min_index, size_t cell_count, Cell& cell) {
  cell.kind = Cell::Kind::kList;
  for (size_t i = 0; i < Items(stored).size(); ++i) {
    const int64_t index = WideItem(*stored, i);
    if (index < min_index || index >= static_cast<int64_t>(cell_count)) return BadModel("there is no value {}", index);
    cell.items.push_back(static_cast<int>(index));
  }
  return {};
}

Error DecodeCell(const wire::Value& stored, size_t cell_count, Types& types, Cell& cell) {
  if (const wire::Tensor* tensor = stored.contents_as_Tensor()) return DecodeTensor(*tensor, types, cell);
  if (const auto* list = stored.contents_as_IntList()) return DecodeList(list->indices(), 0, cell_count, cell);
  if (const auto* list = stored.contents_as_TensorList()) return DecodeList(list->indices(), 0, cell_count, cell);
  if (const auto* list = stored.contents_as_OptionalTensorList()) {
    return DecodeList(list->indices(), kNoCell, cell_count, cell);
  }
  if (const wire::Int* integer = stored.contents_as_Int()) {
    cell.kind = Cell::Kind::kInt;
    cell.integer = integer->value();
  } else if (const wire::Bool* truth = stored.contents_as_Bool()) {
    cell.kind = Cell::Kind::kBool;
    cell.integer = truth->value() ? 1 : 0;
  } else if (const wire::Double* real = stored.contents_as_Double()) {
    cell.kind = Cell::Kind::kDouble;
    cell.real = real->value();
  } else if (const wire::String* string = stored.contents_as_String()) {
    cell.kind = Cell::Kind::kString;
    cell.text = Text(string->value());
  } else if (const wire::BoolList* truths = stored.contents_as_BoolList()) {
    cell.kind = Cell::Kind::kBoolList;
    cell.numbers.assign(Items(truths->items()).begin(), Items(truths->items()).end());
  } else if (const wire::DoubleList* reals = stored.contents_as_DoubleList()) {
    cell.kind = Cell::Kind::kDoubleList;
    for (size_t i = 0; i < Items(reals->items()).size(); ++i) cell.numbers.push_back(WideItem(*reals->items(), i));
  } else if (stored.contents_type() != wire::Contents::Null) {
    return BadModel("it is of an unknown kind");
  }
  return {};
}

}  // namespace

const TensorType& Cell::type() const {
  static constexpr TensorType kNoType;
  return shared_type != nullptr ? *shared_type : kNoType;
}

Expected<Cells> DecodeCells(const wire::Method& method, Budget& budget, UnsupportedList& unsupported) {
  Cells cells(Items(method.values()).size());
  Types types;
  for (size_t i = 0; i < cells.size(); ++i) {
    Cell& cell = cells[i];
    const Error error = DecodeCell(*ItemAt(method.values(), i), cells.size(), types, cell);
    if (error.code() == Code::kUnsupported) {
      unsupported.Add(error.message());
    } else if (!error.ok()) {
      return error.In(Format("value {}", i));
    }
    PREHEAT_TRY(budget.Spend(cell.text.size() + cell.items.size() + cell.numbers.size()));
  }
  for (const Cell& cell : cells) {
    for (const int item : cell.items) {
      if (item != kNoCell && cells[item].kind >= Cell::Kind::kString) {
        return BadModel("value {} cannot be an item of a list", item);
      }
    }
  }
  return cells;
}

Expected<Indices> DecodeIndices(const flatbuffers::Vector<int32_t>* stored, size_t cell_count, Budget& budget) {
  PREHEAT_TRY(budget.Spend(Items(stored).size()));
  Cell list;
  PREHEAT_TRY(DecodeList(stored, 0, cell_count, list));
  return std::move(list.items);
}

}  // namespace preheat::pte
