#include "prepare/import/pte/bundled_tests.h"

#include "prepare/import/pte/container.h"

namespace preheat {
namespace {

using pte::Items;

Expected<BundledValue> ReadValue(const AlignedBytes& file, const wire::bpte::Value& stored) {
  BundledValue value;
  if (const wire::bpte::Array* array = stored.contents_as_Array()) {
    const Expected<TensorType> type = pte::DecodeType(array->scalar_type(), array->sizes(), array->dim_order());
    if (!type.ok()) return type.error().In("a tensor cannot be read");
    value.kind = PortKind::kTensor;
    value.type = *type;
    const Bytes bytes = file.InFile(array->bytes());
    if (static_cast<int64_t>(bytes.size()) < type->ByteSize()) {
      return BadModel("a tensor of {} has only {} bytes", *type, bytes.size());
    }
    value.bytes = bytes.subspan(0, type->ByteSize());
  } else if (const wire::Int* integer = stored.contents_as_Int()) {
    value.kind = PortKind::kInt;
    value.integer = integer->value();
  } else if (const wire::Bool* truth = stored.contents_as_Bool()) {
    value.kind = PortKind::kBool;
    value.integer = truth->value() ? 1 : 0;
  } else if (const wire::Double* real = stored.contents_as_Double()) {
    value.kind = PortKind::kDouble;
    value.real = real->value();
  } else {
    return BadModel("a value is of an unknown kind");
  }
  return value;
}

Error ReadValues(const AlignedBytes& file, const flatbuffers::Vector<flatbuffers::Offset<wire::bpte::Value>>* stored,
                 std::vector<BundledValue>& values) {
  for (const wire::bpte::Value* item : Items(stored)) {
    PREHEAT_ASSIGN(values.emplace_back(), ReadValue(file, *item));
  }
  return {};
}

}  // namespace

Expected<std::vector<BundledTest>> ReadBundledTests(Bytes file) {
  std::vector<BundledTest> tests;
  if (!pte::IsBundle(file)) return tests;
  const AlignedBytes tables(file);
  PREHEAT_ASSIGN(const wire::bpte::Bundle* bundle, pte::OpenBundle(tables));
  pte::Budget budget(file.size());
  for (const wire::bpte::Suite* suite : Items(bundle->suites())) {
    for (const wire::bpte::Case* stored : Items(suite->cases())) {
      PREHEAT_TRY(budget.Spend(pte::Text(suite->method()).size()));
      BundledTest& test = tests.emplace_back();
      test.method = pte::Text(suite->method());
      const std::string place = Format("bundled test {}", tests.size() - 1);
      PREHEAT_TRY(ReadValues(tables, stored->inputs(), test.inputs).In(place));
      PREHEAT_TRY(ReadValues(tables, stored->expected_outputs(), test.expected_outputs).In(place));
    }
  }
  return tests;
}

}  // namespace preheat
