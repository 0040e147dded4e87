// Cuts the power after each change to the disk, and then starts again.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "tests/api/failing_platform.h"
#include "tests/api/life_cycle.h"
#include "tests/support/files.h"

namespace preheat::api_testing {
namespace {

// What becomes of the writes that were not synced. kSome decides for each sector.
enum class Fate : uint8_t { kKept, kZeroed, kTruncated, kGarbled, kSome };

// Names reach the disk at once, and contents only when synced, which is the order that can do harm.
class MortalPlatform final : public FailingPlatform {
 public:
  MortalPlatform(int changes, bool syncs) : changes_left_(changes), syncs_(syncs) {}

  bool is_dead() const { return changes_left_ <= 0; }

  Status Create(const char* path, bool is_private, File& file) override {
    PREHEAT_TRY(Change() ? FailingPlatform::Create(path, is_private, file) : kFault);
    files_.push_back({file, path, {}});
    return Ok();
  }
  Status OpenForWriting(const char* path, File& file) override {
    PREHEAT_TRY(is_dead() ? kFault : FailingPlatform::OpenForWriting(path, file));
    files_.push_back({file, path, {}});
    return Ok();
  }
  void Truncate(File file, uint64_t bytes) override {
    if (Change()) FailingPlatform::Truncate(file, bytes);
  }
  Status Write(File file, uint64_t offset, Bytes bytes) override {
    PREHEAT_TRY(Change() ? FailingPlatform::Write(file, offset, bytes) : kFault);
    Find(file).unsynced.emplace_back(offset, offset + bytes.size());
    return Ok();
  }
  Status Sync(File file) override {
    if (!Change()) return kFault;
    if (syncs_) Find(file).unsynced.clear();
    return Ok();
  }
  Status Rename(const char* from, const char* to) override {
    PREHEAT_TRY(Change() ? FailingPlatform::Rename(from, to) : kFault);
    files_.erase(std::remove_if(files_.begin(), files_.end(), [&](const Written& file) { return file.path == to; }),
                 files_.end());
    for (Written& file : files_) file.path = file.path == from ? to : file.path;
    return Ok();
  }
  void Remove(const char* path) override {
    if (Change()) FailingPlatform::Remove(path);
  }
  void RemoveIfAbandoned(const char* path) override {
    if (!is_dead()) FailingPlatform::RemoveIfAbandoned(path);
  }

  void LoseWhatWasNotSynced(Fate fate) const {
    constexpr size_t kSector = 512;
    std::mt19937 random(files_.size());
    for (const Written& file : files_) {
      if (!std::filesystem::exists(file.path)) continue;
      std::string contents = ReadFile(file.path);
      for (const auto& [begin, end] : file.unsynced) {
        if (fate == Fate::kTruncated) contents.resize(std::min(contents.size(), begin));
        bool is_lost = fate != Fate::kKept;
        for (size_t i = begin; i < std::min(end, contents.size()); ++i) {
          // The tables are spared, since their checksum would give the loss away.
          if (fate == Fate::kSome && (i == begin || i % kSector == 0)) is_lost = begin > 0 && random() % 2 == 0;
          if (is_lost) contents[i] = static_cast<char>(fate == Fate::kGarbled ? random() : 0);
        }
      }
      WriteFile(file.path, contents);
    }
  }

 private:
  struct Written {
    File descriptor;
    std::string path;
    std::vector<std::pair<size_t, size_t>> unsynced;
  };

  bool Change() { return changes_left_-- > 0; }
  Written& Find(File file) {
    return *std::find_if(files_.rbegin(), files_.rend(),
                         [&](const Written& known) { return known.descriptor == file; });
  }

  int changes_left_;
  bool syncs_;
  std::vector<Written> files_;
};

// Counts how many of the starts after a cut gave a wrong answer.
int CountWrongAnswers(const Scenario& scenario, bool syncs) {
  FailingPlatform sound;
  const Expected<Life> expected = Live(sound, scenario, nullptr);
  int wrong = 0;
  for (const Fate fate : {Fate::kKept, Fate::kZeroed, Fate::kTruncated, Fate::kGarbled, Fate::kSome}) {
    for (int changes = 0;; ++changes) {
      const TemporaryFolder cache;
      MortalPlatform mortal(changes, syncs);
      static_cast<void>(Live(mortal, scenario, cache.path().c_str()));
      mortal.LoseWhatWasNotSynced(fate);

      const Expected<Life> next = Live(sound, scenario, cache.path().c_str());
      wrong += next.ok() && next->outputs == expected->outputs ? 0 : 1;
      EXPECT_THAT(cache.Files(), ::testing::ElementsAre(::testing::EndsWith(".plan"))) << changes;
      const Expected<Life> later = Live(sound, scenario, cache.path().c_str());
      EXPECT_TRUE(later.ok() && later->cache == PREHEAT_CACHE_HIT) << changes;
      if (!mortal.is_dead()) break;
    }
  }
  return wrong;
}

TEST(PowerCut, LeavesAWholePlanOrNone) {
  for (const Scenario& scenario : Scenarios()) {
    EXPECT_EQ(CountWrongAnswers(scenario, /*syncs=*/true), 0) << scenario.path;
  }
}

TEST(PowerCut, DoesNoHarmOnADiskThatOnlyPretendsToSync) {
  for (const Scenario& scenario : Scenarios())
    EXPECT_EQ(CountWrongAnswers(scenario, /*syncs=*/false), 0) << scenario.path;
}

}  // namespace
}  // namespace preheat::api_testing
