#include "prepare/graph/fields.h"

#include <charconv>

#include "kernels/cpu/formula/formula.h"

namespace preheat {
namespace {

// Removes everything up to and including the first `separator` from `text`, and returns what came before it.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

void SetKind(Field& field, std::string_view kind) {
  if (kind.empty() || kind == "b") return;
  if (kind == "f") {
    field.kind = Field::Kind::kReal;
  } else if (kind == "formula") {
    field.kind = Field::Kind::kFormula;
    field.word_count = kMaxAttributeWords - field.first_word;
  } else if (kind == "[]") {
    field.kind = Field::Kind::kList;
    field.word_count = WordCount<IntList>();
  } else if (kind[0] == '[') {
    field.kind = Field::Kind::kArray;
    std::from_chars(kind.data() + 1, kind.data() + kind.size(), field.word_count);
  } else if (kind == "t") {
    field.kind = Field::Kind::kChoice;
    for (int64_t t = 0; t == 0 || IsValid(DType{t}); ++t) field.choices.emplace_back(DTypeName(DType{t}));
  } else {
    field.kind = Field::Kind::kChoice;
    while (!kind.empty()) field.choices.push_back(TakeUntil(kind, '|'));
  }
}

}  // namespace

std::vector<Field> FieldsOf(const Kernel& kernel) {
  std::vector<Field> fields;
  size_t next_word = 0;
  for (std::string_view rest = kernel.attribute_fields; !rest.empty();) {
    std::string_view description = TakeUntil(rest, ' ');
    Field& field = fields.emplace_back();
    field.name = TakeUntil(description, ':');
    field.first_word = next_word;
    SetKind(field, description);
    next_word += field.word_count;
  }
  if (TakesFormula(kernel)) {
    fields.push_back({"formula", Field::Kind::kInteger, kFirstFormulaWord, 0, {}});
    SetKind(fields.back(), "formula");
  }
  return fields;
}

}  // namespace preheat
