// Reads CPU quotas from folders that are laid out as Linux shows cgroups.
#include "platforms/posix/cpu_quota.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/files.h"

namespace preheat {
namespace {

class Cgroups : public ::testing::Test {
 protected:
  void Write(const std::string& name, const std::string& line) const {
    std::filesystem::create_directories(std::filesystem::path(root_ / name).parent_path());
    WriteFile(root_ / name, line + "\n");
  }
  void WriteVersion1(const std::string& folder, int quota) const {
    Write(folder + "/cpu.cfs_quota_us", std::to_string(quota));
    Write(folder + "/cpu.cfs_period_us", "100000");
  }
  std::optional<int> Quota(const std::string& membership) const { return CpuQuota(membership, root_.path()); }

 private:
  TemporaryFolder root_;
};

TEST_F(Cgroups, NoQuotaIsNoLimit) {
  EXPECT_EQ(Quota(""), std::nullopt);
  EXPECT_EQ(Quota("0::/absent\n"), std::nullopt);
  Write("app/cpu.max", "max 100000");
  WriteVersion1("cpu/app", -1);
  EXPECT_EQ(Quota("3:cpu:/app\n0::/app\n"), std::nullopt);
}

TEST_F(Cgroups, AQuotaRoundsUpToWholeCores) {
  for (const auto& [text, cores] : {std::pair("5000 100000", 1), {"100000 100000", 1}, {"75000 50000", 2}}) {
    Write("cpu.max", text);
    EXPECT_EQ(Quota("0::/\n"), cores) << text;
  }
}

TEST_F(Cgroups, TheTightestAncestorDecides) {
  Write("pod/cpu.max", "200000 100000");
  Write("pod/app/cpu.max", "max 100000");
  Write("pod/app/job/cpu.max", "300000 100000");
  Write("other/cpu.max", "100000 100000");
  EXPECT_EQ(Quota("0::/pod/app/job\n"), 2);
}

TEST_F(Cgroups, Version1FollowsOnlyTheCpuController) {
  WriteVersion1("cpu,cpuacct/pod", 300000);
  WriteVersion1("cpu,cpuacct/pod/app", -1);
  WriteVersion1("cpuset/pod", 100000);
  EXPECT_EQ(Quota("5:cpuset:/pod\n4:cpu,cpuacct:/pod/app\n0::/"), 3);
}

TEST_F(Cgroups, AContainerHasOnlyTheEndOfItsPathMounted) {
  WriteVersion1("cpu", 400000);
  WriteVersion1("cpu/job", 200000);
  EXPECT_EQ(Quota("4:cpuacct,cpu:/docker/4f2a\n"), 4);
  EXPECT_EQ(Quota("4:cpuacct,cpu:/docker/4f2a/job\n"), 2);
}

TEST_F(Cgroups, MalformedTextIsIgnored) {
  Write("cpu.max", "100000 0");
  EXPECT_EQ(Quota("junk\n::\n0::/../..\n\n"), std::nullopt);
}

}  // namespace
}  // namespace preheat
