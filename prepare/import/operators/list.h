#pragma once

#include <string_view>
#include <vector>

#include "prepare/import/operators/op_call.h"

namespace preheat {

// Each of these tables is defined in the source file of the same name.
OperatorTable ActivationOperators();
OperatorTable ArithmeticOperators();
OperatorTable AttentionOperators();
OperatorTable ComplexOperators();
OperatorTable ConvolutionOperators();
OperatorTable CopyOperators();
OperatorTable CortexMOperators();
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

// Returns the operator with this full name, or null if there is none.
const Operator* FindOperator(std::string_view name);

// Returns all operators, sorted by name.
const std::vector<const Operator*>& AllOperators();

}  // namespace preheat
