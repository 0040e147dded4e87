#include "prepare/import/eager/machine.h"

namespace preheat::eager {

Item Machine::Fail(Error error) {
  b.Fail(std::move(error));
  return {};
}

Item Machine::Reject(const Item& item, std::string_view wanted) {
  if (item.Is(Kind::kPoison)) return Fail(Unsupported("{}", *item.text));
  const bool is_unknown = item.Is(Kind::kComputed) || item.Is(Kind::kOpaqueString) || item.Is(Kind::kComputedString) ||
                          item.Is(Kind::kOptional);
  const Code code = is_unknown || item.Is(Kind::kObject) ? Code::kUnsupported : Code::kInvalidModel;
  return Fail(Error(code, "it needs {}, but gets {}", wanted, Describe(item)));
}

bool Machine::Step() {
  constexpr size_t kStepCost = 32;
  constexpr size_t kValueCost = 1024;  // This covers a value, its node, and what the passes later make of them.
  heap.Spend(kStepCost + kValueCost * (b.graph().value_count() - values_paid_));
  values_paid_ = b.graph().value_count();
  if (heap.exhausted()) {
    static_cast<void>(b.TakeError());
    Fail(Unsupported("it takes too many steps or nodes to prepare, as an endless or very long loop does"));
  }
  return ok();
}

const Items& Machine::Read(const Item& container) {
  nothing_.clear();
  if (!container.has_box() || container.Is(Kind::kTensor) || container.Is(Kind::kOptional)) {
    Reject(container, "a container");
  } else if (container.box->poison != nullptr) {
    Fail(Unsupported("{}", *container.box->poison));
  } else {
    return container.box->items;
  }
  return nothing_;
}

Items& Machine::Change(const Item& container) {
  if (&Read(container) == &nothing_) return nothing_;
  if (IsFrozen(*container.box)) {
    Fail(Unsupported("it changes {}, after a branch on data has chosen between that and another", Describe(container)));
  }
  return heap.Edit(*container.box).items;
}

Value* Machine::Scalar(const Item& number) {
  if (number.Is(Kind::kComputed)) return number.value;
  if (number.Is(Kind::kReal)) return b.Real(number.real, DType::kF64);
  if (number.is_number()) return b.Integer(number.integer, number.Is(Kind::kBool) ? DType::kBool : DType::kI64);
  Reject(number, "a number");
  return b.Integer(0);
}

Item Machine::Number(Value* scalar) {
  const DType dtype = scalar->type.dtype;
  if (scalar->type.rank != 0 || !IsReal(dtype)) Fail(BadModel("{} cannot be a number", scalar->type));
  if (!ok()) return Item::Int(0);
  const auto is_exact = [](const Value* value) {
    return value != nullptr && value->estimate && value->estimate->exact;
  };
  const Value* exact = is_exact(scalar) ? scalar : known.Constant(scalar);
  if (!is_exact(exact)) {
    return Item::Computed(Cast(b, scalar, dtype == DType::kBool ? dtype : IsFloat(dtype) ? DType::kF64 : DType::kI64));
  }
  if (IsFloat(dtype)) return Item::Real(exact->estimate->real);
  return dtype == DType::kBool ? Item::Bool(exact->estimate->integer != 0) : Item::Int(exact->estimate->integer);
}

}  // namespace preheat::eager
