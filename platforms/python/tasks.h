#pragma once

#include <nanobind/nanobind.h>

namespace preheat::python {

// Adds the classes and functions that wrap tasks.h.
void DefineTasks(nanobind::module_& module);

}  // namespace preheat::python
