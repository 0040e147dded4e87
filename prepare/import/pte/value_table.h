// Decodes and checks a method's table of values. Each value is a mutable cell, which instructions name by index.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "prepare/graph/graph.h"
#include "prepare/import/pte/container.h"
#include "prepare/import/unsupported_list.h"

namespace preheat::pte {

using Indices = std::vector<int>;
inline constexpr int kNoCell = -1;

// A memory id, and an offset within that memory.
using Address = std::pair<uint32_t, uint64_t>;

struct Cell {
  enum class Kind : uint8_t { kNone, kTensor, kInt, kBool, kDouble, kString, kList, kBoolList, kDoubleList };

  bool is_tensor() const { return kind == Kind::kTensor; }
  bool is_number() const { return kind == Kind::kInt || kind == Kind::kBool || kind == Kind::kDouble; }
  bool is_constant() const { return has_contents && !address; }
  // The type has no dtype unless the cell is a supported tensor.
  const TensorType& type() const;

  Kind kind = Kind::kNone;
  bool is_input = false;
  bool written = false;  // An instruction writes the cell, so the value stored in the file is meaningless.
  bool read = false;     // An instruction reads the cell.

  int64_t integer = 0;  // The value of an int or a bool.
  double real = 0;
  std::string_view text;        // A string, or a tensor's name.
  Indices items;                // A kList's items: cells that are not lists, or kNoCell for None.
  std::vector<double> numbers;  // The items of a kBoolList or a kDoubleList.

  const wire::Tensor* tensor = nullptr;
  std::shared_ptr<const TensorType> shared_type;  // A type is large, so the cells with equal ones share it.
  std::optional<Address> address;
  bool external = false;
  bool has_contents = false;  // The program or a data file stores the tensor's elements.
};

using Cells = std::vector<Cell>;

// Decodes all cells. A tensor of an unsupported type is added to `unsupported` and is left without a dtype.
Expected<Cells> DecodeCells(const wire::Method& method, Budget& budget, UnsupportedList& unsupported);

// Decodes a list of cell indices, and checks that each is in range.
Expected<Indices> DecodeIndices(const flatbuffers::Vector<int32_t>* stored, size_t cell_count, Budget& budget);

}  // namespace preheat::pte
