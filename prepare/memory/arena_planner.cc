// Greedy placement: each block, in some order, takes the tightest gap among the placed blocks whose lifetimes overlap
// its own. No order is best for every network, so several are tried. The best order is then improved by moving the
// blocks at the top of the arena to its front. A layout that is still above the lower bound goes to arena_search.cc.
//
// Greedy placement takes time for each pair of blocks that are alive together. If there are very many such pairs, the
// result of a linear scan is used instead, which places the blocks in time order as an allocator would.

#include "prepare/memory/arena_planner.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <set>

#include "prepare/memory/arena_search.h"

namespace preheat {
namespace {

using Order = std::vector<size_t>;

template <typename Key>
Order SortedBy(const std::vector<Block>& blocks, Key key) {
  Order order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return key(blocks[a]) < key(blocks[b]); });
  return order;
}

// A best-fit allocator for an arena that grows at its end.
class FreeList {
 public:
  int64_t end() const { return end_; }

  int64_t Take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      Remove(by_offset_.find(offset));
      Give(offset + bytes, size - bytes);
      return offset;
    }
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == end_) {
      end_ -= Remove(std::prev(by_offset_.end()));
    }
    return std::exchange(end_, end_ + bytes);
  }

  void Give(int64_t offset, int64_t bytes) {
    if (bytes == 0) return;
    if (const auto above = by_offset_.find(offset + bytes); above != by_offset_.end()) bytes += Remove(above);
    const auto next = by_offset_.lower_bound(offset);
    if (next != by_offset_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      offset = std::prev(next)->first;
      bytes += Remove(std::prev(next));
    }
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

 private:
  int64_t Remove(std::map<int64_t, int64_t>::iterator gap) {
    const int64_t bytes = gap->second;
    by_size_.erase({bytes, gap->first});
    by_offset_.erase(gap);
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

// Places the blocks in time order. It also finds the lower bound, and counts the pairs that are alive together.
ArenaLayout LinearScan(const std::vector<Block>& blocks, int64_t& pairs) {
  ArenaLayout layout{std::vector<int64_t>(blocks.size()), 0, 0};
  FreeList free_list;
  using Death = std::pair<int, size_t>;
  std::priority_queue<Death, std::vector<Death>, std::greater<>> alive;
  int64_t live_bytes = 0;
  for (const size_t next : SortedBy(blocks, [](const Block& block) { return std::pair(block.first, -block.bytes); })) {
    if (blocks[next].bytes == 0) continue;
    for (; !alive.empty() && alive.top().first < blocks[next].first; alive.pop()) {
      free_list.Give(layout.offsets[alive.top().second], blocks[alive.top().second].bytes);
      live_bytes -= blocks[alive.top().second].bytes;
    }
    pairs += static_cast<int64_t>(alive.size());
    alive.emplace(blocks[next].last, next);
    layout.offsets[next] = free_list.Take(blocks[next].bytes);
    layout.lower_bound_bytes = std::max(layout.lower_bound_bytes, live_bytes += blocks[next].bytes);
  }
  layout.bytes = free_list.end();
  return layout;
}

class Planner {
 public:
  Planner(const std::vector<Block>& blocks, int64_t lower_bound)
      : blocks_(blocks), neighbours_(blocks.size()), lower_bound_(lower_bound) {
    Order alive;
    for (const size_t next : SortedBy(blocks, [](const Block& block) { return block.first; })) {
      if (blocks[next].bytes == 0) continue;
      alive.erase(
          std::remove_if(alive.begin(), alive.end(), [&](size_t i) { return blocks[i].last < blocks[next].first; }),
          alive.end());
      for (const size_t other : alive) {
        neighbours_[next].push_back(static_cast<uint32_t>(other));
        neighbours_[other].push_back(static_cast<uint32_t>(next));
      }
      work_ += static_cast<int64_t>(alive.size()) + 1;
      alive.push_back(next);
    }
  }

  ArenaLayout Run() {
    const auto lifetime = [](const Block& block) { return static_cast<double>(block.last - block.first + 1); };
    Try(SortedBy(blocks_, [](const Block& block) { return -block.bytes; }));
    Try(SortedBy(blocks_, [&](const Block& block) { return -static_cast<double>(block.bytes) * lifetime(block); }));
    Try(SortedBy(blocks_, [&](const Block& block) { return std::pair(-lifetime(block), -block.bytes); }));

    constexpr int64_t kWorkBudget = 200'000;  // This takes a few milliseconds of the cold start.
    Order order = best_order_;
    ArenaLayout layout = best_;
    for (int64_t spent = 0; spent < kWorkBudget && !Optimal(); spent += work_) {
      std::stable_partition(order.begin(), order.end(),
                            [&](size_t i) { return layout.offsets[i] + blocks_[i].bytes == layout.bytes; });
      layout = Place(order);
      Keep(order, layout);
    }
    return best_;
  }

 private:
  bool Optimal() const { return !best_order_.empty() && best_.bytes == lower_bound_; }

  void Try(const Order& order) {
    if (!Optimal()) Keep(order, Place(order));
  }

  void Keep(const Order& order, const ArenaLayout& layout) {
    if (!best_order_.empty() && layout.bytes >= best_.bytes) return;
    best_order_ = order;
    best_ = layout;
  }

  ArenaLayout Place(const Order& order) const {
    ArenaLayout layout{std::vector<int64_t>(blocks_.size(), -1), 0, lower_bound_};
    std::vector<std::pair<int64_t, int64_t>> taken;
    for (const size_t next : order) {
      taken.clear();
      for (const uint32_t other : neighbours_[next]) {
        if (layout.offsets[other] >= 0)
          taken.emplace_back(layout.offsets[other], layout.offsets[other] + blocks_[other].bytes);
      }
      std::sort(taken.begin(), taken.end());
      int64_t free_from = 0;
      int64_t offset = -1;
      int64_t tightest = kTooLarge;
      for (const auto& [begin, end] : taken) {
        if (begin - free_from >= blocks_[next].bytes && begin - free_from < tightest) {
          tightest = begin - free_from;
          offset = free_from;
        }
        free_from = std::max(free_from, end);
      }
      layout.offsets[next] = offset >= 0 ? offset : free_from;
      layout.bytes = std::max(layout.bytes, layout.offsets[next] + blocks_[next].bytes);
    }
    return layout;
  }

  const std::vector<Block>& blocks_;
  std::vector<std::vector<uint32_t>> neighbours_;
  int64_t lower_bound_;
  int64_t work_ = 1;  // The work that one call of Place takes.
  Order best_order_;
  ArenaLayout best_;
};

}  // namespace

Expected<ArenaLayout> PlanArena(const std::vector<Block>& blocks, const KeepSearching& keep_searching) {
  int64_t total = 0;
  for (const Block& block : blocks) total = SaturatingAdd(total, block.bytes);
  if (!IsSize(total)) return Error(Code::kOutOfMemory, "the tensors together exceed {} bytes", kMaxBytes);
  constexpr int64_t kMaxPairs = 500'000;
  int64_t pairs = 0;
  ArenaLayout scanned = LinearScan(blocks, pairs);
  if (scanned.bytes == scanned.lower_bound_bytes || pairs > kMaxPairs) return scanned;
  ArenaLayout layout = Planner(blocks, scanned.lower_bound_bytes).Run();
  if (scanned.bytes <= layout.bytes) layout = std::move(scanned);
  if (layout.bytes > layout.lower_bound_bytes) SearchArena(blocks, keep_searching, layout);
  return layout;
}

}  // namespace preheat
