#pragma once

#include <preheat/preheat.h>

#include <chrono>
#include <map>
#include <vector>

#include "cli/reports.h"

namespace preheat::cli {

// Returns the median of `times`, which must not be empty.
double Median(std::vector<double> times);

// Measures each node's median time over the calls that reach it, so that one interruption does not distort any node's
// time.
class Profiler {
 public:
  // The callback for preheat_set_observer. `user` must point to the Profiler.
  static void Observe(void* user, const preheat_node* node);
  void EndCall() { ++call_; }

  Profile Summarize() const;

 private:
  struct Record {
    NodeTime node;
    std::vector<double> ms;  // The node's time in each call, summed over the iterations of a loop.
    size_t last_call = 0;
  };

  std::map<size_t, Record> records_;
  size_t call_ = 0;
};

// Records when each node of one call ran. Recording stops after a fixed number of events, which a long loop can reach.
class Timeline {
 public:
  // The callback for preheat_set_observer. `user` must point to the Timeline.
  static void Observe(void* user, const preheat_node* node);

  const std::vector<NodeEvent>& events() const { return events_; }

 private:
  std::vector<NodeEvent> events_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace preheat::cli
