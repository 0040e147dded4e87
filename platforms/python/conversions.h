// Converts between Python objects and the values of the C API.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <preheat/preheat.hpp>
#include <string>
#include <vector>

namespace preheat::python {

namespace nb = nanobind;

// The inputs of a call, and what keeps them alive while the GIL is released.
class Inputs {
 public:
  // Each item is None, a bool, an int, a float, bytes for a string, or a tuple of an array or DLPack capsule and, if it
  // is not the array's own, a dtype's name.
  explicit Inputs(const nb::tuple& items);

  const std::vector<preheat_value>& values() const { return values_; }

 private:
  preheat_value Convert(nb::handle item);

  std::vector<nb::ndarray<nb::ro>> arrays_;
  std::vector<preheat_value> values_;
};

// Describes a value as the tuple (kind, dtype's name, sizes, dynamic, the number or string or None).
nb::tuple Describe(const preheat_value& value);

// Decodes text from a model file. Bytes that are not UTF-8 are kept as surrogates, as in file names.
nb::str Text(const char* text);

}  // namespace preheat::python
