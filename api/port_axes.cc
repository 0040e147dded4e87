#include "api/port_axes.h"

#include <algorithm>

namespace preheat {
namespace {

static_assert(PREHEAT_NO_MAX == kNoMax);

int64_t SizeOf(const preheat_value& value, size_t axis) {
  return value.kind == PREHEAT_TENSOR ? value.sizes[axis] : value.integer;
}

struct CallAxes {
  size_t RuleCount(size_t input) const { return limits[input].size(); }
  const AxisLimits& Limits(size_t input, size_t axis) const { return limits[input][axis]; }
  int64_t Size(size_t input, size_t axis) const { return SizeOf(inputs[input], axis); }

  const std::vector<std::vector<AxisLimits>>& limits;
  Span<const preheat_value> inputs;
};

std::string AxisText(const preheat_axis& axis) {
  if (axis.min == axis.max) return ToString(axis.min);
  const bool has_min = axis.min > std::max<int64_t>(axis.offset, 0) || axis.min < 0;
  std::string text = has_min && axis.min > -kLargestInRule ? Format("{}<=", axis.min) : "";
  if (axis.factor != 1) text += Format("{}*", axis.factor);
  const std::string quoted = Quote(axis.symbol);
  text += axis.symbol[0] != '\0' ? quoted.substr(1, quoted.size() - 2) : "?";
  if (axis.offset != 0) text += Format(axis.offset > 0 ? "+{}" : "{}", axis.offset);
  return axis.max == kNoMax ? text : Format("{}<={}", text, axis.max);
}

}  // namespace

PortAxes::PortAxes(const plan::Method& method) {
  for (uint32_t i = 0; i < flatbuffers::VectorLength(method.symbols()); ++i) {
    const plan::Symbol& symbol = *method.symbols()->Get(i);
    names_.push_back(symbol.name()->str());
    bounds_.push_back(symbol.bound());
    can_grow_ = can_grow_ || symbol.bound() < symbol.max();
  }
  for (const auto* ports : {method.inputs(), method.outputs()}) {
    for (const plan::Port* port : *ports) {
      std::vector<AxisLimits>& limits = limits_.emplace_back();
      std::vector<preheat_axis>& shown = shown_axes_.emplace_back();
      for (uint32_t axis = 0; axis < flatbuffers::VectorLength(port->axes()); ++axis) {
        const AxisLimits& rule = limits.emplace_back(ReadAxisLimits(method, *port, axis));
        const bool has_type_bound = rule.symbol == kUnknownAxis && port->kind() == plan::Kind::Tensor && !can_grow_;
        shown.push_back({rule.symbol >= 0 ? names_[rule.symbol].c_str() : "", rule.factor, rule.offset, rule.min,
                         has_type_bound ? ReadType(*port->type()).sizes[axis] : rule.max});
      }
      shown_ports_.push_back(shown.empty() ? nullptr : shown.data());
    }
  }
}

int64_t PortAxes::PlannedSize(size_t port, size_t axis) const {
  const AxisLimits& rule = limits_[port][axis];
  return rule.symbol >= 0 ? rule.factor * bounds_[rule.symbol] + rule.offset : rule.offset;
}

AxisFault PortAxes::FindFault(Span<const preheat_value> inputs) const {
  return bounds_.empty() ? AxisFault() : FindAxisFault(CallAxes{limits_, inputs}, inputs.size());
}

template <typename Visit>
void PortAxes::ForEachSymbol(Span<const preheat_value> inputs, const Visit& visit) const {
  for (size_t input = 0; input < inputs.size(); ++input) {
    for (size_t axis = 0; axis < limits_[input].size(); ++axis) {
      const AxisLimits& rule = limits_[input][axis];
      if (rule.symbol >= 0) visit(rule.symbol, rule.SymbolAt(SizeOf(inputs[input], axis)));
    }
  }
}

bool PortAxes::IsPlannedFor(Span<const preheat_value> inputs) const {
  bool is_within = true;
  ForEachSymbol(inputs, [&](size_t symbol, int64_t value) { is_within = is_within && value <= bounds_[symbol]; });
  return is_within;
}

void PortAxes::Cover(Span<const preheat_value> inputs, std::vector<int64_t>& bounds) const {
  ForEachSymbol(inputs, [&](size_t symbol, int64_t value) { bounds[symbol] = std::max(bounds[symbol], value); });
}

std::string AxesText(const preheat_value& type, const preheat_axis* axes) {
  if (type.kind != PREHEAT_TENSOR) return AxisText(axes[0]);
  std::string text;
  for (int32_t axis = 0; axis < type.rank; ++axis) text += (axis > 0 ? "," : "") + AxisText(axes[axis]);
  return "[" + text + "]";
}

}  // namespace preheat
