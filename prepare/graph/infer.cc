#include "prepare/graph/infer.h"

#include <algorithm>

#include "kernels/common/elements.h"

namespace preheat {
namespace {

// Returns the smallest type that can hold a value of either type.
Expected<TensorType> Join(const TensorType& a, const TensorType& b) {
  if (a.dtype != b.dtype || a.rank != b.rank) return BadModel("{} and {} cannot be one result", a, b);
  TensorType joined = TensorType::Of(a.dtype, a.shape());
  joined.dynamism =
      std::max({a.dynamism, b.dynamism, SameShape(a.shape(), b.shape()) ? Dynamism::kStatic : Dynamism::kBounded});
  for (int axis = 0; axis < a.rank; ++axis) joined.sizes[axis] = std::max(a.sizes[axis], b.sizes[axis]);
  if (!joined.IsValid()) return BadModel("the join of {} and {} is too large", a, b);
  return joined;
}

bool IsScalar(const Value* value, DType dtype) {
  return value != nullptr && value->type.rank == 0 && value->type.dtype == dtype;
}

Expected<std::vector<TensorType>> InferCond(const Node& node) {
  if (node.inputs.size() != 1 || !IsScalar(node.input(0), DType::kBool) || node.regions.size() != 2 ||
      node.regions[0]->results().size() != node.regions[1]->results().size()) {
    return BadModel("a cond needs a bool scalar, and two branches with as many results");
  }
  std::vector<TensorType> types(node.regions[0]->results().size());
  for (size_t i = 0; i < types.size(); ++i) {
    PREHEAT_ASSIGN(types[i], Join(node.regions[0]->results()[i]->type, node.regions[1]->results()[i]->type));
  }
  return types;
}

Expected<std::vector<TensorType>> InferLoop(const Node& node) {
  if (!IsScalar(node.input(0), DType::kI64) || node.regions.size() != 1 ||
      node.regions[0]->parameters.size() != node.inputs.size() ||
      !IsScalar(node.regions[0]->parameters[0], DType::kI64) ||
      node.regions[0]->results().size() + 1 != node.inputs.size()) {
    return BadModel("a loop needs an i64 count, and a body from an index and the carries to the next carries");
  }
  if (node.attributes<LoopAttributes>().is_while != 0 && !IsScalar(node.input(1), DType::kBool)) {
    return BadModel("the first carry of a while loop must be a bool scalar");
  }
  std::vector<TensorType> types;
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    TensorType& carry = node.regions[0]->parameters[i]->type;
    for (const Value* stored : {node.inputs[i], node.regions[0]->results()[i - 1]}) {
      PREHEAT_ASSIGN(const TensorType joined, Join(carry, stored->type));
      if (!carry.is_static()) {
        carry = joined;
      } else if (stored->type.is_static() && !joined.is_static()) {
        return BadModel("a loop's carry of {} cannot hold {}", carry, stored->type);
      }
    }
    types.push_back(carry);
  }
  return types;
}

Dynamism DynamismOfResults(const Node& node) {
  Dynamism dynamism =
      node.dynamic_words.empty() && !node.kernel->shape_from_data ? Dynamism::kStatic : Dynamism::kBounded;
  for (const Value* input : node.inputs) {
    if (input != nullptr) dynamism = std::max(dynamism, input->type.dynamism);
  }
  return dynamism;
}

std::string DescribeOperands(const Node& node) {
  std::string text;
  for (size_t i = 0; i < node.operand_count(); ++i) {
    text += (i == 0 ? "" : ", ") + (node.inputs[i] != nullptr ? ToString(node.inputs[i]->type) : "_");
  }
  return Format("{}({})", node.kernel->name, text);
}

Expected<std::vector<TensorType>> InferKernel(Node& node) {
  for (size_t i = 0; i < node.dynamic_words.size(); ++i) {
    const Value* scalar = node.inputs[node.operand_count() + i];
    if (!IsScalar(scalar, DType::kI64) || node.dynamic_words[i] >= node.attribute_words.size()) {
      return BadModel("{}: an attribute can be bound only to an i64 scalar", node.kernel->name);
    }
    if (scalar->estimate) node.attribute_words[node.dynamic_words[i]] = scalar->estimate->integer;
  }
  Results results;
  const Error error = InferResults(NodeCall(node).call, results);
  if (!error.ok()) {
    const Code code = error.code() == Code::kInvalidArgument ? Code::kInvalidModel : error.code();
    return Error(code, "{}: {}", DescribeOperands(node), error.message());
  }
  std::vector<TensorType> types;
  for (size_t i = 0; i < results.size(); ++i) {
    types.push_back(results[i]);
    if (results[i].rank > 0) types.back().dynamism = DynamismOfResults(node);
  }
  return types;
}

// Estimates a scalar result by running the kernel on the estimates of its scalar inputs.
std::optional<Estimate> EstimateResult(const Node& node) {
  const Kernel& kernel = *node.kernel;
  if (kernel.run == nullptr || !(kernel.elementwise || kernel.reads_only_shapes) || kernel.scratch != nullptr ||
      kernel.random || node.output()->type.rank != 0 || !IsReal(node.output()->type.dtype) ||
      !node.dynamic_words.empty()) {
    return std::nullopt;
  }
  NodeCall operands(node);
  Call call = operands.call;
  struct Cell {
    alignas(kAlignment) std::byte bytes[2 * kOverreadBytes] = {};
  };
  std::vector<Cell> cells(node.inputs.size() + 1);
  std::vector<Tensor> inputs(call.inputs.begin(), call.inputs.end());
  bool exact = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value* input = node.inputs[i];
    if (input == nullptr) continue;
    exact = exact && input->type.is_static();
    if (kernel.reads_only_shapes) continue;
    if (!input->estimate) return std::nullopt;
    exact = exact && input->estimate->exact;
    inputs[i].data = cells[i].bytes;
    IsFloat(input->type.dtype) ? Store(input->estimate->real, inputs[i]) : Store(input->estimate->integer, inputs[i]);
  }
  Tensor result = call.output();
  result.data = cells.back().bytes;
  call.inputs = inputs;
  call.outputs = {&result, 1};
  if (!kernel.run(call).ok()) return std::nullopt;
  return Estimate{Load<int64_t>(result), Load<double>(result), exact};
}

}  // namespace

NodeCall::NodeCall(const Node& node) {
  const size_t input_count = node.operand_count();
  layouts_.resize(input_count + node.outputs.size());
  for (size_t i = 0; i < layouts_.size(); ++i) {
    const Value* value = i < input_count ? node.inputs[i] : node.outputs[i - input_count];
    if (value != nullptr) layouts_[i] = LocalTensor(TensorType::Of(value->type.dtype, value->type.shape()), nullptr);
    tensors_.push_back(static_cast<const Tensor&>(layouts_[i]));
  }
  call.kernel = node.kernel;
  call.inputs = {tensors_.data(), input_count};
  call.outputs = {tensors_.data() + input_count, node.outputs.size()};
  call.attribute_words = node.attribute_words;
  call.sizes_are_bounds = DynamismOfResults(node) != Dynamism::kStatic;
}

Error Infer(Graph& graph, Node& node) {
  if (node.Is(kYield)) return {};
  PREHEAT_ASSIGN(const std::vector<TensorType> types, node.Is(kCond)   ? InferCond(node)
                                                      : node.Is(kLoop) ? InferLoop(node)
                                                                       : InferKernel(node));
  for (size_t i = 0; i < types.size(); ++i) {
    if (i == node.outputs.size()) graph.AddOutput(node, types[i]);
    Value& output = *node.outputs[i];
    const TensorType declared = std::exchange(output.type, types[i]);
    if (output.pinned && !output.type.is_static()) PREHEAT_TRY(Declare(output, declared));
  }
  if (types.size() == 1) node.output()->estimate = EstimateResult(node);
  return {};
}

bool Accepts(const Kernel& kernel, const Node& node) {
  NodeCall operands(node);
  operands.call.kernel = &kernel;
  Results results;
  return InferResults(operands.call, results).ok() && results.size() == node.outputs.size();
}

Error Declare(Value& value, const TensorType& declared) {
  TensorType& type = value.type;
  const bool both_static = type.is_static() && declared.is_static();
  if (type.dtype != declared.dtype || type.rank != declared.rank ||
      (both_static && !SameShape(type.shape(), declared.shape()))) {
    return BadModel("the file declares a result of {}, but it comes to {}", declared, type);
  }
  if (type.is_static() || value.producer == nullptr) return {};
  TensorType merged = TensorType::Of(type.dtype, declared.shape());
  if (!declared.is_static()) {
    PREHEAT_ASSIGN(merged, Join(type, declared));
    merged.dynamism = type.dynamism;
  }
  value.pinned = value.pinned || merged.is_static() || !SameShape(merged.shape(), type.shape());
  type = merged;
  return {};
}

}  // namespace preheat
