// A depth-first search for a layout within a given height, which places blocks from offset 0 upwards. It is enough to
// consider layouts in which each block lies at offset 0 or directly on top of another: see Moffitt, "MiniMalloc",
// ASPLOS 2023.
//
// Each unplaced block has a minimum offset. The block with the lowest one is either placed there, which raises the
// minimum offsets of the blocks that are alive with it, or is postponed until it can lie on top of one of them. An
// early mistake is slow to undo, so the search restarts often, with other preferences.

#include "prepare/memory/arena_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace preheat {
namespace {

// The search recurses once for each block, so this bounds its stack.
constexpr size_t kMaxBlocks = 1024;

// A block whose lifetime is the sections [begin, end). A section is a step with a maximal set of live blocks: no other
// step has all of them alive. Only those steps constrain the layout.
struct Item {
  size_t block;
  int64_t bytes;
  int begin;
  int end;
  int64_t best_offset;
  int64_t offset = 0;        // The minimum offset, until the block is placed.
  int64_t highest_base = 0;  // The highest top among the placed blocks that are alive with this one.
  double priority = 0;

  int64_t top() const { return offset + bytes; }
  bool Meets(const Item& other) const { return begin < other.end && other.begin < end; }
};

// Returns the items of all blocks that are not empty, sorted by the start of their lifetimes.
std::vector<Item> ItemsOf(const std::vector<Block>& blocks, const ArenaLayout& layout) {
  std::vector<Item> items;
  std::vector<std::pair<int, bool>> events;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].bytes == 0) continue;
    items.push_back({i, blocks[i].bytes, blocks[i].first, blocks[i].last, layout.offsets[i]});
    events.insert(events.end(), {{blocks[i].first, false}, {blocks[i].last, true}});
  }
  std::sort(events.begin(), events.end());
  std::vector<int> sections;
  for (size_t i = 1; i < events.size(); ++i) {
    if (events[i].second && !events[i - 1].second) sections.push_back(events[i].first);
  }
  for (Item& item : items) {
    item.begin = static_cast<int>(std::lower_bound(sections.begin(), sections.end(), item.begin) - sections.begin());
    item.end = static_cast<int>(std::upper_bound(sections.begin(), sections.end(), item.end) - sections.begin());
  }
  std::stable_sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.begin < b.begin; });
  return items;
}

class Search {
 public:
  Search(std::vector<Item> items, const KeepSearching& keep_searching)
      : keep_searching_(keep_searching), items_(std::move(items)), sections_(items_.back().end) {
    for (Item& item : items_) open_.push_back(&item);
  }

  const std::vector<Item>& items() const { return items_; }
  int64_t work() const { return work_; }

  // Tries to fit each independent group of blocks within `height`. Returns true only if that is proved impossible.
  bool IsImpossible(int64_t height, int64_t max_steps) {
    height_ = height;
    steps_left_ = max_steps;
    trail_.clear();
    preference_ = static_cast<Preference>(Random() * 3);
    const double weight_of_life = 2 * Random();
    const double weight_of_size = Random();
    const double noise = Random();
    for (Item& item : items_) {
      item.offset = item.highest_base = 0;
      item.priority = weight_of_life * std::log(item.end - item.begin) +
                      weight_of_size * std::log(static_cast<double>(item.bytes)) + noise * Random();
    }
    for (Section& section : sections_) section.failures *= kDecay;
    for (Range first = open_.begin(); first != open_.end();) {
      const Range split = EndOfGroup(first, open_.end());
      if (std::any_of(first, split, [&](const Item* item) { return item->best_offset + item->bytes > height; })) {
        if (!PlaceGroup(first, split)) return steps_left_ >= 0;
        std::for_each(first, split, [](Item* item) { item->best_offset = item->offset; });
      }
      first = split;
    }
    return false;
  }

 private:
  using Range = std::vector<Item*>::iterator;
  static constexpr double kDecay = 0.9;

  // The criterion that Choose applies before a block's priority. No one criterion suits every problem.
  enum class Preference : uint8_t { kPriority, kLittleRoom, kFailures };

  struct Section {
    int64_t load;  // The total size of the unplaced blocks that are alive in this section.
    double failures;
  };

  struct Change {
    Item* item;
    int64_t offset;
    int64_t highest_base;
  };

  double Random() {
    seed_ = seed_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<double>(seed_ >> 40) / (1 << 24);
  }

  bool HasStepsLeft() {
    if (--steps_left_ % 64 == 0 && !keep_searching_(work_)) steps_left_ = -1;
    return steps_left_ >= 0;
  }

  static Range EndOfGroup(Range first, Range last) {
    for (int end = (*first)->end; first != last && (*first)->begin < end; ++first) end = std::max(end, (*first)->end);
    return first;
  }

  // Places groups of blocks whose lifetimes do not overlap. They are independent, so a failure needs no backtracking.
  bool PlaceGroups(Range first, Range last) {
    while (first != last) {
      const Range split = EndOfGroup(first, last);
      if (!PlaceGroup(first, split)) return false;
      first = split;
    }
    return true;
  }

  bool PlaceGroup(Range first, Range last) {
    while (HasStepsLeft() && HasRoom(first, last)) {
      const Range chosen = Choose(first, last);
      Item& item = **chosen;
      int64_t lowest_rest = kTooLarge;
      bool is_in_the_way = false;
      for (Range other = first; other != last; ++other) {
        if (other == chosen || !item.Meets(**other)) continue;
        is_in_the_way = is_in_the_way || (*other)->offset < item.top();
        // Blocks with equal lifetimes can swap places, so the chosen one need never wait to lie on top of such a block.
        if ((*other)->begin != item.begin || (*other)->end != item.end)
          lowest_rest = std::min(lowest_rest, (*other)->top());
      }
      if (item.offset == item.highest_base) {
        if (PlaceFirst(chosen, first, last)) return true;
        if (!is_in_the_way) return false;
      }
      if (lowest_rest == kTooLarge) return false;
      trail_.push_back({&item, item.offset, item.highest_base});
      item.offset = lowest_rest;
    }
    return false;
  }

  bool PlaceFirst(Range chosen, Range first, Range last) {
    const Item& item = **chosen;
    const size_t mark = trail_.size();
    std::rotate(first, chosen, chosen + 1);
    for (Range other = first + 1; other != last && (*other)->begin < item.end; ++other) {
      Item& above = **other;
      if (!item.Meets(above)) continue;
      trail_.push_back({&above, above.offset, above.highest_base});
      above.offset = std::max(above.offset, item.top());
      above.highest_base = std::max(above.highest_base, item.top());
    }
    const bool is_placed = PlaceGroups(first + 1, last);
    std::rotate(first, first + 1, chosen + 1);
    for (; !is_placed && trail_.size() > mark; trail_.pop_back()) {
      trail_.back().item->offset = trail_.back().offset;
      trail_.back().item->highest_base = trail_.back().highest_base;
    }
    return is_placed;
  }

  // Checks that in each section, the blocks that must lie above an offset fit there. It also sets sorted_ and the
  // loads.
  bool HasRoom(Range first, Range last) {
    sorted_.assign(first, last);
    std::sort(sorted_.begin(), sorted_.end(), [](const Item* a, const Item* b) { return a->offset > b->offset; });
    int end = 0;
    for (const Item* item : sorted_) end = std::max(end, item->end);
    for (int at = (*first)->begin; at < end; ++at) sections_[at].load = 0;
    for (const Item* item : sorted_) {
      work_ += 8 + item->end - item->begin;
      for (int at = item->begin; at < item->end; ++at) {
        Section& section = sections_[at];
        section.load += item->bytes;
        if (item->offset + section.load <= height_) continue;
        section.failures += 1;
        return false;
      }
    }
    return true;
  }

  // Chooses among the blocks with the lowest minimum offset. One that has nothing to lie on yet comes first, since it
  // must be postponed anyway.
  Range Choose(Range first, Range last) const {
    Range best = last;
    std::pair<double, double> best_score;
    for (Range candidate = first; candidate != last; ++candidate) {
      const Item& item = **candidate;
      if (item.offset != sorted_.back()->offset) continue;
      if (item.offset != item.highest_base) return candidate;
      double urgency = 0;
      for (int at = item.begin; at < item.end && preference_ != Preference::kPriority; ++at) {
        const double room = 1 - static_cast<double>(item.offset + sections_[at].load) / static_cast<double>(height_);
        const double failures = preference_ == Preference::kFailures ? sections_[at].failures : 0;
        urgency = std::max(urgency, (1 + failures) / (0.05 + room));
      }
      if (best == last || std::pair(urgency, item.priority) > best_score) {
        best = candidate;
        best_score = {urgency, item.priority};
      }
    }
    return best;
  }

  const KeepSearching& keep_searching_;
  std::vector<Item> items_;
  std::vector<Section> sections_;
  std::vector<Item*> open_;
  std::vector<const Item*> sorted_;
  std::vector<Change> trail_;
  Preference preference_ = Preference::kPriority;
  int64_t height_ = 0;
  int64_t steps_left_ = 0;
  int64_t work_ = 0;
  uint64_t seed_ = 0;
};

}  // namespace

void SearchArena(const std::vector<Block>& blocks, const KeepSearching& keep_searching, ArenaLayout& layout) {
  std::vector<Item> items = ItemsOf(blocks, layout);
  if (items.empty() || items.size() > kMaxBlocks) return;
  int64_t unit = 0;
  for (const Item& item : items) unit = std::gcd(unit, item.bytes);
  const auto count = static_cast<int64_t>(items.size());
  Search search(std::move(items), keep_searching);
  int64_t min_height = layout.lower_bound_bytes;
  for (int64_t round = 1; min_height < layout.bytes && keep_searching(search.work()); ++round) {
    // Odd rounds aim at the lowest height that is still possible, and even rounds at smaller gains of several sizes.
    const int64_t gap = (layout.bytes - min_height) / unit;
    const int64_t height = layout.bytes - unit * std::max<int64_t>(gap >> (round % 2 != 0 ? 0 : round / 2 % 4 + 1), 1);
    // Every second cycle gets twice the steps, every fourth four times, and so on.
    const int64_t cycle = (round + 7) / 8;
    if (search.IsImpossible(height, 4 * count * std::min<int64_t>(cycle & -cycle, 16))) min_height = height + unit;
    layout.bytes = 0;
    for (const Item& item : search.items()) {
      layout.offsets[item.block] = item.best_offset;
      layout.bytes = std::max(layout.bytes, item.best_offset + item.bytes);
    }
  }
}

}  // namespace preheat
