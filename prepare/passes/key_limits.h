// Turns conditions on the keys of an attention node into its operands first_keys and key_ends.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "prepare/passes/mask_terms.h"
#include "prepare/passes/rewrite.h"

namespace preheat {

// A key is visible only where the term is not zero, or, if `holds` is false, only where it is zero.
struct KeyCondition {
  MaskTerm term;
  bool holds;
};

// Finds the constant masks in which each row shows one run of keys. It reads each constant once.
class MaskTables {
 public:
  struct Table {
    Value* firsts;  // Both have the mask's shape, but one element in each row.
    Value* ends;
    double nonzero;  // The number that all elements other than zero have, or NaN if they differ.
  };

  // `mask` is such a constant, or is cut from one by slices and gathers, which are then applied to the limits too.
  std::optional<Table> Find(Builder& b, const Value* mask, bool holds, int steps_left = 8);

 private:
  std::map<std::pair<const Value*, bool>, std::optional<Table>> scanned_;
};

// Collects conditions that must all hold.
class KeyLimits {
 public:
  KeyLimits(Rewriter& b, MaskTables& tables) : b_(b), tables_(tables) {}

  void Add(const KeyCondition& condition);

  // The first two are null if no condition limits that side.
  Value* firsts() const { return firsts_; }
  Value* ends() const { return ends_; }
  // Returns where the conditions hold that are no limits, as bool. It is null if there are none.
  Value* EmitRest();
  // Whether some condition has become a limit, or was found to hold everywhere.
  bool has_gained() const { return has_gained_; }

 private:
  bool AddParts(const MaskTerm& term, bool holds);
  bool AddComparison(const MaskTerm& term, BinaryOp op, bool holds);
  bool AddLess(const MaskTerm& x, const MaskTerm& y, bool or_equal);
  bool AddBound(MaskTerm x, bool is_upper, bool or_equal, Value* bound);
  bool AddTable(const MaskTerm& term, bool holds);
  void Limit(bool is_end, Value* limit);
  Value* EmitInteger(const MaskTerm& term);
  Value* EmitTruth(const KeyCondition& condition);

  Rewriter& b_;
  MaskTables& tables_;
  int steps_left_ = 64;
  Value* firsts_ = nullptr;
  Value* ends_ = nullptr;
  std::vector<KeyCondition> rest_;
  bool has_gained_ = false;
};

// Returns the number that all elements of a term are, if it repeats a constant scalar.
std::optional<double> RepeatedNumber(SizeFacts& sizes, const MaskTerm& term);

}  // namespace preheat
