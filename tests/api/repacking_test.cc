// Migrates the Plans of release 0.2 for CPUs other than this one.

#include <gtest/gtest.h>

#include "support/migration/migration.h"
#include "tests/api/saved_plans.h"

namespace preheat::api_testing {
namespace {

LoadedPlan::Shared Linked(const std::string& path) {
  Expected<MappedFile> file = MapFile(DefaultPlatform(), path);
  const Bytes bytes = file->memory;
  const std::shared_ptr<LoadedPlan> plan = *LoadedPlan::Open(std::move(file->memory), bytes);
  EXPECT_EQ(plan->Link({}, ScratchRule::kIgnored).message(), "");
  return plan;
}

// Lists the bytes of each packed weight, in the order of use.
std::vector<std::string> PackedWeights(const LoadedPlan& loaded) {
  const MethodCode code(*loaded.method(0).code());
  std::vector<std::string> weights;
  for (const plan::Instruction& instruction : code.instructions) {
    if (loaded.plan().kernel(instruction.kernel()).macs_per_result == nullptr) continue;
    for (const uint32_t input : Operands(code, instruction).inputs) {
      if (input == kNoTensor || code.tensors[input].space() != static_cast<uint32_t>(plan::Space::Weights)) continue;
      weights.emplace_back(reinterpret_cast<const char*>(loaded.plan().weights().data()) + code.tensors[input].offset(),
                           code.tensors[input].bytes());
    }
  }
  return weights;
}

LoadedPlan::Shared Migrated(LoadedPlan::Shared plan, CpuFeatures cpu) {
  PlanEditor editor(std::move(plan));
  EXPECT_EQ(Migrate(editor, cpu, DefaultPlatform()).message(), "");
  return *LoadedPlan::Load(std::move(*WritePlanToMemory(editor.Image(0), DefaultPlatform(), {})), {});
}

struct Move {
  const char* folder;
  const char* from;
  const char* to;
  CpuFeatures cpu;
};

// Release 0.2 packed both Plans from the model, so its bytes are an independent answer.
TEST(Migration, GivesTheBytesThatPreparingForThatCpuGave) {
  const CpuFeatures vnni = isa::kAvx512Vnni | isa::kAvxVnni;
  for (const auto& [folder, from, to, cpu] : std::vector<Move>{
           {"packed/float_layers/", "sse2", "avx512-vnni", vnni},
           {"packed/float_layers/", "avx512-vnni", "armv8", isa::kArm64},
           {"packed/winograd/", "avx", "armv8", isa::kArm64},
           {"dtypes/bf16_mlp/", "armv8", "avx512-vnni", vnni},
           {"packed/int8_layers_xnnpack/", "armv8", "avx512-vnni", vnni},
           {"packed/int8_layers_xnnpack/", "avx512-vnni", "avx2", isa::kAvx2},
           {"packed/dynamic_8bit/", "avx2", "armv8-dotprod", isa::kArm64 | isa::kDotProduct},
           {"packed/dynamic_4bit/", "sse4", "armv7", isa::kArm32},
           {"packed/dynamic_4bit/", "armv7", "avx512-vnni", vnni},
           {"packed/three_groups_xnnpack/", "armv8-i8mm", "avx512-vnni", vnni},
           {"packed/three_groups_xnnpack/", "armv8-dotprod", "avx2", isa::kAvx2},
       }) {
    const LoadedPlan::Shared migrated = Migrated(Linked(ReleasedPlan(std::string(folder) + from)), cpu);
    const LoadedPlan::Shared expected = Linked(ReleasedPlan(std::string(folder) + to));
    EXPECT_TRUE(PackedWeights(*migrated) == PackedWeights(*expected)) << folder << from << " to " << to;
    EXPECT_EQ(migrated->plan().weights().size(), expected->plan().weights().size()) << "the old weights are gone";
  }
}

TEST(Migration, ArmsGroupedLayoutsLoseNothing) {
  const CpuFeatures dot = isa::kArm64 | isa::kDotProduct;
  for (const auto& [folder, cpu] :
       std::vector<std::pair<std::string, CpuFeatures>>{{"packed/dynamic_8bit/", dot | isa::kI8mm},
                                                        {"packed/dynamic_4bit/", dot},
                                                        {"packed/three_groups_xnnpack/", dot | isa::kI8mm}}) {
    const LoadedPlan::Shared original = Linked(ReleasedPlan(folder + "avx2"));
    const LoadedPlan::Shared for_arm = Migrated(original, cpu);
    EXPECT_FALSE(PackedWeights(*for_arm) == PackedWeights(*original)) << folder;
    const LoadedPlan::Shared onwards = Migrated(for_arm, isa::kArm32);
    EXPECT_TRUE(PackedWeights(*onwards) == PackedWeights(*Migrated(original, isa::kArm32))) << folder;
  }
}

TEST(Migration, RepacksOnlyBelowHalfThePeakRate) {
  const auto repacks = [](const char* name, CpuFeatures cpu) {
    PlanEditor editor(Linked(ReleasedPlan(name)));
    EXPECT_EQ(Migrate(editor, cpu, DefaultPlatform()).message(), "");
    return editor.has_added_weights();
  };
  EXPECT_FALSE(repacks("packed/float_layers/avx", isa::kAvx512)) << "AVX2 reads the layout, with another row count";
  EXPECT_TRUE(repacks("packed/float_layers/sse2", isa::kAvx2));
  EXPECT_FALSE(repacks("packed/dynamic_8bit/armv8-dotprod", isa::kArm64 | isa::kI8mm));
  EXPECT_TRUE(repacks("packed/dynamic_8bit/armv8", isa::kArm64 | isa::kDotProduct));
  EXPECT_TRUE(repacks("packed/half_arithmetic/armv8-dotprod+half", isa::kArm64 | isa::kFp16)) << "its operands are f32";
  EXPECT_TRUE(repacks("packed/half_arithmetic/armv8-dotprod+half", isa::kArm64));
}

}  // namespace
}  // namespace preheat::api_testing
