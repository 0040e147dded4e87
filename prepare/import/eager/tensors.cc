#include "prepare/import/eager/tensors.h"

#include <algorithm>
#include <utility>

#include "kernels/portable/as_strided.h"
#include "kernels/portable/bitcast.h"
#include "kernels/portable/complex.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/scatter.h"
#include "kernels/portable/slice_update.h"
#include "kernels/portable/views.h"
#include "prepare/graph/infer.h"
#include "prepare/import/operators/movement.h"

namespace preheat::eager {
namespace {

// Returns the chain of nodes that leads from `from` to `to` through first inputs, or nullopt if there is none.
std::optional<std::vector<Node>> Trace(const Value* from, const Value* to) {
  constexpr size_t kMaxSteps = 4 * kMaxRank;
  std::vector<Node> steps;
  for (; to != from; to = steps.back().inputs[0]) {
    if (to == nullptr || to->producer == nullptr || to->producer->inputs.empty() || !to->producer->regions.empty() ||
        to->producer->outputs.size() != 1 || steps.size() == kMaxSteps) {
      return std::nullopt;
    }
    steps.push_back(*to->producer);
  }
  std::reverse(steps.begin(), steps.end());
  return steps;
}

// Where a view lies in its storage in eager PyTorch. The offset is valid for as long as the strides are known.
struct Placement {
  Strides strides;
  int64_t offset_bytes = 0;
};

// Moves a placement on from the input of a view's step to its result. Returns false if the strides allow no such view.
bool Follow(const Node& step, Placement& placement) {
  const Strides known = std::exchange(placement.strides, std::nullopt);
  if (!known || step.kernel->view == nullptr || !step.input(0)->type.is_static() || !step.output()->type.is_static() ||
      known->size() != static_cast<size_t>(step.input(0)->type.rank)) {
    return true;
  }
  NodeCall operands(step);
  Tensor input = operands.call.input(0);
  input.strides = known->data();
  operands.call.inputs = {&input, 1};
  ViewLayout layout;
  if (input.ElementCount() == 0) return true;
  if (!step.kernel->view(operands.call, layout)) return false;
  placement.strides.emplace(layout.strides, layout.strides + step.output()->type.rank);
  placement.offset_bytes = SaturatingAdd(placement.offset_bytes, layout.offset_bytes);
  return true;
}

Value* UpdateSlice(Builder& b, Value* x, Value* update, int64_t axis, const Dim& start, const Dim& step) {
  Dynamic<SliceUpdateAttributes> slice;
  slice.axis = axis;
  slice.Set(slice.start, start);
  slice.Set(slice.step, step);
  return b.Add(kSliceUpdate, {x, update}, slice);
}

std::string NameOf(const Box& storage) { return storage.path != nullptr ? Quote(*storage.path) : "a constant"; }

}  // namespace

Strides StridesOf(const TensorType& type) {
  if (!type.is_static()) return std::nullopt;
  std::vector<int64_t> strides(type.rank);
  type.GetStrides(strides.data());
  return strides;
}

Value* Bounded(Value* value) {
  const Node* view = value->constant ? nullptr : value->producer;
  if (view == nullptr || view->dynamic_words.empty() || value->type.is_static()) return value;
  TensorType type = view->input(0) != nullptr ? view->input(0)->type : value->type;
  if (view->Is(kSlice)) {
    type.dynamism = Dynamism::kBounded;
    static_cast<void>(Declare(*value, type));
  } else if (view->Is(kSelect) && type.is_static()) {
    static_cast<void>(Declare(*value, TensorType::Of(type.dtype, value->type.shape())));
  }
  return value;
}

TensorType InMemoryFormat(const TensorType& type, int64_t format) {
  TensorType laid_out = TensorType::Of(type.dtype, type.shape());
  laid_out.dynamism = type.dynamism;
  if (format > kPreserve && type.rank >= 3) {
    std::rotate(laid_out.dim_order + 1, laid_out.dim_order + 2, laid_out.dim_order + type.rank);
  }
  return laid_out;
}

Item Tensors::Wrap(View view) {
  heap_.Spend(sizeof(View) + view.steps.size() * 2 * sizeof(Node));
  return heap_.New(Kind::kTensor, {Item::Viewing(&views_.emplace_back(std::move(view)))});
}

Item Tensors::New(Value* value, std::optional<Quantization> quantization, Strides strides) {
  return Wrap({heap_.NewBox({Item::Computed(value)}), nullptr, {}, value, value, quantization, std::move(strides)});
}

bool Tensors::FindStrides(const View& parent, Value* from, Value* to, Strides& strides) const {
  strides.reset();
  const std::optional<std::vector<Node>> steps = Trace(from, to);
  if (!steps || !parent.strides || !to->type.is_static()) return true;
  Placement placement{parent.strides};
  for (const Node& step : *steps) {
    if (!Follow(step, placement)) return false;
  }
  strides = std::move(placement.strides);
  return true;
}

std::optional<int64_t> Tensors::FindOffset(const View& view) {
  Placement placement{view.whole().strides};
  for (const Node* step : StepsTo(view)) {
    const bool keeps_start = step->Is(kReshape) || step->Is(kPermute) || step->Is(kUnsqueeze);
    if (!Follow(*step, placement) || (!placement.strides && !keeps_start)) return std::nullopt;
  }
  if (view.type().dtype != view.whole().type().dtype) return std::nullopt;
  return placement.offset_bytes / ElementBytes(view.type().dtype);
}

Item Tensors::NewView(const View& parent, Value* from, Value* to, std::optional<Quantization> quantization) {
  std::optional<std::vector<Node>> steps = Trace(from, to);
  if (!steps || parent.storage->poison != nullptr) {
    const Item tensor = New(to, quantization);
    MayAlias(tensor, parent);
    return tensor;
  }
  Strides strides;
  FindStrides(parent, from, to, strides);
  return Wrap({parent.storage, &parent, std::move(*steps), to, parent.storage->items[0].value, quantization, strides});
}

std::vector<Box*> Tensors::PossibleAliases(Box& storage) const {
  const auto found = origins_.find(&storage);
  std::vector<Box*> origins = found != origins_.end() ? found->second : std::vector<Box*>();
  origins.push_back(&storage);
  return origins;
}

void Tensors::MayAlias(const Item& tensor, const View& other) {
  Box* storage = ViewOf(tensor).storage;
  const std::vector<Box*> more = PossibleAliases(*other.storage);
  std::vector<Box*>& origins = origins_[storage];
  heap_.Spend(more.size() * 2 * sizeof(void*));
  for (Box* origin : more) {
    std::vector<Box*>& aliases = aliases_[origin];
    if (!aliases.empty() && aliases.back() == storage) continue;
    aliases.push_back(storage);
    origins.push_back(origin);
  }
}

const View& Tensors::ViewOf(const Item& tensor) {
  if (tensor.Is(Kind::kPoison)) {
    b_.Fail(Unsupported("{}", *tensor.text));
  } else if (!tensor.Is(Kind::kTensor)) {
    b_.Fail(BadModel("{} stands in place of a tensor", Describe(tensor)));
  } else if (tensor.box->poison != nullptr) {
    b_.Fail(Unsupported("{}", *tensor.box->poison));
  } else if (!tensor.box->items[0].Is(Kind::kView)) {
    b_.Fail(Unsupported("a tensor is reshaped in place only for some data"));
  } else {
    return *tensor.box->items[0].view;
  }
  return *New(b_.Real(0, DType::kF32)).box->items[0].view;
}

std::vector<const Node*> Tensors::StepsTo(const View& view) {
  std::vector<const Node*> steps;
  for (const View* link = &view; link != nullptr; link = link->parent) {
    heap_.Spend((1 + link->steps.size()) * sizeof(Node));
    for (auto step = link->steps.rbegin(); step != link->steps.rend(); ++step) steps.push_back(&*step);
  }
  std::reverse(steps.begin(), steps.end());
  return steps;
}

Value* Tensors::Apply(const Node& step, Value* input) {
  Values operands(step.inputs.begin(), step.inputs.begin() + static_cast<ptrdiff_t>(step.operand_count()));
  operands[0] = input;
  return Bounded(b_.AddLike(step, operands)[0]);
}

Value* Tensors::Read(const View& view, const Contents& storage) {
  if (storage.poison != nullptr) return b_.Fail(Unsupported("{}", *storage.poison));
  if (!storage.items[0].Is(Kind::kComputed)) return b_.Fail(Unsupported("a tensor's type depends on data"));
  Value* value = storage.items[0].value;
  if (value == view.source) return view.value;
  for (const Node* step : StepsTo(view)) value = Apply(*step, value);
  return value;
}

// Returns the new contents of `input` after `update` is written to the view that `step` makes of it.
Value* Tensors::ScatterBack(const Node& step, Value* input, Value* update) {
  const bool keeps_count = input->type.is_static() && input->type.ElementCount() == update->type.ElementCount();
  if (step.Is(kReshape) || step.Is(kUnsqueeze) || (step.Is(kBroadcast) && keeps_count)) {
    return Reshape(b_, update, ShapeOf(b_, input));
  }
  if (step.Is(kParts)) return b_.Add(kComplex, {Select(b_, update, -1, 0), Select(b_, update, -1, 1)});
  if (step.Is(kBitcast)) return b_.Add(kBitcast, {update}, CastAttributes{input->type.dtype});
  if (step.Is(kPermute)) {
    const IntList axes = step.attributes<PermuteAttributes>().axes;
    Axes inverse(axes.count);
    for (int64_t i = 0; i < axes.count; ++i) inverse[axes.items[i]] = i;
    return Permute(b_, update, inverse);
  }
  if (step.Is(kSelect)) {
    const Dynamic<SelectAttributes> select(step);
    const Dim index = FromStart(b_, select.Get(select.index), SizeOf(b_, input, select.axis));
    return UpdateSlice(b_, input, Unsqueeze(b_, update, select.axis), select.axis, index, 1);
  }
  if (step.Is(kSlice)) {
    const Dynamic<SliceAttributes> slice(step);
    const Dim size = SizeOf(b_, input, slice.axis);
    const Dim start = Compute(b_, BinaryOp::kMaximum, FromStart(b_, slice.Get(slice.start), size), 0);
    return UpdateSlice(b_, input, update, slice.axis, Compute(b_, BinaryOp::kMinimum, start, size),
                       slice.Get(slice.step));
  }
  if (!step.Is(kAsStrided) && !step.Is(kGather)) {
    return b_.Fail(Unsupported("a write through the view that {} gives is not supported", step.origin));
  }
  Value* flat = Flatten(b_, input);
  Value* positions = Apply(step, Reshape(b_, Iota(b_, 0, SizeOf(b_, flat, 0)), ShapeOf(b_, input)));
  return Reshape(b_, b_.Add(kScatter, {flat, Flatten(b_, update), Flatten(b_, positions)}, ScatterAttributes{}),
                 ShapeOf(b_, input));
}

bool Tensors::IsWritable(const Box& storage) const {
  return forbidden_.count(&storage) == 0 && (storage.serial >= first_writable_ || allowed_.count(&storage) != 0);
}

void Tensors::CheckWritable(const Box& storage) {
  if (!IsWritable(storage)) {
    b_.Fail(
        Unsupported("it writes to {}, which cannot be state, since other tensors of the module may share its memory",
                    NameOf(storage)));
  }
}

void Tensors::Write(const Item& tensor, Value* value, const std::optional<Quantization>& quantization) {
  const View& view = ViewOf(tensor);
  if (quantization.has_value() != view.quantization.has_value()) b_.Fail(BadModel("only one side is quantized"));
  if (!b_.ok()) return;
  const bool requantizes = quantization && (quantization->scale != view.quantization->scale ||
                                            quantization->zero_point != view.quantization->zero_point);
  if (requantizes) b_.Fail(Unsupported("it changes a tensor's scale or zero point in place"));

  const std::vector<const Node*> steps = StepsTo(view);
  Values inputs;
  if (!steps.empty()) inputs.push_back(Read(View(), *view.storage));
  for (size_t i = 1; i < steps.size(); ++i) inputs.push_back(Apply(*steps[i - 1], inputs.back()));
  const auto fit = [&](const TensorType& type) {
    if (b_.ok() && (type.is_static() || type.dtype != value->type.dtype || type.rank != value->type.rank) &&
        !Declare(*value, type).ok()) {
      b_.Fail(BadArgument("a result of {} cannot be written to a tensor of {}", value->type, type));
    }
  };
  fit(view.type());
  for (size_t i = steps.size(); i-- > 0 && b_.ok();) {
    value = ScatterBack(*steps[i], inputs[i], value);
    fit(inputs[i]->type);
  }

  const std::string* reason = nullptr;
  const auto poison = [&](Box* storage) {
    heap_.Spend(sizeof(void*));
    if (storage == view.storage || storage->poison != nullptr) return;
    if (reason == nullptr) {
      reason = heap_.StoreText(
          "a tensor is read after a write to another, which shares its memory only for some strides or "
          "branches: clone one of them");
    }
    heap_.Edit(*storage).poison = reason;
  };
  for (Box* origin : PossibleAliases(*view.storage)) {
    CheckWritable(*origin);
    poison(origin);
    if (const auto aliases = aliases_.find(origin); aliases != aliases_.end()) {
      std::for_each(aliases->second.begin(), aliases->second.end(), poison);
    }
  }
  if (b_.ok()) heap_.Edit(*view.storage).items[0] = Item::Computed(value);
}

}  // namespace preheat::eager
