#include "cli/source_index.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "kernels/list.h"
#include "kernels/portable/list.h"

namespace preheat::cli {
namespace {

using ::testing::Contains;
using ::testing::IsSupersetOf;
using ::testing::Not;

TEST(SourceIndexTest, KnowsEveryListedKernel) {
  for (const KernelList list : {PortableKernels(), FastKernels()}) {
    for (const Kernel* kernel : list) EXPECT_NE(FindKernelSource(kernel->name), nullptr) << kernel->name;
  }
  EXPECT_EQ(FindKernelSource("matmul")->symbol, "kMatMul");
  EXPECT_EQ(FindKernelSource("my::blur.out"), nullptr);
}

TEST(SourceIndexTest, FollowsHeadersToTheirSources) {
  const SourceFiles files = FilesNeededBy({FindKernelSource("softmax")->path});
  EXPECT_THAT(files.preheat,
              IsSupersetOf({"kernels/portable/softmax.cc", "kernels/common/elements.cc", "runtime/tensor.cc"}));
  EXPECT_THAT(files.preheat, Not(Contains("kernels/portable/conv.cc")));
  EXPECT_THAT(files.preheat, Not(Contains("kernels/portable/softmax.h")));
}

}  // namespace
}  // namespace preheat::cli
