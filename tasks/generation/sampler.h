#pragma once

#include <preheat/tasks.h>

#include <cstdint>
#include <random>
#include <vector>

namespace preheat::tasks {

// Picks tokens from logits. It never sorts: each filter only finds the least weight that it keeps, and blocks of the
// vocabulary that lie wholly below that are skipped.
class Sampler {
 public:
  // Refuses settings that are out of range.
  explicit Sampler(const preheat_settings& settings);

  // Makes the repetition penalty apply to a token.
  void Remember(int32_t id);
  // It overwrites the logits, of which those that are -infinity or NaN are never picked.
  int32_t Pick(std::vector<float>& logits);

 private:
  // A part of the vocabulary that still has candidates.
  struct Block {
    size_t start;
    float largest;  // Of its logits.
    float sum;      // Of its weights, and infinite until they are known.
  };

  float FindBlocks(std::vector<float>& logits);
  void DropBlocksBelow(float least);
  void Gather(const std::vector<float>& values, float least);
  float LeastOfTopK(const std::vector<float>& logits, float least);
  float LeastOfTopP(const std::vector<float>& weights, double total);
  double KeepWeights(std::vector<float>& weights, float least);
  int32_t Draw(const std::vector<float>& weights, double total);

  preheat_settings settings_;
  std::mt19937_64 random_;
  std::vector<int32_t> remembered_;  // Sorted, and without repeats.
  std::vector<Block> blocks_;
  std::vector<float> candidates_;
};

}  // namespace preheat::tasks
