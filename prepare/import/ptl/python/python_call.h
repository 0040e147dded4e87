#pragma once

#include "prepare/import/ptl/eager.h"
#include "prepare/import/ptl/python/python.h"

namespace preheat::ptl {

// One call of a PythonOperator. Reading an argument of another kind fails the machine and gives a harmless value.
class PythonCall {
 public:
  PythonCall(Machine& machine, const Items& arguments) : m(machine), arguments_(arguments) {}

  Machine& m;

  size_t size() const { return arguments_.size(); }
  Item operator[](size_t i) const { return i < size() ? arguments_[i] : Item::None(); }

  // Int, IntOr and Text fail the machine if the argument is known only at run time.
  int64_t Int(size_t i);
  int64_t IntOr(size_t i, int64_t fallback) { return (*this)[i].Is(Kind::kNone) ? fallback : Int(i); }
  std::string_view Text(size_t i);

  // Sequence and Dict return a container's items, and charge the budget for one pass over them.
  const Items& Sequence(size_t i);
  const Items& Dict(size_t i);
  Item NewList(Items items) { return m.heap.New(Kind::kList, std::move(items)); }

 private:
  const Items& arguments_;
};

// Applies Python's arithmetic to two numbers. The result is computed at once if both are known.
Item Arithmetic(Machine& m, BinaryOp op, const Item& x, const Item& y);
Item Not(Machine& m, const Item& x);
// Converts a number as Python's bool(), int() or float() does, for kBool, kI64 or kF64.
Item Convert(Machine& m, const Item& x, DType dtype);
// Implements Python's ==. The result is a run-time value if a compared number is.
Item Equal(Machine& m, const Item& x, const Item& y);

// Sets a key among the entries of a dict.
void PutEntry(Machine& m, Items& entries, const Item& key, const Item& value);

// Returns the positions that Python's [start:stop:step] selects, where those are arguments 1 to 3.
std::vector<size_t> SlicePositions(PythonCall& call, size_t size);
// Returns the position that Python's [index] selects. Fails the machine if the index is out of range.
size_t Position(Machine& m, int64_t index, size_t size);

}  // namespace preheat::ptl
