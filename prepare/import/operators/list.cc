#include "prepare/import/operators/list.h"

#include <algorithm>
#include <initializer_list>

namespace preheat {

const std::vector<const Operator*>& AllOperators() {
  static const std::vector<const Operator*> kSorted = [] {
    // clang-format off
    const std::initializer_list<OperatorTable> tables = {
        ActivationOperators(),
        ArithmeticOperators(),
        AttentionOperators(),
        ComplexOperators(),
        ConvolutionOperators(),
        CopyOperators(),
        CortexMOperators(),
        CreationOperators(),
        FourierOperators(),
        IndexingOperators(),
        LanguageModelOperators(),
        LogicOperators(),
        MatMulOperators(),
        MathOperators(),
        NormalizationOperators(),
        NumberOperators(),
        PoolingOperators(),
        QuantizedOperators(),
        RandomOperators(),
        RearrangingOperators(),
        ReductionOperators(),
        ResamplingOperators(),
        SortingOperators(),
        ViewOperators(),
    };
    // clang-format on
    std::vector<const Operator*> operators;
    for (const OperatorTable& table : tables) {
      for (const Operator& op : table) operators.push_back(&op);
    }
    std::sort(operators.begin(), operators.end(),
              [](const Operator* a, const Operator* b) { return std::string_view(a->name) < b->name; });
    return operators;
  }();
  return kSorted;
}

const Operator* FindOperator(std::string_view name) {
  const std::vector<const Operator*>& operators = AllOperators();
  const auto found = std::lower_bound(operators.begin(), operators.end(), name,
                                      [](const Operator* op, std::string_view wanted) { return op->name < wanted; });
  return found != operators.end() && (*found)->name == name ? *found : nullptr;
}

}  // namespace preheat
