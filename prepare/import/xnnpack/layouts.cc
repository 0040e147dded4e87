#include "prepare/import/xnnpack/layouts.h"

namespace preheat {

void XnnpackLayouts::Imply(uint32_t from, uint32_t to) {
  values_[from].if_channels_last.push_back(to);
  values_[to].if_logical.push_back(from);
}

void XnnpackLayouts::Solve() {
  std::vector<uint32_t> pending;
  const auto decide = [&](uint32_t id, XnnpackLayout layout) {
    Vertex& value = values_[id];
    if (value.layout != XnnpackLayout::kUnknown) return;
    value.layout = layout;
    pending.push_back(id);
  };
  for (const Evidence evidence : {Evidence::kProducer, Evidence::kConsumer, Evidence::kDebugHandle}) {
    for (const Fact& fact : facts_) {
      if (fact.evidence == evidence) decide(fact.id, fact.layout);
    }
    while (!pending.empty()) {
      const Vertex& value = values_[pending.back()];
      pending.pop_back();
      const bool is_logical = value.layout == XnnpackLayout::kLogical;
      for (const uint32_t id : is_logical ? value.if_logical : value.if_channels_last) decide(id, value.layout);
    }
  }
}

}  // namespace preheat
