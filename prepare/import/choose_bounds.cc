#include "prepare/import/choose_bounds.h"

#include <algorithm>

#include "runtime/axis_rules.h"
#include "runtime/call_rules.h"

namespace preheat {
namespace {

static_assert(AxisRule::kFixed == kFixedAxis && AxisRule::kUnknown == kUnknownAxis && Symbol::kNoMax == kNoMax);

Error CheckRules(const Method& method, const Port& port) {
  const size_t count = port.kind == PortKind::kTensor ? port.type.shape().size() : 1;
  if (port.literal || port.axes.size() != count) return BadModel("its symbolic sizes do not fit its type");
  for (const AxisRule& rule : port.axes) {
    if (rule.symbol < AxisRule::kFixed || rule.symbol >= static_cast<int64_t>(method.symbols.size()) ||
        rule.factor < 1 || rule.factor > kLargestInRule || rule.offset < -kLargestInRule ||
        rule.offset > kLargestInRule) {
      return BadModel("one of its symbolic sizes is out of range");
    }
  }
  return {};
}

// Lowers the `max` of the symbol on which the axis depends, and marks the symbol in `is_supplied`.
Error LowerMax(Method& method, const std::vector<Symbol>& declared, const AxisBound& bound,
               std::vector<bool>& is_supplied) {
  const Port& port = method.inputs[bound.input];
  if (port.axes.empty()) return BadArgument("it is static, and so takes no bound");
  const auto rank = static_cast<int64_t>(port.axes.size());
  if (bound.axis < -rank || bound.axis >= rank) return BadArgument("it has no axis {}", bound.axis);
  const int64_t axis = bound.axis < 0 ? bound.axis + rank : bound.axis;
  const AxisRule& rule = port.axes[axis];
  if (rule.symbol == AxisRule::kFixed) {
    return bound.size == rule.offset ? Error() : BadArgument("the file fixes axis {} at {}", axis, rule.offset);
  }
  if (bound.size < 1) return BadArgument("the bound of axis {} must be positive, not {}", axis, bound.size);
  if (bound.size > kLargestInRule) return BadArgument("a bound of {} makes it far too large", bound.size);
  Symbol& symbol = method.symbols[rule.symbol];
  const int64_t max = (bound.size - rule.offset) / rule.factor;
  if (const int64_t limit = declared[rule.symbol].max; max > limit) {
    return BadArgument("the file bounds axis {} at {}, which cannot be raised to {}", axis,
                       rule.factor * limit + rule.offset, bound.size);
  }
  if (bound.size < rule.factor * symbol.min + rule.offset) {
    return BadArgument("axis {} has a size of at least {}, so it cannot be bounded at {}", axis,
                       rule.factor * symbol.min + rule.offset, bound.size);
  }
  symbol.max = std::min(symbol.max, max);
  is_supplied[rule.symbol] = true;
  return {};
}

// Tells for each symbol whether an input that depends on it is huge when all its axes are at their maxima. Exports
// often give each axis a generous maximum of its own, and no call reaches all of them at once.
std::vector<bool> FindGenerousMaxima(const Method& method) {
  constexpr double kMostInputBytes = 64 << 20;
  std::vector<bool> is_generous(method.symbols.size());
  for (const Port& port : method.inputs) {
    if (port.kind != PortKind::kTensor || port.axes.empty()) continue;
    auto bytes = static_cast<double>(ElementBytes(port.type.dtype));
    for (const AxisRule& rule : port.axes) {
      const Symbol* symbol = rule.symbol >= 0 ? &method.symbols[rule.symbol] : nullptr;
      const int64_t value = symbol == nullptr ? 0 : symbol->max != Symbol::kNoMax ? symbol->max : symbol->bound;
      bytes *= static_cast<double>(rule.factor) * static_cast<double>(value) + static_cast<double>(rule.offset);
    }
    for (const AxisRule& rule : port.axes) {
      if (rule.symbol >= 0 && bytes > kMostInputBytes) is_generous[rule.symbol] = true;
    }
  }
  return is_generous;
}

}  // namespace

int64_t SizeAtBound(const Method& method, const AxisRule& rule) {
  return rule.offset + (rule.symbol == AxisRule::kFixed ? 0 : rule.factor * method.symbols[rule.symbol].bound);
}

Error ChooseBounds(Method& method, size_t method_count, const ImportSources& sources) {
  if (method.symbols.empty()) return {};
  for (size_t i = 0; i < method.inputs.size(); ++i) {
    if (!method.inputs[i].axes.empty()) PREHEAT_TRY(CheckRules(method, method.inputs[i]).In(Format("input {}", i)));
  }
  for (Symbol& symbol : method.symbols) {
    symbol.min = std::max(symbol.min, -kLargestInRule);
    if (symbol.max >= kLargestInRule) symbol.max = Symbol::kNoMax;
    if (symbol.min > std::min(symbol.max, kLargestInRule))
      return BadModel("the size {} has no value", Quote(symbol.name));
  }

  const std::vector<Symbol> declared = method.symbols;
  std::vector<bool> is_supplied(declared.size());
  for (const auto& [name, bound] : sources.bounds) {
    if (!SelectsMethod(name ? name->c_str() : nullptr, method.name, method_count)) continue;
    if (bound.input >= method.inputs.size()) {
      return BadArgument("a bound names input {}, which is no tensor of this method", bound.input);
    }
    PREHEAT_TRY(LowerMax(method, declared, bound, is_supplied).In(Format("input {}", bound.input)));
  }

  const std::vector<bool> is_generous = FindGenerousMaxima(method);
  const auto needed = sources.needed.find(method.name);
  for (size_t i = 0; i < method.symbols.size(); ++i) {
    Symbol& symbol = method.symbols[i];
    if (needed != sources.needed.end() && i < needed->second.size()) symbol.bound = needed->second[i];
    const bool grows = symbol.max == Symbol::kNoMax || (is_generous[i] && !is_supplied[i]);
    symbol.bound = grows ? std::clamp(symbol.bound, symbol.min, std::min(symbol.max, kLargestInRule)) : symbol.max;
  }
  for (size_t i = 0; i < method.inputs.size(); ++i) {
    Port& port = method.inputs[i];
    if (port.kind != PortKind::kTensor || port.axes.empty()) continue;
    for (int axis = 0; axis < port.type.rank; ++axis) port.type.sizes[axis] = SizeAtBound(method, port.axes[axis]);
    const auto varies = [](const AxisRule& rule) { return rule.symbol != AxisRule::kFixed; };
    port.type.dynamism =
        std::any_of(port.axes.begin(), port.axes.end(), varies) ? Dynamism::kBounded : Dynamism::kStatic;
    if (!port.type.IsValid()) return BadArgument("input {} is far too large at its bounds: supply lower ones", i);
  }
  return {};
}

}  // namespace preheat
