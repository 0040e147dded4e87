// The filters, tests, methods and functions of templates. One that is missing is refused by name when it is reached.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tasks/common/value.h"

namespace preheat::tasks::jinja {

struct Arguments {
  // Gives the argument with this position or name, which is undefined if there is none.
  Value Get(size_t position, std::string_view name = "") const {
    for (const auto& [own_name, value] : named) {
      if (own_name == name) return value;
    }
    return position < positional.size() ? positional[position] : Value();
  }

  List positional;
  std::vector<std::pair<std::string, Value>> named;
};

Value ApplyFilter(std::string_view name, const Value& operand, const Arguments& arguments);
bool ApplyTest(std::string_view name, const Value& operand, const Arguments& arguments);
Value CallMethod(std::string_view name, const Value& object, const Arguments& arguments);
Value CallFunction(std::string_view name, const Arguments& arguments);

}  // namespace preheat::tasks::jinja
