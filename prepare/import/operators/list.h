#pragma once

#include <string_view>
#include <vector>

#include "prepare/import/operators/op_call.h"

namespace preheat {

// Each is defined by the file of its name.
OperatorTable ActivationOperators();
OperatorTable ArithmeticOperators();
OperatorTable AttentionOperators();
OperatorTable ComplexOperators();
OperatorTable ConvolutionOperators();
OperatorTable CopyOperators();
OperatorTable CreationOperators();
OperatorTable FourierOperators();
OperatorTable IndexingOperators();
OperatorTable LanguageModelOperators();
OperatorTable LogicOperators();
OperatorTable MatMulOperators();
OperatorTable MathOperators();
OperatorTable NormalizationOperators();
OperatorTable NumberOperators();
OperatorTable PoolingOperators();
OperatorTable QuantizedOperators();
OperatorTable RandomOperators();
OperatorTable RearrangingOperators();
OperatorTable ReductionOperators();
OperatorTable ResamplingOperators();
OperatorTable SortingOperators();
OperatorTable ViewOperators();

// Null if there is no lowering of this name.
const Operator* FindOperator(std::string_view name);

// Sorted by name.
const std::vector<const Operator*>& AllOperators();

}  // namespace preheat
