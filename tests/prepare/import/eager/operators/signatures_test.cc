// The results of the operators are checked against PyTorch by the cases of the group mobile_operators.
// docs/ptl.md ends in a list that is generated from the code. PREHEAT_UPDATE_DOCS=1 has this test rewrite it.
#include "prepare/import/eager/operators/signatures.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "prepare/import/eager/operators/decomposition.h"
#include "prepare/import/operators/list.h"
#include "tests/support/files.h"
#include "tests/support/paths.h"

namespace preheat::eager {
namespace {

// NOLINTNEXTLINE(misc-no-recursion)
void ExpectResolves(const Decomposition& decomposition, std::set<std::string_view> variables) {
  if (decomposition.kind == Decomposition::Kind::kName) {
    EXPECT_EQ(variables.count(decomposition.text), 1U) << decomposition.text;
  } else if (decomposition.kind == Decomposition::Kind::kCall) {
    const Signature* callee = SignatureInDecomposition(decomposition.text);
    ASSERT_NE(callee, nullptr) << decomposition.text;
    const size_t given = decomposition.operands.size();
    ASSERT_LE(given, callee->parameters.size()) << decomposition.text;
    EXPECT_TRUE(given == callee->parameters.size() || !callee->parameters[given].fallback.empty())
        << decomposition.text;
  }
  for (const Decomposition& operand : decomposition.operands) {
    ExpectResolves(operand, variables);
    if (decomposition.kind == Decomposition::Kind::kLet || decomposition.kind == Decomposition::Kind::kLoop)
      variables.insert(decomposition.text);
  }
}

void ExpectSound(std::string_view text, std::set<std::string_view> variables) {
  variables.insert({"None", "True", "False", "inf", "nan", "pi", "operator_version"});
  for (const auto& [name, scalar_type] : kDecompositionDTypes) variables.emplace(name);
  const Expected<Decomposition> decomposition = ParseDecomposition(text);
  ASSERT_TRUE(decomposition.ok()) << decomposition.error().message();
  ExpectResolves(*decomposition, variables);
}

std::string BaseName(const std::string& name) { return name.substr(0, name.find('.')); }

TEST(CompositeOperators, EveryBranchOfEveryRowNamesWhatExists) {
  for (const auto& [name, signature] : PureSignatures()) {
    SCOPED_TRACE(name);
    std::set<std::string_view> parameters;
    for (const Signature::Parameter& parameter : signature.parameters) {
      parameters.insert(parameter.name);
      if (!parameter.fallback.empty()) ExpectSound(parameter.fallback, {});
    }
    const StoredDefinition& row = *signature.definition;
    if (row.kind == Definition::Kind::kDecomposition) ExpectSound(row.body(), parameters);
    if (row.kind == Definition::Kind::kShared) {
      EXPECT_NE(FindOperator(Shared{row.body()}.FullName(signature)), nullptr);
    }
  }
}

TEST(CompositeOperators, AMalformedDecompositionIsAnError) {
  for (const char* text : {"", "f(x", "x +", "x = 1", "a ? b", "[1, 2", "'open", "x y", "loop(k, 3, x)"}) {
    EXPECT_FALSE(ParseDecomposition(text).ok()) << text;
  }
}

TEST(CompositeOperators, VariantsAreDerivedFromThePureOperator) {
  const auto found = [](const char* name, const char* overload) {
    return FindSignature(name, overload).value_or(Signature());
  };
  EXPECT_TRUE(found("aten::add_", "Tensor").in_place);
  EXPECT_TRUE(found("aten::__iand__", "Tensor").in_place);
  EXPECT_TRUE(found("aten::unsqueeze_", "").reshapes_in_place);
  EXPECT_EQ(found("aten::max", "dim_max").out_count, 2U);
  EXPECT_EQ(found("aten::zeros", "out").parameters.size(), 1U);
}

// The exceptions are those that no model calls: exporters write them, or the interpreter of a .ptl answers them.
TEST(CompositeOperators, IncludeEveryOperatorOfATenThatAPteMayCall) {
  for (const Operator* op : AllOperators()) {
    const std::string name = op->name;
    if (name.rfind("aten::", 0) != 0 || op->form == Operator::Form::kNumber) continue;
    if (name.find("native_batch_norm") != std::string::npos) continue;
    const std::string base = BaseName(name);
    EXPECT_TRUE(FindSignature(base, name.substr(std::min(base.size() + 1, name.size())))) << name;
  }
}

TEST(CompositeOperators, AFileReachesNeitherHelpersNorOverloadsOnPythonValues) {
  EXPECT_FALSE(FindSignature("own::map", ""));
  EXPECT_FALSE(FindSignature("aten::add", "int"));
  EXPECT_FALSE(FindSignature("aten::max_", "dim"));
}

TEST(CompositeOperators, ArgumentsOfAnyKindGiveAResultOrAnError) {
  for (const auto& [name, signature] : PureSignatures()) {
    if (name.rfind("own::", 0) == 0) continue;
    Graph graph;
    Region& region = *graph.AddRegion();
    Builder b(graph, region);
    const int64_t sizes[] = {2, 3};
    const Datum matrix = Datum::Tensor(graph.AddParameter(region, TensorType::Of(DType::kF32, sizes)));
    const Datum zero = Datum::Number(b.Integer(0));
    const Data kinds = {Datum(),
                        matrix,
                        Datum::Tensor(b.Integer(1)),
                        zero,
                        Datum::Number(b.Integer(INT64_MIN)),
                        Datum::List({}),
                        Datum::List({zero}),
                        Datum::List({matrix}),
                        Datum::String("i")};
    for (const Datum& first : kinds) {
      for (const Datum& rest : kinds) {
        Data arguments(signature.parameters.size(), rest);
        arguments[0] = first;
        const Expected<Data> results = Lower(b, signature, arguments, {kNewestOperatorVersion});
        EXPECT_TRUE(results.ok() ? results->size() == signature.result_count : !results.error().message().empty())
            << name;
      }
    }
  }
}

TEST(CompositeOperators, AreWhatTheDocsList) {
  std::map<std::string, std::set<std::string>> by_namespace;
  for (const auto& [name, signature] : PureSignatures()) {
    const size_t colons = name.find("::");
    by_namespace[name.substr(0, colons)].insert(BaseName(name).substr(colons + 2));
  }
  by_namespace.erase("own");
  std::string list;
  for (const auto& [space, names] : by_namespace) {
    list += Format("\n### {}\n", space);
    size_t column = 0;
    for (const std::string& name : names) {
      if (column + name.size() + 3 > 120) column = 0;
      list += Format("{}`{}`", column == 0 ? "\n" : " ", name);
      column += name.size() + 3;
    }
    list += "\n";
  }
  const std::string path = SourcePath("docs/ptl.md");
  const std::string page = ReadFile(path);
  const std::string wanted = page.substr(0, page.find("\n### aten")) + list;
  if (std::getenv("PREHEAT_UPDATE_DOCS") != nullptr) WriteFile(path, wanted);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_TRUE(ReadFile(path) == wanted) << "run this test with PREHEAT_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace preheat::eager
