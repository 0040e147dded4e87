// A method's values, checked and in plain form. They are mutable cells, which instructions name by index.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "prepare/graph/graph.h"
#include "prepare/import/pte/container.h"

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

  Kind kind = Kind::kNone;
  bool is_input = false;
  bool written = false;  // It is the result of some instruction, so what is stored for it means nothing.
  bool read = false;     // By some instruction.

  int64_t integer = 0;  // Of an int or a bool.
  double real = 0;
  std::string_view text;        // A string, or a tensor's name.
  Indices items;                // Of a kList: cells that are not lists, or kNoCell for None.
  std::vector<double> numbers;  // Of the other lists.

  const wire::Tensor* tensor = nullptr;
  TensorType type;
  std::optional<Address> address;
  bool external = false;
  bool has_contents = false;  // In the program or in a data file.
};

using Cells = std::vector<Cell>;

// Everything that a method asks for and Preheat lacks, so that one message can list it all.
class Gaps {
 public:
  // `advice` is a literal, and is given once.
  void Add(const std::string& what, std::string_view advice = {});
  Error ToError() const;

 private:
  std::map<std::string, size_t> counts_;
  std::set<std::string_view> advice_;
};

// A tensor whose type is unsupported joins `gaps`, and has no dtype.
Expected<Cells> DecodeCells(const wire::Method& method, Budget& budget, Gaps& gaps);

// The indices, if each names a cell.
Expected<Indices> DecodeIndices(const flatbuffers::Vector<int32_t>* stored, size_t cell_count, Budget& budget);

}  // namespace preheat::pte
