#include "tasks/generation/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/common/failure.h"

namespace preheat::tasks {
namespace {

preheat_settings SettingsWith(double temperature, int64_t top_k = 0, double top_p = 1, double min_p = 0) {
  preheat_settings settings = {};
  settings.repetition_penalty = 1;
  settings.temperature = temperature;
  settings.top_k = top_k;
  settings.top_p = top_p;
  settings.min_p = min_p;
  return settings;
}

// Applies the definitions to the sorted vocabulary.
std::vector<double> Probabilities(const std::vector<float>& logits, const preheat_settings& settings) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return logits[a] > logits[b]; });
  if (settings.top_k > 0) order.resize(std::min<size_t>(settings.top_k, order.size()));
  const auto weight = [&](size_t id) { return std::exp((logits[id] - logits[order[0]]) / settings.temperature); };
  double total = 0, kept = 0;
  for (const size_t id : order) total += weight(id);
  std::vector<double> probabilities(logits.size());
  for (const size_t id : order) {
    if ((kept > 0 && kept >= settings.top_p * total) || weight(id) < settings.min_p) break;
    kept += probabilities[id] = weight(id);
  }
  for (double& probability : probabilities) probability /= kept;
  return probabilities;
}

int32_t PickFrom(Sampler& sampler, std::vector<float> logits) { return sampler.Pick(logits); }

TEST(Sampler, DrawsWhatTheFiltersKeepInProportion) {
  constexpr int kDraws = 6000;
  std::vector<float> logits(333);
  for (size_t i = 0; i < logits.size(); ++i) logits[i] = 5 * std::sin(static_cast<float>(i * i));
  for (const preheat_settings& settings :
       {SettingsWith(1), SettingsWith(0.3), SettingsWith(2, 3), SettingsWith(2, 40), SettingsWith(1, 1000),
        SettingsWith(1, 0, 0.6), SettingsWith(1, 0, 0), SettingsWith(1, 0, 1, 0.7), SettingsWith(3, 50, 0.8, 0.85)}) {
    Sampler sampler(settings);
    std::vector<int> counts(logits.size());
    for (int i = 0; i < kDraws; ++i) ++counts.at(PickFrom(sampler, logits));
    const std::vector<double> probabilities = Probabilities(logits, settings);
    for (size_t id = 0; id < logits.size(); ++id) {
      const double expected = kDraws * probabilities[id];
      EXPECT_NEAR(counts[id], expected, expected == 0 ? 0 : 5 * std::sqrt(expected) + 2)
          << "token " << id << ", top_k " << settings.top_k << ", top_p " << settings.top_p;
    }
  }
}

TEST(Sampler, GreedyTakesTheFirstOfTheLargest) {
  Sampler sampler(SettingsWith(0));
  std::vector<float> logits(200, -1);
  logits[70] = logits[199] = 2;
  logits[0] = NAN;
  EXPECT_EQ(PickFrom(sampler, logits), 70);
}

TEST(Sampler, PenalizesEachRememberedTokenOnce) {
  preheat_settings settings = SettingsWith(0);
  settings.repetition_penalty = 2;
  Sampler sampler(settings);
  for (const int32_t id : {0, 0, 7}) sampler.Remember(id);
  EXPECT_EQ(PickFrom(sampler, {4, 1.5}), 0);
  EXPECT_EQ(PickFrom(sampler, {4, 2.5}), 1);
  EXPECT_EQ(PickFrom(sampler, {-1, -1.5}), 1);
}

TEST(Sampler, NeverPicksWhatIsNoNumber) {
  for (const double temperature : {0.0, 1e-300, 1e-30, 1.0, 1e300}) {
    Sampler sampler(SettingsWith(temperature, 2, 0.9));
    EXPECT_EQ(PickFrom(sampler, {NAN, -INFINITY, -3e38F, NAN}), 2) << temperature;
    EXPECT_EQ(PickFrom(sampler, {1, INFINITY}), 1) << temperature;
    EXPECT_THROW(PickFrom(sampler, {NAN, -INFINITY}), Failure);
  }
}

}  // namespace
}  // namespace preheat::tasks
