#pragma once

#include <cstdint>
#include <optional>

// The parts of the platform that are specific to Apple's systems.
namespace preheat::darwin {

#if defined(__APPLE__)

// Flushes a file to permanent storage. On Apple's systems, plain fsync leaves the data in the drive's cache.
int FullSync(int file);

// Counts the cores of every kind but the slowest, or all cores if there is only one kind.
int PerformanceCoreCount();

// Returns the process's physical footprint: its dirty and compressed pages, without clean pages of files.
std::optional<uint64_t> FootprintBytes();

// Passes a caller's quality of service on to the workers. On Apple's systems it decides which kind of core a thread
// gets, so workers then neither delay an urgent call on slow cores nor move a background call to fast ones.
class QualityOfService {
 public:
  void TakeFromThisThread();
  void GiveToThisThread() const;

 private:
  unsigned class_ = 0;
};

#else

struct QualityOfService {
  void TakeFromThisThread() {}
  void GiveToThisThread() const {}
};

#endif

}  // namespace preheat::darwin
