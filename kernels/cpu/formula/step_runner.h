// Computes one step of a formula on a block that lies in the level 1 cache.
#pragma once

#include "kernels/cpu/formula/element_loops.h"

namespace preheat {

// A source or the result of a step. The stride leads from one row to the next, and counts elements.
struct TypedRows {
  std::byte* data;
  int64_t stride;
  DType dtype;
  bool repeats;  // Each row of a source is one element, which stands for all its columns.
};

// Room for `slot_bytes` each, for the sources and the result of a step that has to be converted.
struct ConversionSlots {
  std::byte* first;
  int64_t slot_bytes;
};

// The choice of loops for a checked step.
class StepRunner {
 public:
  StepRunner() = default;
  StepRunner(const FormulaStep& step, const DType* source_types);

  // How many ConversionSlots it needs, each for a block of f32.
  int conversion_count() const { return conversion_count_; }
  // Whether it is slow on short rows that do not follow each other in memory.
  bool wants_long_rows() const { return method_ >= Method::kElementLoop || conversion_count_ > 0; }

  // The list of sources may be changed. They may be read kOverreadBytes too far. One may be the result itself.
  void Run(const FormulaStep& step, const TypedRows** sources, const TypedRows& result, int64_t rows, int64_t columns,
           ConversionSlots slots) const;

 private:
  enum class Method : uint8_t { kF32, kF16, kElementLoop, kHalfCast, kPrimitive };

  void Compute(const FormulaStep& step, const TypedRows** sources, const TypedRows& result, int64_t rows,
               int64_t columns) const;

  ElementLoops::Loop loop_;
  Method method_;
  uint8_t conversion_count_;
};

// Whether a step has a faster loop than its primitive's portable kernel.
bool HasFastLoop(const FormulaStep& step, DType last_source);

}  // namespace preheat
