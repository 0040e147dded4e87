// Finds the performance cores. A task takes several times as long on an efficiency core, and the whole parallel step
// waits for it.
#pragma once

#include <bitset>
#include <string>

namespace preheat {

using CoreSet = std::bitset<1024>;  // Bit i stands for the system's CPU number i.

// Returns the efficiency cores of a Linux machine, given the path of its /sys/devices. The set is empty if all cores
// are much alike.
CoreSet ReadEfficiencyCores(const std::string& devices);

// Returns the allowed cores that are not efficiency cores, or all allowed cores if that would leave none.
CoreSet PerformanceCores(const CoreSet& allowed, const CoreSet& efficiency);

// Returns how many threads can run at full speed: the performance cores that the calling thread may use, or fewer if
// a cgroup's CPU quota allows less. It is at least 1.
int UsableCoreCount();

// Confines the calling thread to its performance cores, if there are enough for this many threads. The system still
// chooses among them.
void KeepOnPerformanceCores(int thread_count);

}  // namespace preheat
