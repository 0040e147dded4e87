// Files for ExecuTorch's Cortex-M and CPU backends. tests/cases_test.py checks their results.
#include <gmock/gmock.h>

#include <algorithm>

#include "prepare/import/operator_names.h"
#include "prepare/prepare.h"
#include "tests/prepare/import/pte/files.h"

namespace preheat::testing {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;

// Returns the kernels that compute floats, other than views and conversions, once the passes for a target have run.
std::multiset<std::string> FloatKernels(const std::string& name, const Target& target) {
  const FileBytes file = ReadCaseFile("backends/" + name + "/model.pte");
  const Expected<std::unique_ptr<Graph>> imported = Import({file, {}, {}});
  Graph& graph = **imported;
  EXPECT_TRUE(graph.states.empty());
  EXPECT_TRUE(RunPasses(graph, graph.methods[0], PrepareOptions(target)).ok());
  std::multiset<std::string> kernels;
  for (const Node* node : Walk(*graph.methods[0].body)) {
    const std::string kernel = node->kernel->name;
    if (node->outputs.empty() || node->kernel->view != nullptr || !IsFloat(node->output()->type.dtype)) continue;
    if (kernel.find("dequantize") == std::string::npos) kernels.insert(kernel);
  }
  return kernels;
}

TEST(CortexMFiles, RunOnTheIntegerKernelsOfEveryTarget) {
  for (const Target* target : {&HostTarget(), *FindFirmwareTarget("cortex-m4"), *FindFirmwareTarget("cortex-m55")}) {
    EXPECT_THAT(FloatKernels("cortex_m_images", *target), ::testing::IsEmpty()) << target->name;
    EXPECT_THAT(FloatKernels("cortex_m_nhwc", *target), ::testing::IsEmpty()) << target->name;
  }
  EXPECT_THAT(FloatKernels("cortex_m_matrices", **FindFirmwareTarget("cortex-m4")),
              Not(Contains(AnyOf(HasSubstr("matmul"), HasSubstr("conv")))));
}

FileBytes CpuFile() { return ReadCaseFile("backends/cpu_backend/model.pte"); }

FileBytes::iterator Find(FileBytes& file, std::string_view text) {
  const FileBytes wanted = ToBytes(text);
  return std::search(file.begin(), file.end(), wanted.begin(), wanted.end());
}

// Returns why the file is refused once the last byte of each occurrence of a text is changed.
std::string FailureWithout(std::string_view text) {
  FileBytes file = CpuFile();
  for (auto at = Find(file, text); at != file.end(); at = Find(file, text)) {
    at[static_cast<ptrdiff_t>(text.size()) - 1] = std::byte{'X'};
  }
  return Imported(std::move(file)).failure();
}

TEST(CpuDelegate, NamesWhatItRefuses) {
  EXPECT_EQ(Imported(CpuFile()).failure(), "");
  EXPECT_THAT(FailureWithout("aten.gelu"), HasSubstr("operator 'aten::gelX' (1 use)"));
  EXPECT_THAT(FailureWithout("cpu_delegate_version"), HasSubstr("only version 1"));
  EXPECT_THAT(FailureWithout("NPTG"), HasSubstr("damaged"));
}

TEST(CpuDelegate, ItsWeightsHaveTheirNames) {
  const Imported imported(CpuFile());
  std::vector<std::string> names;
  for (const NamedWeight& weight : imported.graph().weights) names.push_back(weight.names[0]);
  EXPECT_THAT(names, IsSupersetOf({"conv.weight", "linear.bias", "norm.running_var"}));
}

TEST(CpuDelegate, ADamagedGraphGivesAGraphOrAnError) {
  FileBytes original = CpuFile();
  const auto first = static_cast<size_t>(Find(original, "NPTG") - original.begin());
  int refused = 0;
  for (size_t at = first; at < std::min(original.size(), first + 4000); at += 29) {
    FileBytes file = original;
    file[at] ^= std::byte{0x84};
    refused += Imported(std::move(file)).failure().empty() ? 0 : 1;
  }
  EXPECT_GT(refused, 50);
}

TEST(CompositeOperatorsInAPte, AreListedWithTheLoweringsThatTheyUse) {
  EXPECT_THAT(*OperatorNames(ReadCaseFile("backends/rare_operators/model.pte")),
              IsSupersetOf({"CompositeOperators", "aten::kthvalue.values", "aten::topk.values"}));
  EXPECT_THAT(*OperatorNames(ReadCaseFile("basic/mlp/model.pte")), Not(Contains("CompositeOperators")));
}

}  // namespace
}  // namespace preheat::testing
