#include "runtime/axis_rules.h"

#include <algorithm>

namespace preheat {
namespace {

bool IsSmall(int64_t number) { return number >= -kLargestInRule && number <= kLargestInRule; }

bool HasSoundRules(const plan::Method& method, const plan::Port& port) {
  if (port.axes() == nullptr) return true;
  const bool is_tensor = port.kind() == plan::Kind::Tensor;
  if (port.type() == nullptr || (!is_tensor && port.kind() != plan::Kind::Integer) ||
      port.axes()->size() != (is_tensor ? port.type()->sizes()->size() : 1)) {
    return false;
  }
  for (size_t axis = 0; axis < port.axes()->size(); ++axis) {
    const plan::AxisRule rule = CopyOfItem(*port.axes(), axis);
    if (rule.factor() < 1 || rule.factor() > kLargestInRule || !IsSmall(rule.offset()) ||
        rule.symbol() < kUnknownAxis ||
        rule.symbol() >= static_cast<int32_t>(flatbuffers::VectorLength(method.symbols()))) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool HasSoundAxisRules(const plan::Method& method) {
  for (uint32_t i = 0; i < flatbuffers::VectorLength(method.symbols()); ++i) {
    const plan::Symbol& symbol = *method.symbols()->Get(i);
    if (!IsSmall(symbol.min()) || !IsSmall(symbol.bound()) || !(IsSmall(symbol.max()) || symbol.max() == kNoMax))
      return false;
  }
  for (const auto* ports : {method.inputs(), method.outputs()}) {
    for (const plan::Port* port : *ports) {
      if (!HasSoundRules(method, *port)) return false;
    }
  }
  return true;
}

AxisLimits ReadAxisLimits(const plan::Method& method, const plan::Port& port, size_t axis) {
  const plan::AxisRule rule = CopyOfItem(*port.axes(), axis);
  if (rule.symbol() == kFixedAxis) return {kFixedAxis, 1, rule.offset(), rule.offset(), rule.offset()};
  if (rule.symbol() == kUnknownAxis) return {kUnknownAxis, 1, 0, 0, kNoMax};
  const plan::Symbol& symbol = *method.symbols()->Get(rule.symbol());
  const int64_t min = rule.factor() * symbol.min() + rule.offset();
  return {rule.symbol(), rule.factor(), rule.offset(),
          port.kind() == plan::Kind::Tensor ? std::max<int64_t>(min, 0) : min,
          symbol.max() == kNoMax ? kNoMax : rule.factor() * symbol.max() + rule.offset()};
}

Status CheckAxis(const AxisLimits& limits, int64_t size) {
  if (limits.symbol == kFixedAxis) return size == limits.min ? Ok() : Invalid("the model fixes it at {}", limits.min);
  if (size < limits.min) return Invalid("must be at least {}", limits.min);
  const int64_t max = std::min(limits.max, limits.factor * kLargestInRule + limits.offset);
  if (size > max) return Invalid("must be at most {}", max);
  if ((size - limits.offset) % limits.factor == 0) return Ok();
  const int64_t rest = (limits.offset % limits.factor + limits.factor) % limits.factor;
  return Invalid(rest == 0 ? "must be a multiple of {}" : "must be a multiple of {}, plus {}", limits.factor, rest);
}

}  // namespace preheat
