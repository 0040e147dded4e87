// Lets a build keep only the lowerings that given models use. See cmake/selection.cmake.
#pragma once

#include <array>
#include <string_view>

#include "prepare/import/operators/op_call.h"

namespace preheat {

// Returns the error for something that this build omits. `what` is a phrase such as "the operator 'aten::add.out'".
inline Error LeftOut(std::string_view what) {
  return Unsupported("{} was left out of this build: add the model to PREHEAT_MODELS", what);
}

#if defined(PREHEAT_SELECTED_OPERATORS)

// Whether this build keeps the operator or backend, which is named as `preheat operators` prints it.
constexpr bool IsSelected(std::string_view name) {
  for (const std::string_view selected : {PREHEAT_SELECTED_OPERATORS}) {
    if (selected == name) return true;
  }
  return false;
}

inline void RefuseLeftOut(OpCall& call) { call.b.Fail(LeftOut("the operator " + Quote(call.op().name))); }

// Returns the table with each unselected operator's lowering replaced by one that reports the omission. Nothing then
// refers to the real lowering, so the compiler drops it.
template <size_t kCount>
constexpr std::array<Operator, kCount> KeepSelected(const Operator (&table)[kCount]) {
  std::array<Operator, kCount> rows = {};
  for (size_t i = 0; i < kCount; ++i) {
    rows[i] = IsSelected(table[i].name) ? table[i] : Operator{table[i].name, RefuseLeftOut, table[i].form};
  }
  return rows;
}

template <const auto& kTable>
OperatorTable Selected() {
  static constexpr auto kRows = KeepSelected(kTable);
  return kRows;
}

#else

constexpr bool IsSelected(std::string_view /*name*/) { return true; }

template <const auto& kTable>
OperatorTable Selected() {
  return kTable;
}

#endif

}  // namespace preheat
