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
  constexpr Definition(const char* text, Shared row, Sharing shares = Sharing::kNever)
      : schema(text), shared(row), sharing(shares) {}
  constexpr Definition(const char* text, const char* expression, Sharing shares = Sharing::kNever)
      : schema(text), decomposition(expression), sharing(shares) {}
  constexpr Definition(const char* text, CompositeLowering function, Sharing shares = Sharing::kNever)
      : schema(text), lower(function), sharing(shares) {}

  // The schema lists the names, the parameters and, unless it is 1, the number of results, as in "max.dim min.dim(self,
  // dim, keepdim=False) -> 2". The default namespace is aten. Helpers that only decompositions may call are in the
  // namespace `own`. In-place and out variants are derived automatically.
  const char* schema;
  Shared shared;
  const char* decomposition = nullptr;  // A lowering in the language that decomposition.h describes.
  CompositeLowering lower = nullptr;
  Sharing sharing;
};

using Definitions = Span<const Definition>;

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
