#pragma once

#include <preheat/preheat.h>

#include <map>

#include "tools/cli/reports.h"

namespace preheat::cli {

// Adds up the time of each node over many calls.
class Profiler {
 public:
  // An observer, whose `user` is the Profiler.
  static void Observe(void* user, const preheat_node* node);

  Profile Average(size_t calls) const;

 private:
  std::map<size_t, NodeTime> totals_;
};

}  // namespace preheat::cli
