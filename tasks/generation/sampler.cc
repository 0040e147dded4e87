#include "tasks/generation/sampler.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "tasks/common/failure.h"

namespace preheat::tasks {
namespace {

// GCC and Clang compile these vectors to NEON or SSE2, which need no dispatch.
using Floats = float __attribute__((vector_size(16)));
using Bits = uint32_t __attribute__((vector_size(16)));
constexpr size_t kLanes = 4;
constexpr size_t kBlockTokens = 64;

// A token whose weight is below e to this power is dropped. A million of them would have a probability of 1e-5.
constexpr float kLeastExponent = -25;

Floats Splat(float value) { return Floats{value, value, value, value}; }
Floats Max(Floats most, Floats next) { return next > most ? next : most; }  // It ignores a NaN in `next`.
float Sum(Floats lanes) { return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]); }

Floats Load(const float* values) {
  Floats lanes;
  std::memcpy(&lanes, values, sizeof(lanes));
  return lanes;
}

// Replaces each value of a block by change(value), and gives the new sum.
template <typename Change>
float ChangeBlock(float* values, const Change& change) {
  Floats sum = {};
  for (size_t i = 0; i < kBlockTokens; i += kLanes) {
    const Floats changed = change(Load(values + i));
    std::memcpy(values + i, &changed, sizeof(changed));
    sum += changed;
  }
  return Sum(sum);
}

// Gives 2 to a power from -126 to 0, with a relative error below 4e-6. The polynomial is Taylor's, around 0.
Floats Exp2(Floats power) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const Floats shifted = power + kRounder;
  const Floats x = power - (shifted - kRounder);
  const Floats fraction =
      1 + x * (0.69314718F + x * (0.24022651F + x * (0.05550411F + x * (0.00961813F + x * 0.00133336F))));
  return reinterpret_cast<Floats>(reinterpret_cast<Bits>(fraction) + (reinterpret_cast<Bits>(shifted) << 23));
}

void CheckRange(const char* name, double value, bool is_in_range, const char* range) {
  if (!is_in_range || !std::isfinite(value)) RefuseArgument(name, " must be ", range);
}

}  // namespace

Sampler::Sampler(const preheat_settings& settings) : settings_(settings), random_(settings.seed) {
  CheckRange("repetition_penalty", settings.repetition_penalty, settings.repetition_penalty > 0, "above 0");
  CheckRange("temperature", settings.temperature, settings.temperature >= 0, "0 or more");
  CheckRange("top_k", 0, settings.top_k >= 0, "0 or more");
  CheckRange("top_p", settings.top_p, settings.top_p >= 0 && settings.top_p <= 1, "from 0 to 1");
  CheckRange("min_p", settings.min_p, settings.min_p >= 0 && settings.min_p <= 1, "from 0 to 1");
}

void Sampler::Remember(int32_t id) {
  if (settings_.repetition_penalty == 1) return;
  const auto place = std::lower_bound(remembered_.begin(), remembered_.end(), id);
  if (place == remembered_.end() || *place != id) remembered_.insert(place, id);
}

int32_t Sampler::Pick(std::vector<float>& logits) {
  const auto penalty = static_cast<float>(settings_.repetition_penalty);
  for (const int32_t id : remembered_) {
    if (static_cast<size_t>(id) < logits.size())
      logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
  }
  const float largest = FindBlocks(logits);
  if (largest == -INFINITY) RefuseFile("none of the model's logits is a number");
  const auto scale = static_cast<float>(1 / (settings_.temperature * std::log(2.0)));
  if (std::isinf(scale) || std::isinf(largest)) {
    DropBlocksBelow(largest);
    const auto start = logits.begin() + static_cast<ptrdiff_t>(blocks_[0].start);
    return static_cast<int32_t>(std::find(start, logits.end(), largest) - logits.begin());
  }

  auto least = static_cast<float>(std::max(largest + kLeastExponent * settings_.temperature, -double{FLT_MAX}));
  DropBlocksBelow(least);
  if (settings_.top_k > 0) DropBlocksBelow(least = LeastOfTopK(logits, least));

  // The logits become weights, of which the largest is 1.
  double total = 0;
  for (Block& block : blocks_) {
    total += block.sum = ChangeBlock(&logits[block.start], [&](Floats logit) {
      const Floats weight = Exp2(Max(Splat(-126), (logit - largest) * scale));
      return logit >= least ? weight : Floats{};
    });
  }
  const float lightest =
      std::max(static_cast<float>(settings_.min_p), settings_.top_p < 1 ? LeastOfTopP(logits, total) : 0);
  return Draw(logits, lightest > 0 ? KeepWeights(logits, lightest) : total);
}

// Pads the logits to whole blocks, and gives the largest.
float Sampler::FindBlocks(std::vector<float>& logits) {
  blocks_.resize((logits.size() + kBlockTokens - 1) / kBlockTokens);
  logits.resize(blocks_.size() * kBlockTokens, -INFINITY);
  float largest = -INFINITY;
  for (size_t b = 0; b < blocks_.size(); ++b) {
    const float* values = &logits[b * kBlockTokens];
    Floats even = Splat(-INFINITY), odd = even;
    for (size_t i = 0; i < kBlockTokens; i += 2 * kLanes) {
      even = Max(even, Load(values + i));
      odd = Max(odd, Load(values + i + kLanes));
    }
    even = Max(even, odd);
    blocks_[b] = {b * kBlockTokens, std::max({even[0], even[1], even[2], even[3]}), INFINITY};
    largest = std::max(largest, blocks_[b].largest);
  }
  return largest;
}

void Sampler::DropBlocksBelow(float least) {
  const auto is_below = [&](const Block& block) { return block.largest < least; };
  blocks_.erase(std::remove_if(blocks_.begin(), blocks_.end(), is_below), blocks_.end());
}

void Sampler::Gather(const std::vector<float>& values, float least) {
  candidates_.clear();
  for (const Block& block : blocks_) {
    if (block.sum < least) continue;
    float kept[kBlockTokens];
    size_t count = 0;
    for (size_t i = block.start; i < block.start + kBlockTokens; ++i) {
      kept[count] = values[i];
      count += values[i] >= least ? 1 : 0;
    }
    candidates_.insert(candidates_.end(), kept, kept + count);
  }
}

// The k-th largest logit is at least the k-th largest of the blocks' largest, which rules out most blocks.
float Sampler::LeastOfTopK(const std::vector<float>& logits, float least) {
  const auto raise_to_kth = [&] {
    if (candidates_.size() < static_cast<uint64_t>(settings_.top_k)) return;
    const auto kth = candidates_.begin() + static_cast<ptrdiff_t>(settings_.top_k - 1);
    std::nth_element(candidates_.begin(), kth, candidates_.end(), std::greater<>());
    least = *kth;
  };
  candidates_.clear();
  for (const Block& block : blocks_) candidates_.push_back(block.largest);
  raise_to_kth();
  DropBlocksBelow(least);
  Gather(logits, least);
  raise_to_kth();
  return least;
}

// Gathers ever lighter weights until they are enough, as those above `negligible` are sure to be. Then it halves the
// range that holds the boundary, as quickselect does.
float Sampler::LeastOfTopP(const std::vector<float>& weights, double total) {
  const double negligible = (1 - settings_.top_p) * total / static_cast<double>(blocks_.size() * kBlockTokens);
  double wanted = settings_.top_p * total;
  for (double least = std::min((1 - settings_.top_p) * total / 64, 1.0);; least /= 16) {
    Gather(weights, static_cast<float>(std::min(std::max(least, negligible), 1.0)));
    if (least <= negligible || std::accumulate(candidates_.begin(), candidates_.end(), 0.0) >= wanted) break;
  }
  auto begin = candidates_.begin(), end = candidates_.end();
  while (end - begin > 1) {
    const auto middle = begin + (end - begin) / 2;
    std::nth_element(begin, middle, end, std::greater<>());
    const double heavier = std::accumulate(begin, middle, 0.0);
    (heavier >= wanted ? end : begin) = middle;
    if (heavier < wanted) wanted -= heavier;
  }
  return *begin;
}

// Clears the weights below `least`, and gives the sum of the others.
double Sampler::KeepWeights(std::vector<float>& weights, float least) {
  double total = 0;
  for (Block& block : blocks_) {
    const auto keep = [&](Floats weight) { return weight >= least ? weight : Floats{}; };
    total += block.sum = block.sum < least ? 0 : ChangeBlock(&weights[block.start], keep);
  }
  return total;
}

// Rounding may leave a little of the drawn number at the end, and then the last candidate takes it.
int32_t Sampler::Draw(const std::vector<float>& weights, double total) {
  double left = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  size_t start = 0;
  for (const Block& block : blocks_) {
    if (block.sum > 0) start = block.start;
    if (left < block.sum) break;
    left -= block.sum;
  }
  size_t picked = start;
  for (size_t i = start; i < start + kBlockTokens && left >= 0; left -= weights[i++]) {
    if (weights[i] > 0) picked = i;
  }
  return static_cast<int32_t>(picked);
}

}  // namespace preheat::tasks
