#include "cli/rounding_guide.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace preheat::cli {
namespace {

// These limits keep the search in proportion to the model, even for a long loop or a tensor of high rank.
constexpr size_t kMaxDistance = 128;
constexpr size_t kMaxPermutedAxes = 5;

// A tensor's axes in some order. Axes of size 1 are left out.
struct AxisOrder {
  struct Axis {
    size_t size;
    size_t stride;
  };

  // Calls visit(i, offset) for the elements in this order, where i counts up and `offset` is the element's row-major
  // position. Returns false as soon as `visit` does.
  template <typename Visit>
  bool ForEach(size_t count, const Visit& visit) const {
    std::vector<size_t> position(axes.size());
    for (size_t i = 0, offset = 0; i < count; ++i) {
      if (!visit(i, offset)) return false;
      for (size_t axis = axes.size(); axis-- > 0;) {
        offset += axes[axis].stride;
        if (++position[axis] < axes[axis].size) break;
        offset -= axes[axis].stride * std::exchange(position[axis], 0);
      }
    }
    return true;
  }

  std::vector<Axis> axes;
};

// Returns every order of a tensor's axes, starting with its own.
std::vector<AxisOrder> OrdersOf(const Value& tensor) {
  AxisOrder order;
  size_t stride = 1;
  for (auto size = tensor.sizes.rbegin(); size != tensor.sizes.rend(); stride *= *size++) {
    if (*size > 1) order.axes.insert(order.axes.begin(), {static_cast<size_t>(*size), stride});
  }
  const auto is_outer = [](const AxisOrder::Axis& a, const AxisOrder::Axis& b) { return a.stride > b.stride; };
  std::vector<AxisOrder> orders = {order};
  while (order.axes.size() <= kMaxPermutedAxes &&
         std::next_permutation(order.axes.begin(), order.axes.end(), is_outer)) {
    orders.push_back(order);
  }
  return orders;
}

// Compares one result of the plain Plan with candidates of the same dtype and size.
class Matcher {
 public:
  Matcher(const Value& plain, bool is_quantized)
      : plain_(plain), is_quantized_(is_quantized), allowance_(plain, {}), orders_(OrdersOf(plain)) {}

  // The candidate may be the plain tensor permuted and then reshaped, or reshaped and then permuted.
  std::optional<Value> Try(const Value& candidate) const {
    for (const bool permutes_plain : {true, false}) {
      for (const AxisOrder& order : permutes_plain ? orders_ : OrdersOf(candidate)) {
        if (std::optional<Value> match = TryOrder(candidate, order, permutes_plain)) return match;
      }
    }
    return std::nullopt;
  }

 private:
  std::optional<Value> TryOrder(const Value& candidate, const AxisOrder& order, bool permutes_plain) const {
    const size_t count = PartCount(plain_);
    const auto for_each_pair = [&](const auto& visit) {
      return order.ForEach(count, [&](size_t i, size_t at) { return permutes_plain ? visit(at, i) : visit(i, at); });
    };
    // Only values near a tie may round the other way. An average of two numbers has the most: half are exact ties, and
    // half of those may go either way. A kernel that truncates moves more than that.
    size_t flips_left = count / 3 + 1;
    const bool agrees = for_each_pair([&](size_t in_plain, size_t in_candidate) {
      const double want = PartAt(plain_, in_plain);
      const double got = PartAt(candidate, in_candidate);
      if (!is_quantized_) return allowance_.Covers(want, got);
      return want == got || (std::fabs(got - want) == 1 && flips_left-- > 0);
    });
    if (!agrees) return std::nullopt;
    Value match = plain_;
    const size_t width = preheat_dtype_bytes(match.dtype);
    for_each_pair([&](size_t in_plain, size_t in_candidate) {
      std::memcpy(&match.bytes[in_plain * width], &candidate.bytes[in_candidate * width], width);
      return true;
    });
    return match;
  }

  const Value& plain_;
  bool is_quantized_;
  Allowance allowance_;
  std::vector<AxisOrder> orders_;
};

}  // namespace

RoundingGuide::RoundingGuide(const Trace& optimized) {
  for (const NodeOutput& output : optimized.nodes) {
    candidates_[{output.value.dtype, output.value.bytes.size()}].tensors.push_back(&output.value);
  }
}

std::optional<Value> RoundingGuide::Match(const Value& plain, bool is_quantized) {
  const bool is_float = plain.dtype >= PREHEAT_F16 && plain.dtype <= PREHEAT_F64;
  const auto found = candidates_.find({plain.dtype, plain.bytes.size()});
  if (!(is_float || is_quantized) || plain.bytes.empty() || found == candidates_.end()) return std::nullopt;
  Candidates& candidates = found->second;
  const Matcher matcher(plain, is_quantized && !is_float);
  for (size_t distance = 0; distance < kMaxDistance; ++distance) {
    // An index before the first candidate wraps around, and is then out of range too.
    for (const size_t index : {candidates.next + distance, candidates.next - 1 - distance}) {
      std::optional<Value> match =
          index < candidates.tensors.size() ? matcher.Try(*candidates.tensors[index]) : std::nullopt;
      if (!match) continue;
      candidates.next = index + 1;
      return match;
    }
  }
  return std::nullopt;
}

}  // namespace preheat::cli
