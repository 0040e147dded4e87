#include "prepare/memory/share_buffers.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "kernels/portable/copy.h"

namespace preheat {
namespace {

using Home = Buffer::Home;

// Whether two placements with the same sizes put each element at the same offset.
bool SameLayout(const Placement& a, const Placement& b) {
  if (ElementBytes(a.type().dtype) != ElementBytes(b.type().dtype) || a.type().rank != b.type().rank) return false;
  if (a.is_fixed() && b.is_fixed()) {
    return a.offset_bytes == 0 && SameShape(a.type().shape(), b.type().shape()) && b.type().HasLayout(a.strides());
  }
  return a.fills && std::equal(a.type().dim_order, a.type().dim_order + a.type().rank, b.type().dim_order);
}

class Sharing {
 public:
  explicit Sharing(Schedule& schedule) : schedule_(schedule), buffers_(schedule.buffers), groups_(buffers_.size()) {
    group_of_.reserve(buffers_.size());
    for (int i = 0; i < static_cast<int>(buffers_.size()); ++i) {
      buffers_[i].leader = i;
      groups_[i] = {{{buffers_[i].first, i}}, i, buffers_[i].bytes};
      group_of_.push_back(i);
      if (buffers_[i].succeeds != kNoIndex) Merge(buffers_[i].succeeds, i);
    }
  }

  void DropMoves() {
    for (Step& step : schedule_.steps) {
      if (!step.is_move || !TryInPlace(step, 0)) continue;
      // A dynamic move must still pass on the sizes. In place, the portable copy does nothing but that.
      const bool fixed = At(step.inputs[0]).is_fixed() && At(step.outputs[0]).is_fixed();
      step.kind = fixed ? Step::Kind::kNothing : Step::Kind::kCall;
      step.kernel = &kCopy;
    }
  }

  void OverwriteOperands() {
    for (const Step& step : schedule_.steps) {
      if (step.kind != Step::Kind::kCall || step.is_move) continue;
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (step.inputs[i] == kNoIndex) continue;
        // A state's memory is used only for updates of that state, never for an intermediate value.
        const bool touches_state =
            HomeOf(At(step.inputs[i]).buffer) == Home::kState || HomeOf(At(step.outputs[0]).buffer) == Home::kState;
        if ((!touches_state || (i == 0 && !step.kernel->elementwise)) && TryInPlace(step, i)) break;
      }
    }
  }

  void NameLeaders() {
    for (size_t i = 0; i < buffers_.size(); ++i) buffers_[i].leader = groups_[group_of_[i]].leader;
  }

 private:
  // Buffers that share memory. Their lifetimes are disjoint, or touch in a step that works in place.
  struct Group {
    std::multimap<int, int> by_first_step;
    int leader;  // A member whose home is outside the arena, if there is one.
    int64_t bytes;
  };

  const Placement& At(int placement) const { return schedule_.placements[placement]; }
  Home HomeOf(int buffer) const { return buffers_[groups_[group_of_[buffer]].leader].home; }

  // Whether a buffer is a state so small that copying it costs nothing, such as a counter. It is stored at the end of
  // the call, and so usually needs no undo log.
  bool IsSmallState(int buffer) const {
    constexpr int64_t kSmallBytes = 256;
    return HomeOf(buffer) == Home::kState && buffers_[buffer].bytes <= kSmallBytes;
  }

  bool MayOverwrite(const Step& step, size_t i) const {
    const Placement& input = At(step.inputs[i]);
    const Placement& output = At(step.outputs[0]);
    if (!output.fills) return false;
    if ((!step.is_move && (step.kernel->overwritable_inputs >> i & 1) == 0) || !SameLayout(input, output)) return false;
    if (input.is_fixed() && output.is_fixed()) return buffers_[input.buffer].bytes == buffers_[output.buffer].bytes;
    if (!step.kernel->elementwise) return i == 0;
    // Equal bounds do not imply equal sizes: another dynamic operand could broadcast this one.
    return SameShape(input.type().shape(), output.type().shape()) &&
           std::all_of(step.inputs.begin(), step.inputs.end(), [&](int other) {
             return other == kNoIndex || other == step.inputs[i] || At(other).type().is_static();
           });
  }

  // Whether `later` can reuse the memory of `earlier`, whose lifetime does not start after its own.
  bool CanFollow(int earlier, int later) const {
    const int last = buffers_[earlier].last;
    if (last != buffers_[later].first) return last < buffers_[later].first;
    if (last < 0 || buffers_[earlier].first == last) return false;
    const Step& step = schedule_.steps[last];
    if (step.kernel == nullptr || At(step.outputs[0]).buffer != later) return false;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] != kNoIndex && At(step.inputs[i]).buffer == earlier && !MayOverwrite(step, i)) return false;
    }
    return true;
  }

  bool Fits(const Group& group, int buffer) const {
    const auto after = group.by_first_step.lower_bound(buffers_[buffer].first);
    return (after == group.by_first_step.end() || CanFollow(buffer, after->second)) &&
           (after == group.by_first_step.begin() || CanFollow(std::prev(after)->second, buffer));
  }

  bool TryInPlace(const Step& step, size_t input) {
    if (step.kernel->view != nullptr || !MayOverwrite(step, input)) return false;
    const int from = At(step.inputs[input]).buffer;
    const int to = At(step.outputs[0]).buffer;
    if (group_of_[from] == group_of_[to]) return true;
    const Group* small = &groups_[group_of_[from]];
    const Group* large = &groups_[group_of_[to]];
    if (HomeOf(from) == Home::kConstant || HomeOf(from) == Home::kInput) return false;
    if (IsSmallState(from) || IsSmallState(to)) return false;
    if (HomeOf(from) != Home::kArena && (HomeOf(to) != Home::kArena || large->bytes > small->bytes)) return false;
    if (HomeOf(to) != Home::kArena && small->bytes > large->bytes) return false;
    if (small->by_first_step.size() > large->by_first_step.size()) std::swap(small, large);
    for (const auto& [first, buffer] : small->by_first_step) {
      if (!Fits(*large, buffer)) return false;
    }
    Merge(from, to);
    return true;
  }

  void Merge(int a, int b) {
    int small = group_of_[a];
    int large = group_of_[b];
    if (groups_[small].by_first_step.size() > groups_[large].by_first_step.size()) std::swap(small, large);
    if (buffers_[groups_[small].leader].home != Home::kArena) groups_[large].leader = groups_[small].leader;
    groups_[large].bytes = std::max(groups_[large].bytes, groups_[small].bytes);
    for (const auto& [first, buffer] : groups_[small].by_first_step) group_of_[buffer] = large;
    groups_[large].by_first_step.merge(groups_[small].by_first_step);
  }

  Schedule& schedule_;
  std::vector<Buffer>& buffers_;
  std::vector<Group> groups_;
  std::vector<int> group_of_;
};

}  // namespace

void ShareBuffers(Schedule& schedule, bool in_place) {
  Sharing sharing(schedule);
  if (in_place) {
    sharing.DropMoves();
    sharing.OverwriteOperands();
  }
  sharing.NameLeaders();
}

}  // namespace preheat
