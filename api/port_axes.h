#pragma once

#include <preheat/preheat.h>

#include <string>
#include <vector>

#include "runtime/axis_rules.h"
#include "support/error.h"

namespace preheat {

// What the file says of the axes of a method's inputs and outputs. It holds copies, so it can outlive the Plan. The
// `inputs` that its functions take have the method's kinds and ranks.
class PortAxes {
 public:
  explicit PortAxes(const plan::Method& method);
  PortAxes(const PortAxes&) = delete;
  PortAxes& operator=(const PortAxes&) = delete;

  // For each input and then each output, its axes as the C API shows them, or null if it has no rules.
  const preheat_axis* const* shown() const { return shown_ports_.data(); }
  // The value of each symbol that the code is planned for.
  const std::vector<int64_t>& bounds() const { return bounds_; }
  // Whether a call may keep the rules and yet be beyond bounds().
  bool can_grow() const { return can_grow_; }
  // The size that an axis has at bounds().
  int64_t PlannedSize(size_t port, size_t axis) const;

  AxisFault FindFault(Span<const preheat_value> inputs) const;
  // Whether inputs that keep the rules are within bounds().
  bool IsPlannedFor(Span<const preheat_value> inputs) const;
  // Raises each symbol's item of `bounds` to the value that it has in inputs that keep the rules.
  void Cover(Span<const preheat_value> inputs, std::vector<int64_t>& bounds) const;

 private:
  // Calls visit(symbol, value) for each axis of the inputs that follows from a symbol.
  template <typename Visit>
  void ForEachSymbol(Span<const preheat_value> inputs, const Visit& visit) const;

  std::vector<std::vector<AxisLimits>> limits_;  // For each port.
  std::vector<std::string> names_;
  std::vector<int64_t> bounds_;
  std::vector<std::vector<preheat_axis>> shown_axes_;
  std::vector<const preheat_axis*> shown_ports_;
  bool can_grow_ = false;
};

// Spells the sizes of a tensor's type with its axes, as in "[batch<=8,3,2*n+1]", or the value of an integer.
std::string AxesText(const preheat_value& type, const preheat_axis* axes);

}  // namespace preheat
