// docs/operators.md ends in a table that is generated from the code. PREHEAT_UPDATE_DOCS=1 has this test rewrite it.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "prepare/import/operators/list.h"
#include "tests/support/files.h"
#include "tests/support/paths.h"

namespace preheat {
namespace {

constexpr char kTableHead[] = "| Namespace | Operator | Overloads |\n|---|---|---|\n";

std::string Table() {
  std::map<std::string, std::string> overloads;
  for (const Operator* op : AllOperators()) {
    const std::string name = op->name;
    const size_t dot = name.find('.');
    std::string& list = overloads[name.substr(0, dot)];
    list += (list.empty() ? "" : ", ") + (dot == std::string::npos ? "(default)" : "`" + name.substr(dot + 1) + "`");
  }
  std::string table = kTableHead;
  for (const auto& [name, list] : overloads) {
    const size_t colons = name.find("::");
    table += Format("| {} | `{}` | {} |\n", name.substr(0, colons), name.substr(colons + 2), list);
  }
  return table;
}

TEST(OperatorTable, NoNameOccursTwice) {
  const std::vector<const Operator*>& all = AllOperators();
  const auto twice =
      std::adjacent_find(all.begin(), all.end(), [](auto* a, auto* b) { return std::string_view(a->name) == b->name; });
  EXPECT_TRUE(twice == all.end()) << (*twice)->name;
}

TEST(OperatorTable, IsWhatTheDocsList) {
  const std::string path = SourcePath("docs/operators.md");
  const std::string page = ReadFile(path);
  const std::string wanted = page.substr(0, page.find(kTableHead)) + Table();
  if (std::getenv("PREHEAT_UPDATE_DOCS") != nullptr) WriteFile(path, wanted);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_TRUE(ReadFile(path) == wanted) << "run this test with PREHEAT_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace preheat
