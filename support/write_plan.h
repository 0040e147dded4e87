// Computes a Plan's weights, one at a time, into memory or into a file.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/plan.h"
#include "support/progress.h"
#include "support/resources.h"

namespace preheat {

// One weight of a Plan that is yet to be written.
struct Blob {
  int64_t offset;  // Counts from the start of the weights, and is a multiple of kAlignment.
  int64_t bytes;
  std::function<Error(std::byte* destination)> compute;
};

// A Plan whose weights are yet to be computed.
struct PlanImage {
  PlanImage() = default;
  // `builder` has finished tables whose block_checksums come from ReserveBlockChecksums for the same `weights_end`.
  PlanImage(const flatbuffers::FlatBufferBuilder& builder, std::vector<Blob> weights, int64_t weights_end);

  std::vector<std::byte> tables;
  // Those that a file does not hold yet follow one another, with only the padding that aligns them.
  std::vector<Blob> blobs;
  int64_t weight_bytes = 0;  // Includes the kOverreadBytes of padding.
  int64_t total_bytes = 0;   // The size of the Plan in memory or as a saved file.
  // If set, it runs after the last weight. It fails if what the weights were computed from has changed meanwhile.
  std::function<Error()> check_sources;
};

// Adds room for the checksums of weights that end at this offset. The functions below fill it in.
flatbuffers::Offset<flatbuffers::Vector<uint64_t>> ReserveBlockChecksums(flatbuffers::FlatBufferBuilder& builder,
                                                                         int64_t weights_end);

// Such a Plan never leaves the process, so its weights get no checksums.
Expected<Memory> WritePlanToMemory(const PlanImage& image, Platform& platform, const Progress& progress);

// Writes the bytes that a saved file would get. `buffer` is aligned to kAlignment and has the image's total_bytes. The
// header is written last, so a failure leaves nothing that opens.
Error WritePlanToBuffer(const PlanImage& image, std::byte* buffer);

struct PlanFile {
  std::string path;
  std::string temporary_path;  // A free name in the same folder.
  // Only a file in the cache has this, which goes between its header and its tables. The file is then private to the
  // user, and AppendToPlanFile can extend it.
  Bytes cache_record = {};
};

// Replaces the file and maps it. Whatever the moment of a crash or a power cut, the path holds either what it held or
// the whole Plan. Failures of the file system, and only they, have Code::kIo.
Expected<Memory> WritePlanToFile(const PlanImage& image, Platform& platform, const PlanFile& file,
                                 const Progress& progress);

// Returns the offset among the weights from which a successor of this cached Plan may add its own.
int64_t AppendOffset(const Plan& base);

// Does what WritePlanToFile does, for a file that holds `base` and thus all blobs before AppendOffset(base). It appends
// the other blobs and the tables, and then overwrites the header. No byte that a user of `base` reads is changed.
Expected<Memory> AppendToPlanFile(const PlanImage& image, const Plan& base, Platform& platform, const PlanFile& file,
                                  const Progress& progress);

}  // namespace preheat
