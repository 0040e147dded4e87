#include "prepare/graph/evaluate.h"

#include <algorithm>
#include <new>

#include "kernels/common/elements.h"
#include "prepare/graph/work.h"

namespace preheat {
namespace {

Expected<std::shared_ptr<void>> Allocate(int64_t bytes) {
  constexpr std::align_val_t kAligned{kAlignment};
  const bool fits = IsSize(bytes) && static_cast<uint64_t>(bytes) < SIZE_MAX / 2;
  void* block = fits ? ::operator new(static_cast<size_t>(bytes + kOverreadBytes), kAligned, std::nothrow) : nullptr;
  if (block == nullptr) return Error(Code::kOutOfMemory, "no memory for a constant of {} bytes", bytes);
  return std::shared_ptr<void>(block, [](void* owned) { ::operator delete(owned, kAligned); });
}

Expected<Evaluated> Allocate(const TensorType& type) {
  PREHEAT_ASSIGN(std::shared_ptr<void> storage, Allocate(type.ByteSize()));
  return Evaluated{LocalTensor(type, storage.get()), storage};
}

// Returns a dense copy that is row-major, except that `inner_axis` is innermost.
Expected<Evaluated> Relayout(const Tensor& tensor, int inner_axis) {
  TensorType type = TensorType::Of(tensor);
  if (inner_axis != kAnyAxis)
    std::rotate(type.dim_order + inner_axis, type.dim_order + inner_axis + 1, type.dim_order + type.rank);
  PREHEAT_ASSIGN(Evaluated copy, Allocate(type));
  CopyElements(tensor, copy.tensor);
  return copy;
}

Expected<Evaluated> EvaluateCharged(const Value& constant);

// A lazy node with its inputs evaluated.
class LazyCall {
 public:
  Error Bind(const Node& node) {
    for (const Value* input : node.inputs) {
      inputs_.emplace_back();
      if (input == nullptr) continue;
      PREHEAT_ASSIGN(inputs_.back(), EvaluateCharged(*input));
    }
    words_.assign(node.attribute_words.begin(), node.attribute_words.end());
    for (size_t i = 0; i < node.dynamic_words.size(); ++i) {
      words_[node.dynamic_words[i]] = Load<int64_t>(inputs_[node.operand_count() + i].tensor);
    }
    for (size_t i = 0; i < node.operand_count(); ++i) tensors_.push_back(static_cast<const Tensor&>(inputs_[i].tensor));
    call_.kernel = node.kernel;
    call_.inputs = tensors_;
    call_.attribute_words = words_;

    Results results;
    PREHEAT_TRY(Error(InferResults(call_, results)));
    for (size_t i = 0; i < results.size(); ++i) {
      if (!SameShape(results[i].shape(), node.outputs[i]->type.shape())) {
        return BadModel("a constant comes to {}, not {}", results[i], node.outputs[i]->type);
      }
    }
    return {};
  }

  Expected<Evaluated> View(const TensorType& type) {
    Evaluated view{LocalTensor(type, nullptr), nullptr};
    call_.outputs = {&view.tensor, 1};
    ViewLayout layout;
    if (!call_.kernel->view(call_, layout)) {
      PREHEAT_TRY(RelayoutInput(0, kAnyAxis));
      call_.kernel->view(call_, layout);
    }
    view.tensor.data = tensors_[0].as<std::byte>() + layout.offset_bytes;
    std::copy_n(layout.strides, type.rank, view.tensor.own_strides);
    view.storage = inputs_[0].storage;
    return view;
  }

  Error Run(Span<const Tensor> outputs) {
    call_.outputs = outputs;
    for (size_t i = 0; i < tensors_.size() && call_.kernel->unit_axis != nullptr; ++i) {
      const int axis = tensors_[i].present() ? call_.kernel->unit_axis(call_, i) : kAnyAxis;
      if (axis != kAnyAxis && tensors_[i].sizes[axis] > 1 && tensors_[i].strides[axis] != 1)
        PREHEAT_TRY(RelayoutInput(i, axis));
    }
    PREHEAT_TRY(Error(CheckUnitAxes(call_)));
    const Scratch need = ScratchOf(call_);
    PREHEAT_ASSIGN(const std::shared_ptr<void> scratch, Allocate(SaturatingAdd(need.shared_bytes, need.worker_bytes)));
    AssignScratch(call_, need, static_cast<std::byte*>(scratch.get()));
    return RunKernel(call_);
  }

 private:
  Error RelayoutInput(size_t i, int inner_axis) {
    PREHEAT_ASSIGN(inputs_[i], Relayout(tensors_[i], inner_axis));
    tensors_[i] = static_cast<const Tensor&>(inputs_[i].tensor);
    return {};
  }

  std::vector<Evaluated> inputs_;
  std::vector<Tensor> tensors_;
  std::vector<int64_t> words_;
  Call call_;
};

Error Compute(const Value& constant, const Tensor& destination) {
  const Node& node = *constant.producer;
  LazyCall call;
  PREHEAT_TRY(call.Bind(node));
  std::vector<Evaluated> unwanted(node.outputs.size());
  std::vector<Tensor> outputs(node.outputs.size(), destination);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] == &constant) continue;
    PREHEAT_ASSIGN(unwanted[i], Allocate(node.outputs[i]->type));
    outputs[i] = static_cast<const Tensor&>(unwanted[i].tensor);
  }
  return call.Run(outputs).In(node.origin.empty() ? node.kernel->name : node.origin);
}

bool FitsBudget(const Node& node, int& steps) {
  if (--steps < 0) return false;
  return std::all_of(node.inputs.begin(), node.inputs.end(), [&](const Value* input) {
    return input == nullptr || input->producer == nullptr || FitsBudget(*input->producer, steps);
  });
}

// Charges the budget for a constant and all of its inputs, before any of the work is done.
Error ChargeWork(const Value& constant) {
  if (constant.slot != nullptr) return {};
  WorkBudget& work_budget = *constant.producer->work_budget;
  PREHEAT_TRY(CheckWorkBudget(work_budget, constant.producer->work));
  work_budget.evaluated += constant.producer->work;
  return {};
}

Expected<Evaluated> EvaluateCharged(const Value& constant) {
  const TensorType& type = constant.type;
  if (constant.slot != nullptr) {
    const Bytes bytes = constant.slot->bytes;
    if (reinterpret_cast<uintptr_t>(bytes.data()) % ElementBytes(type.dtype) == 0 && !bytes.empty()) {
      return Evaluated{LocalTensor(type, const_cast<std::byte*>(bytes.data())), nullptr};
    }
    PREHEAT_ASSIGN(Evaluated aligned, Allocate(type));
    std::copy(bytes.begin(), bytes.end(), aligned.tensor.as<std::byte>());
    return aligned;
  }
  if (constant.producer->kernel->view != nullptr) {
    LazyCall call;
    PREHEAT_TRY(call.Bind(*constant.producer));
    return call.View(type);
  }
  PREHEAT_ASSIGN(Evaluated result, Allocate(type));
  PREHEAT_TRY(Compute(constant, result.tensor));
  return result;
}

}  // namespace

Expected<Evaluated> Evaluate(const Value& constant) {
  PREHEAT_TRY(ChargeWork(constant));
  return EvaluateCharged(constant);
}

Error EvaluateInto(const Value& constant, const Tensor& destination) {
  PREHEAT_TRY(ChargeWork(constant));
  if (constant.slot == nullptr && constant.producer->kernel->view == nullptr && destination.IsRowMajor()) {
    return Compute(constant, destination);
  }
  PREHEAT_ASSIGN(const Evaluated evaluated, EvaluateCharged(constant));
  CopyElements(evaluated.tensor, destination);
  return {};
}

bool IsShallow(const Node& node) {
  int steps = 256;
  return FitsBudget(node, steps);
}

}  // namespace preheat
