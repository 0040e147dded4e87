// The rows of the table of composite operators.
#pragma once

#include "prepare/import/eager/operators/operators.h"

namespace preheat::eager {

class CompositeCall;

// The rule that gives a result's dtype, which a .pte declares but a call in eager PyTorch does not. An argument named
// `dtype` overrides it.
enum class DTypeRule : uint8_t {
  kSame,           // The dtype of argument 0.
  kFloat,          // The dtype of argument 0, but f32 if that is an integer or bool.
  kReal,           // The dtype of argument 0, but that of its parts if it is complex.
  kComplex,        // The complex dtype whose parts have the dtype of argument 0.
  kTotal,          // The dtype of argument 0, but i64 if that is an integer or bool.
  kPromoted,       // The promoted dtype of the first two arguments, or of the items of a list in argument 0.
  kPromotedFloat,  // The promoted dtype, but f32 if that is an integer or bool.
  kBool,
  kIndex,         // Always i64.
  kSameAndIndex,  // Two results: one of the dtype of argument 0, and i64 indices.
  kDefault,       // Always f32.
};

// Refers to a lowering in prepare/import/operators that takes the same arguments. In its name, "*" stands for the
// called operator's name without its overload. The default namespace is aten.
struct Shared {
  std::string FullName(const Signature& caller) const;

  const char* name = nullptr;
  DTypeRule dtype_rule = DTypeRule::kSame;
};

// A lowering written in C++. It returns the only result, or a list if there are several.
using CompositeLowering = Datum (*)(CompositeCall&);

struct Definition {
  enum class Kind : uint8_t { kShared, kDecomposition, kFunction };

  constexpr Definition(const char* text, Shared row, Sharing shares = Sharing::kNever)
      : schema(text), kind(Kind::kShared), body(row.name), dtype_rule(row.dtype_rule), sharing(shares) {}
  constexpr Definition(const char* text, const char* expression, Sharing shares = Sharing::kNever)
      : schema(text), kind(Kind::kDecomposition), body(expression), sharing(shares) {}
  constexpr Definition(const char* text, CompositeLowering function, Sharing shares = Sharing::kNever)
      : schema(text), kind(Kind::kFunction), lower(function), sharing(shares) {}

  // The schema lists the names, the parameters and, unless it is 1, the number of results, as in "max.dim min.dim(self,
  // dim, keepdim=False) -> 2". The default namespace is aten. Helpers that only decompositions may call are in the
  // namespace `own`. In-place and out variants are derived automatically.
  const char* schema;
  Kind kind;
  const char* body = "";  // The name of a shared lowering, or a lowering in the language of decomposition.h.
  DTypeRule dtype_rule = DTypeRule::kSame;
  CompositeLowering lower = nullptr;
  Sharing sharing;
};

// A Definition as the library holds it. Its texts follow the rows of its table and are found by their distance, since
// each pointer would cost a relocation of three times its size, and time when the library is loaded.
struct StoredDefinition {
  const char* schema() const { return reinterpret_cast<const char*>(this) + schema_distance; }
  const char* body() const { return reinterpret_cast<const char*>(this) + body_distance; }

  CompositeLowering lower;
  uint16_t schema_distance;
  uint16_t body_distance;
  Definition::Kind kind;
  DTypeRule dtype_rule;
  Sharing sharing;
};

using Definitions = Span<const StoredDefinition>;

template <const auto& kRows>
struct StoredTable {
  static constexpr size_t kTextBytes = [] {
    size_t bytes = 0;
    for (const Definition& row : kRows)
      bytes += std::string_view(row.schema).size() + std::string_view(row.body).size() + 2;
    return bytes;
  }();

  constexpr StoredTable() {
    size_t end = 0;
    for (size_t i = 0; i < std::size(kRows); ++i) {
      const auto store = [&](const char* letters) {
        const size_t distance = sizeof(rows) - i * sizeof(StoredDefinition) + end;
        while (*letters != '\0') text[end++] = *letters++;
        ++end;
        return static_cast<uint16_t>(distance);
      };
      const Definition& row = kRows[i];
      rows[i] = {row.lower, store(row.schema), store(row.body), row.kind, row.dtype_rule, row.sharing};
    }
  }

  StoredDefinition rows[std::size(kRows)] = {};
  char text[kTextBytes] = {};
};

// Converts an array of Definition at compile time.
template <const auto& kRows>
Definitions Stored() {
  static constexpr StoredTable<kRows> kTable;
  static_assert(sizeof(kTable) <= UINT16_MAX, "the table is too large for its distances: split its file");
  return kTable.rows;
}

// Each of these tables is defined in the source file of the same name.
Definitions AffineDefinitions();
Definitions AttentionDefinitions();
Definitions BitDefinitions();
Definitions CalculusDefinitions();
Definitions ContractionDefinitions();
Definitions CreationDefinitions();
Definitions DetectionDefinitions();
Definitions ElementwiseDefinitions();
Definitions FourierDefinitions();
Definitions IndexingDefinitions();
Definitions LayerDefinitions();
Definitions LinearAlgebraDefinitions();
Definitions LossDefinitions();
Definitions PackedDefinitions();
Definitions PackedSequenceDefinitions();
Definitions PropertyDefinitions();
Definitions QuantizedDefinitions();
Definitions RearrangingDefinitions();
Definitions RecurrentDefinitions();
Definitions ReductionDefinitions();
Definitions SpecialDefinitions();
Definitions SpectralDefinitions();
Definitions StatisticsDefinitions();
Definitions ViewDefinitions();

}  // namespace preheat::eager
