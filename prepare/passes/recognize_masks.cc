#include "prepare/passes/recognize_masks.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/operands.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/where.h"
#include "prepare/passes/attention_operands.h"
#include "prepare/passes/key_limits.h"

namespace preheat {
namespace {

constexpr int kMaxSteps = 8;

// A term of a mask that is 0 where all its conditions hold, and elsewhere a number that hides the key.
struct Switch {
  double fill = 0;
  std::vector<KeyCondition> conditions;
};

std::optional<Switch> MatchSwitch(Rewriter& b, MaskTables& tables, MaskTerm term) {
  Switch found;
  bool is_cast = false;  // A cast may round a finite number.
  const auto takes = [&](double fill) {
    const bool fits =
        fill <= kHighestHidingMask && (found.fill == 0 || found.fill == fill) && (!is_cast || std::isinf(fill));
    if (fits) found.fill = fill;
    return fits;
  };
  for (int step = 0; step < kMaxSteps && IsFloat(term.value->type.dtype); ++step) {
    term = term.BeforeViews(b.sizes);
    if (RepeatedNumber(b.sizes, term) == 0) return found.fill != 0 ? std::optional(found) : std::nullopt;
    if (term.ComputedBy(kCast) != nullptr) {
      is_cast = true;
      term = term.Operand(0);
      continue;
    }
    const auto fills = [&](size_t choice) { return takes(RepeatedNumber(b.sizes, term.Operand(choice)).value_or(0)); };
    const size_t filled = term.ComputedBy(kWhere) == nullptr ? 0 : fills(1) ? 1 : fills(2) ? 2 : 0;
    if (filled == 0) {
      const std::optional<MaskTables::Table> table = tables.Find(b, term.value, /*holds=*/false);
      if (!table || !takes(table->nonzero)) break;
      found.conditions.push_back({term, /*holds=*/false});
      return found;
    }
    found.conditions.push_back({term.Operand(0), /*holds=*/filled == 2});
    term = term.Operand(3 - filled);
  }
  return std::nullopt;
}

Value* Recognize(Rewriter& b, Node& node, MaskTables& tables) {
  Value* mask = node.Is(kAttention) ? node.input(attention_input::kMask) : nullptr;
  if (mask == nullptr || node.operand_count() > attention_input::kMask + 1) return nullptr;
  Dynamic<AttentionAttributes> attention(node);
  // A dynamic mask with a lower bound than the keys may have a size of 1, and then stands for all of them.
  const int64_t columns = mask->type.rank > 0 ? mask->type.size(-1) : 1;
  if (attention.blind_mask != 0 || columns != node.input(attention_input::kKeys)->type.size(-2)) return nullptr;

  const std::vector<MaskTerm> addends = AddendsOf(b.sizes, mask);
  std::vector<MaskTerm> others;
  KeyLimits limits(b, tables);
  for (const MaskTerm& addend : addends) {
    const std::optional<Switch> found = MatchSwitch(b, tables, addend);
    // A finite number hides nothing from a query that sees no key, and then it matters what else is added.
    const auto is_negligible = [&](const MaskTerm& other) { return &other == &addend || IsModerate(other.value); };
    if (!found || (std::isfinite(found->fill) &&
                   (attention.causal != 0 || !std::all_of(addends.begin(), addends.end(), is_negligible)))) {
      others.push_back(addend);
      continue;
    }
    if (std::isfinite(found->fill)) attention.blind_mask = found->fill;
    for (const KeyCondition& condition : found->conditions) limits.Add(condition);
  }
  if (!limits.has_gained() || (attention.mask_fills != 0 && !others.empty())) return nullptr;

  const DType dtype = mask->type.dtype;
  Value* shown = limits.EmitRest();
  Value* rest = shown != nullptr ? Where(b, shown, b.Real(0, dtype), b.Real(-HUGE_VAL, dtype)) : nullptr;
  for (const MaskTerm& other : others) {
    Value* addend = Cast(b, other.Emit(b), dtype);
    rest = rest != nullptr ? Binary(b, BinaryOp::kAdd, addend, rest) : addend;
  }
  Values operands = AttentionOperands(node);
  operands[attention_input::kMask] = rest;
  operands[attention_input::kFirstKeys] = limits.firsts();
  operands[attention_input::kKeyEnds] = limits.ends();
  return b.Add(kAttention, operands, attention);
}

}  // namespace

Error RecognizeMasks(Graph& graph, Method& method) {
  if (!graph.MayHave({&kAttention})) return {};
  MaskTables tables;
  return ApplyRules(graph, method, {}, {[&](Rewriter& b, Node& node) { return Recognize(b, node, tables); }});
}

}  // namespace preheat
