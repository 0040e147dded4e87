// The operators that return Python values: numbers, containers, strings and tensor properties.
#pragma once

#include <string_view>

#include "prepare/import/ptl/eager.h"

namespace preheat::ptl {

class PythonCall;

// Which of its arguments an operator's result may alias or contain. The mutation analysis uses this to find state.
enum class Flow : uint8_t {
  kNothing,
  kSelf,   // The result is argument 0.
  kPart,   // The result is an item of argument 0, or a later argument.
  kParts,  // The result is a new container of the arguments' items.
};

struct PythonOperator {
  const char* name;
  const char* overloads;  // The overload names, separated by spaces. "-" stands for the unnamed overload.
  int arguments;          // The number of arguments, including those with defaults.
  Item (*run)(PythonCall&);
  Flow flow = Flow::kNothing;
  bool mutates = false;  // The operator changes argument 0, and may store the other arguments or their items in it.
  int results = 1;       // If there are several results, `run` returns them as a tuple.
};

using PythonOperators = Span<const PythonOperator>;

PythonOperators ContainerOperators();
PythonOperators NumberOperators();
PythonOperators PropertyOperators();
PythonOperators StringOperators();

// Returns the operator with this name and overload, or null if there is none.
const PythonOperator* FindPythonOperator(std::string_view name, std::string_view overload);

}  // namespace preheat::ptl
