#pragma once

#include <set>
#include <string>

#include "runtime/plan.h"
#include "support/resources.h"

namespace preheat::cli {

// A saved Plan that is opened for reading its tables. It need not be one that this CPU can run.
class SavedPlan {
 public:
  // Throws unless the file is an intact Plan.
  explicit SavedPlan(const std::string& path);

  static bool IsPlan(const std::string& path);

  const plan::Plan& tables() const { return plan_.tables(); }
  Bytes bytes() const { return plan_.bytes().subspan(0, plan_.header().total_bytes); }
  std::set<std::string> KernelNames() const;

  // Throws unless the Plan is sound with these kernels, one for each of its names.
  Plan Link(KernelList kernels) const;

 private:
  Memory memory_;
  Plan plan_;
};

}  // namespace preheat::cli
