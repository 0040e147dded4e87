#pragma once

#include <memory>
#include <string>

#include "prepare/cache/loaded_plan.h"
#include "prepare/emit/write_plan.h"

namespace preheat {

// Hashes the facts that a Plan depends on.
class Digest {
 public:
  Digest& Add(Bytes bytes);
  Digest& Add(std::string_view text) {
    return Add(Bytes(reinterpret_cast<const std::byte*>(text.data()), text.size()));
  }
  Digest& Add(uint64_t number) { return Add(Bytes(reinterpret_cast<const std::byte*>(&number), sizeof(number))); }
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0;
};

// One model's Plan in a cache folder.
class CacheEntry {
 public:
  // `name` tells which model this is, and with which options. `version` tells its present contents. A Plan of another
  // version, or from another build or CPU, is thus overwritten rather than left behind.
  CacheEntry(Platform& platform, std::string folder, uint64_t name, uint64_t version);

  // To be stamped on the Plan.
  uint64_t key() const { return key_; }

  // The error says why there is no usable Plan.
  Expected<std::shared_ptr<const LoadedPlan>> Load(KernelList custom) const;
  // See WritePlanToFile. First makes room for the Plan within `limit_bytes`, though one larger than that is stored too.
  Expected<Memory> Store(const PlanImage& image, uint64_t limit_bytes, const Progress& progress) const;

 private:
  Platform& platform_;
  std::string folder_;
  std::string file_name_;
  std::string path_;
  uint64_t key_;
};

}  // namespace preheat
