// One named attribute of a kernel, parsed from the description that runtime/attributes.h explains.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/kernel.h"

namespace preheat {

struct Field {
  enum class Kind : uint8_t { kInteger, kReal, kChoice, kArray, kList, kFormula };

  std::string_view name;
  Kind kind = Kind::kInteger;
  size_t first_word = 0;
  size_t word_count = 1;
  std::vector<std::string_view> choices;  // The names of an enum's values, from 0 on.
};

std::vector<Field> FieldsOf(const Kernel& kernel);

}  // namespace preheat
