// Writes a well-typed sketch, statement by statement, with seeded choices.
#pragma once

#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "support/error.h"
#include "tests/random_graphs/sketch.h"

namespace preheat::random_graphs {

using Integers = std::vector<int64_t>;

// The size of an axis. Two extents that compare equal are equal in every call.
struct Extent {
  Extent(int64_t size = 1) : bound(size) {}  // NOLINT(google-explicit-constructor)
  // Returns a dynamic size that equals no other. The first value that has it becomes its witness.
  static Extent Varying(int64_t bound);
  // Returns a result's extent of this size, which is dynamic if this extent is.
  Extent Resized(int64_t size) const { return known() ? Extent(size) : Varying(size); }

  bool known() const { return witness.empty(); }
  bool operator==(const Extent& other) const { return bound == other.bound && witness == other.witness; }

  int64_t bound;
  std::string witness;  // The text of a node that reads this size at run time.
};

using Extents = std::vector<Extent>;

// A value of the graph. The default is an absent operand.
struct Item {
  int rank() const { return static_cast<int>(shape.size()); }
  bool is_static() const;
  int64_t count() const;  // The number of elements at the bounds.
  std::string type() const;

  std::string name = "_";
  DType dtype = DType::kNone;
  Extents shape = {};
};

using Items = std::vector<Item>;

class Writer {
 public:
  explicit Writer(uint32_t seed);

  // These functions make seeded random choices.
  int Between(int64_t low, int64_t high) { return static_cast<int>(low + random_() % (high - low + 1)); }
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  bool OneIn(size_t odds) { return Below(odds) == 0; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }
  // Usually returns the first argument, and sometimes the second, which turns a pattern into a near miss.
  template <typename T>
  T Mostly(T usual, T other) {
    return OneIn(14) ? other : usual;
  }
  Integers Permutation(int rank);
  std::string AnyOrder(int rank);  // Returns a dim order to append to a type, or often nothing.
  DType AnyFloat() { return OneIn(8) ? OneOf({DType::kF16, DType::kBF16, DType::kF64}) : main_float_; }
  DType AnyDType();
  // Returns a size that is usually small, and otherwise near the width of a vector or a tile.
  int64_t AnySize();
  Extent AnyExtent();  // May return one of the inputs' dynamic sizes.
  bool is_large() const { return is_large_; }
  int64_t most_elements() const { return is_large_ ? 40000 : 1500; }

  // These functions add values that no node computes.
  Item Input(DType dtype, const Extents& shape);
  Item Constant(DType dtype, const Extents& shape, double low, double high);
  Item Constant(DType dtype, const Extents& shape);
  static Item Number(DType dtype, double number) { return {Format("{}({})", dtype, number), dtype}; }
  Item Count();  // An i64 input from 0 to kMaxCount.
  // Returns a value of exactly this type: an earlier one, an input or a constant.
  Item Exactly(DType dtype, const Extents& shape);
  Item BroadcastingTo(DType dtype, const Extents& shape);

  // Adds `node`, which gives these types, and puts its results in scope.
  Items EmitAll(Items results, const std::string& node);
  Item Emit(DType dtype, Extents shape, const std::string& node) {
    return EmitAll({{"", dtype, std::move(shape)}}, node)[0];
  }
  std::string NewName() { return Format("%v{}", name_count_++); }
  // Returns a size as the text of an attribute, which is dynamic if the size varies.
  std::string SizeText(const Extent& size);
  std::string SizesText(const Extents& shape);

  // These functions add the commonest nodes.
  Item Unary(const std::string& op, const Item& x);
  Item Binary(const std::string& op, const Item& x, const Item& y);
  Item Binary(const std::string& op, const Item& x, double number) { return Binary(op, x, Number(x.dtype, number)); }
  Item Commuted(const std::string& op, const Item& x, const Item& y) {
    return OneIn(2) ? Binary(op, x, y) : Binary(op, y, x);
  }
  Item Where(const Item& condition, const Item& x, const Item& y);
  Item Cast(const Item& x, DType dtype);
  Item AsFloat(const Item& x) { return IsFloat(x.dtype) ? x : Cast(x, AnyFloat()); }
  Item Reduce(const std::string& op, const Item& x, int64_t axes, bool keep_axes);
  Item MatMul(const Item& x, const Item& y, const Item& bias = {});
  Item Permute(const Item& x, const Integers& axes);
  Item Transpose(const Item& x, int first, int second);
  Item Reshape(const Item& x, const Extents& shape);
  Item Unsqueeze(const Item& x, int axis);
  Item Broadcast(const Item& x, const Extents& shape);
  Item Slice(const Item& x, int axis, int64_t start, int64_t stop, int64_t step = 1);
  Item Select(const Item& x, int axis, int64_t index);
  Item Concat(const Items& parts, int axis);

  // These functions return a value that depends on x and has the wanted form.
  Item WithRank(Item x, int low, int high);
  Item WithKnownSize(const Item& x, int axis);
  Item Refit(const Item& x, DType dtype, const Extents& shape);

  Sketch sketch;
  Items scope;

 private:
  bool CanBeInput(const Extents& shape) const;

  std::mt19937 random_;
  DType main_float_;
  bool is_large_;
  Extents varying_;
  Item count_;
  int name_count_ = 0;
};

}  // namespace preheat::random_graphs
