#include "prepare/import/xnnpack/layouts.h"

#include <algorithm>

namespace preheat {

void XnnpackLayouts::Imply(uint32_t from, uint32_t to) {
  values_[from].if_channels_last.push_back(to);
  values_[to].if_logical.push_back(from);
}

void XnnpackLayouts::Decide(const std::vector<Fact>& facts) {
  std::vector<uint32_t> pending;
  const auto decide = [&](uint32_t id, XnnpackLayout layout) {
    Vertex& value = values_[id];
    if (value.layout != XnnpackLayout::kUnknown || layout == XnnpackLayout::kUnknown) return;
    value.layout = layout;
    pending.push_back(id);
  };
  for (const Fact& fact : facts) decide(fact.id, fact.layout);
  while (!pending.empty()) {
    const Vertex& value = values_[pending.back()];
    pending.pop_back();
    const bool is_logical = value.layout == XnnpackLayout::kLogical;
    for (const uint32_t id : is_logical ? value.if_logical : value.if_channels_last) decide(id, value.layout);
  }
}

void XnnpackLayouts::ApplyPresumptions() {
  std::vector<std::pair<uint32_t, uint32_t>> open;
  for (const auto& [a, b] : presumed_) {
    if (Of(a) == XnnpackLayout::kUnknown || Of(b) == XnnpackLayout::kUnknown) open.emplace_back(a, b);
  }
  if (open.empty()) return;
  auto before = values_;
  std::vector<Fact> facts;
  for (const auto& [a, b] : open) {
    Tie(a, b);
    facts.insert(facts.end(), {{a, Of(b)}, {b, Of(a)}});
  }
  Decide(facts);
  for (const auto& [id, value] : values_) {
    const bool is_logical = value.layout == XnnpackLayout::kLogical;
    const auto differs = [&, layout = value.layout](uint32_t other) { return values_.at(other).layout != layout; };
    const std::vector<uint32_t>& implied = is_logical ? value.if_logical : value.if_channels_last;
    if (value.layout != before.at(id).layout && std::any_of(implied.begin(), implied.end(), differs)) {
      values_ = std::move(before);
      return;
    }
  }
}

void XnnpackLayouts::Solve() {
  for (const std::vector<Fact>& facts : facts_) Decide(facts);
  ApplyPresumptions();
}

}  // namespace preheat
