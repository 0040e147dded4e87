#include "tests/support/lowering.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/common/elements.h"
#include "prepare/graph/evaluate.h"
#include "prepare/graph/infer.h"
#include "prepare/import/operators/list.h"

namespace preheat::testing {
namespace {

HostTensor DenseCopy(const Tensor& tensor) {
  HostTensor copy(TensorType::Of(tensor));
  CopyElements(tensor, copy);
  return copy;
}

// A graph of one region, with the true contents of each value beside it.
class Interpreter {
 public:
  explicit Interpreter(const LowerOptions& options) : options_(options) {}

  Builder& builder() { return builder_; }

  Argument Pass(const Given& given) {
    Argument argument{given.kind, nullptr, given.text, {}};
    for (const Given& item : given.items) argument.items.push_back(Pass(item));
    if (!given.tensor.present()) return argument;
    const HostTensor dense = DenseCopy(given.tensor);
    TensorType type = TensorType::Of(dense);
    if (given.kind == Argument::Kind::kNumber && !given.at_run_time) {
      argument.value = graph_.AddLiteral(type, dense.data);
      return argument;
    }
    if (options_.slack > 0 && type.rank > 0) {
      type.dynamism = Dynamism::kBounded;
      for (int axis = 0; axis < type.rank; ++axis) type.sizes[axis] += type.sizes[axis] == 1 ? 0 : options_.slack;
    }
    argument.value = graph_.AddParameter(region_, type);
    contents_[argument.value] = dense;
    return argument;
  }

  Expected<Lowered> Compute(const Values& results) {
    builder_.Yield(results);
    for (Node* node : Walk(region_)) Graph::EraseIfUnused(*node);
    Lowered lowered;
    for (const Node* node : Walk(region_)) {
      if (node->Is(kYield)) continue;
      PREHEAT_TRY(Run(*node).In(node->kernel->name));
      lowered.kernels.emplace_back(node->kernel->name);
    }
    for (const Value* result : results) {
      PREHEAT_ASSIGN(lowered.results.emplace_back(), Contents(result));
    }
    return lowered;
  }

 private:
  Expected<HostTensor> Contents(const Value* value) {
    if (value == nullptr) return HostTensor();
    if (!value->constant) return contents_.at(value);
    PREHEAT_ASSIGN(const Evaluated evaluated, Evaluate(*value));
    return DenseCopy(evaluated.tensor);
  }

  Error Run(const Node& node) {
    std::vector<HostTensor> operands;
    for (const Value* input : node.inputs) {
      PREHEAT_ASSIGN(operands.emplace_back(), Contents(input));
    }
    auto words = node.attribute_words;
    for (size_t i = 0; i < node.dynamic_words.size(); ++i) {
      words[node.dynamic_words[i]] = Load<int64_t>(operands[node.operand_count() + i]);
    }
    operands.resize(node.operand_count());
    PREHEAT_ASSIGN(const std::vector<HostTensor> outputs, RunWords(*node.kernel, operands, words));
    for (size_t i = 0; i < outputs.size(); ++i) contents_[node.outputs[i]] = DenseCopy(outputs[i]);
    return {};
  }

  LowerOptions options_;
  Graph graph_;
  Region& region_ = *graph_.AddRegion();
  Builder builder_{graph_, region_};
  std::unordered_map<const Value*, HostTensor> contents_;
};

}  // namespace

Given::Given(int64_t number) : Given(Kind::kNumber, HostTensor(Type(DType::kI64, {}))) { Store(number, tensor); }

Given Given::List(std::vector<Given> items) {
  Given list;
  list.kind = Kind::kList;
  list.items = std::move(items);
  return list;
}

Given Given::AtRunTime(Given number) {
  number.at_run_time = true;
  return number;
}

Expected<Lowered> TryLower(std::string_view name, const std::vector<Given>& arguments,
                           const std::vector<TensorType>& declared, const LowerOptions& options) {
  const Operator* op = FindOperator(name);
  if (op == nullptr) return Unsupported("{} has no lowering", name);
  Interpreter interpreter(options);
  std::vector<Argument> passed;
  passed.reserve(arguments.size());
  for (const Given& given : arguments) passed.push_back(interpreter.Pass(given));
  OpCall call(interpreter.builder(), *op, std::move(passed), declared);
  op->lower(call);
  PREHEAT_TRY(interpreter.builder().TakeError());

  Values results = call.results();
  for (size_t i = 0; i < std::min(results.size(), declared.size()); ++i) {
    if (results[i] != nullptr) PREHEAT_TRY(Declare(*results[i], declared[i]));
  }
  for (const auto& mutation : call.mutations()) results.push_back(mutation.second);
  return interpreter.Compute(results);
}

HostTensor LowerOne(std::string_view name, const std::vector<Given>& arguments, const std::vector<TensorType>& declared,
                    const LowerOptions& options) {
  const Expected<Lowered> lowered = TryLower(name, arguments, declared, options);
  if (lowered.ok() && !lowered->results.empty()) return lowered->results[0];
  ADD_FAILURE() << name << ": " << (lowered.ok() ? "there is no result" : lowered.error().message());
  return {};
}

::testing::AssertionResult Gives(std::string_view name, const std::vector<Given>& arguments,
                                 const std::vector<HostTensor>& expected, double tolerance) {
  std::vector<TensorType> declared;
  declared.reserve(expected.size());
  for (const HostTensor& tensor : expected) declared.push_back(TensorType::Of(tensor));
  for (const int64_t slack : {0, 3}) {
    auto failure = ::testing::AssertionFailure() << name << (slack == 0 ? ": " : ", with dynamic shapes: ");
    const Expected<Lowered> lowered = TryLower(name, arguments, declared, {slack});
    if (!lowered.ok()) return failure << lowered.error().message();
    if (lowered->results.size() < expected.size()) return failure << "a result is missing";
    for (size_t i = 0; i < expected.size(); ++i) {
      const ::testing::AssertionResult near = Near(lowered->results[i], expected[i], tolerance);
      if (!near) return failure << "result " << i << ": " << near.message();
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace preheat::testing
