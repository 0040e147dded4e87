#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/saved_plan.h"
#include "cli/source_index.h"
#include "runtime/parts.h"

namespace preheat::cli {

// Generates the source files that embed a Plan in firmware.
class FirmwareSources {
 public:
  // `name` is a C identifier. Throws unless the Plan is sound, and firmware for `core` can run it.
  FirmwareSources(const SavedPlan& plan, std::string name, std::string core, bool takes_updates);

  std::string Header() const;
  std::string Source() const;
  // Returns the makefile fragment that lists the files to compile. preheat_add_model() reads it too.
  std::string FileList() const;

 private:
  std::string Macro(const std::string& suffix, uint64_t value) const;
  std::string MethodText(const plan::Method& method, bool is_default) const;

  const SavedPlan& plan_;
  std::string name_;
  std::string core_;
  uint64_t state_bytes_ = 0;  // With the undo log, as preheat_fw_state_bytes() gives it.
  int64_t arena_bytes_ = 0;
  std::set<Part> parts_;
  std::vector<const KernelSource*> kernels_;  // In the Plan's order.
};

}  // namespace preheat::cli
