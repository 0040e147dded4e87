// Converts between Python objects and the values of the C API.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>
#include <forward_list>
#include <optional>
#include <preheat/preheat.hpp>
#include <string>
#include <vector>

namespace preheat::python {

namespace nb = nanobind;

template <typename Work>
auto WithoutGil(Work work) {
  const nb::gil_scoped_release release;
  return work();
}

struct NativeModel {
  // The source is a path, or the file's contents. It is kept alive because the model reads the contents in place.
  nb::bytes source;
  Model model;
};

// The inputs of a call, and what keeps them alive while the GIL is released.
class Inputs {
 public:
  // Takes items that preheat._arguments has converted. Each is None, a bool, an int, a float, bytes for a string, an
  // array, or a tuple of an array or DLPack capsule and, if it is not the array's own, a dtype's name.
  explicit Inputs(const nb::tuple& items);
  // Takes a caller's own objects if each is None, a bool, an int, a float or an ordinary NumPy array, and otherwise
  // gives nullopt. Most calls need no more.
  static std::optional<Inputs> IfPlain(const nb::tuple& items);

  const std::vector<preheat_value>& values() const { return values_; }

 private:
  // A NumPy array's memory, lent through the buffer protocol.
  struct Array {
    static constexpr int kMaxRank = 16;

    Array() = default;
    Array(const Array&) = delete;
    Array& operator=(const Array&) = delete;
    ~Array() { PyBuffer_Release(&buffer); }

    Py_buffer buffer = {};
    std::array<int64_t, kMaxRank> sizes;
    std::array<int64_t, kMaxRank> strides;
    std::vector<std::byte> reordered;  // The elements in row-major order, if a stride is negative.
  };

  Inputs() = default;
  std::optional<preheat_value> ReadPlain(nb::handle item);
  std::optional<preheat_value> ReadArray(nb::handle item);
  preheat_value Convert(nb::handle item);

  std::forward_list<Array> arrays_;
  std::vector<nb::ndarray<nb::ro>> tensors_;
  std::vector<preheat_value> values_;
};

// Looks up what Inputs and CopyOutputs need of NumPy. It is called once, when the module is imported.
void ImportNumPy();

// Copies the outputs of the last call into numbers, strings and new row-major arrays.
nb::list CopyOutputs(const Execution& execution);

// Describes each axis of a type as the tuple (symbol, factor, offset, min, max or None). `axes` may be null.
nb::tuple DescribeAxes(const preheat_value& type, const preheat_axis* axes);

// Describes a value as the tuple (kind, dtype's name, sizes, dynamic, the number or string or None).
nb::tuple Describe(const preheat_value& value);

// Decodes text from a model file. Bytes that are not UTF-8 are kept as surrogates, as in file names.
nb::str Text(const char* text);

}  // namespace preheat::python
