#pragma once

#include <preheat/preheat.h>

#include <chrono>
#include <map>
#include <vector>

#include "cli/reports.h"

namespace preheat::cli {

// Of at least one time.
double Median(std::vector<double> times);

// Finds each node's median time in the calls that reach it, so that an interruption is blamed on none.
class Profiler {
 public:
  // An observer, whose `user` is the Profiler.
  static void Observe(void* user, const preheat_node* node);
  void EndCall() { ++call_; }

  Profile Summarize() const;

 private:
  struct Record {
    NodeTime node;
    std::vector<double> ms;  // For each call, summed over the turns of a loop.
    size_t last_call = 0;
  };

  std::map<size_t, Record> records_;
  size_t call_ = 0;
};

// Notes when each node of one call ran. A long loop's later turns are left out.
class Timeline {
 public:
  // An observer, whose `user` is the Timeline.
  static void Observe(void* user, const preheat_node* node);

  const std::vector<NodeEvent>& events() const { return events_; }

 private:
  std::vector<NodeEvent> events_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace preheat::cli
