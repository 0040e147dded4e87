#pragma once

#include <preheat/preheat.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/samples.h"
#include "support/axis_bound.h"
#include "support/error.h"
#include "support/platform.h"

namespace preheat {

// A checked copy of the caller's options.
struct Options {
  // A file that is given by its path, or else by a descriptor that is valid only while the model is being opened.
  struct File {
    std::optional<std::string> path;
    preheat_file_range range;
  };
  struct CustomOperator {
    std::string name;
    preheat_custom_operator functions;  // Its `name` is the caller's pointer, and must not be used.
  };
  struct Slot {
    std::string name;
    TensorType type;  // Row-major.
    std::vector<std::byte> bytes;
  };

  // `given` may be null, or from an older or a newer header.
  static Expected<Options> Read(const preheat_options* given, Platform& platform);

  // Hashes the options that shape a Plan, except for the files. The number of threads is not one of them.
  uint64_t Hash() const;

  int threads = 1;
  preheat_thread_pool thread_pool = {};
  std::optional<std::string> target;  // The name as a Plan records it, which is empty for the host.
  std::set<std::string, std::less<>> disabled_passes;
  std::optional<std::string> cache_dir;
  uint64_t cache_limit_bytes = uint64_t{4} << 30;
  std::vector<File> data_files;
  std::vector<MethodBound> bounds;
  std::vector<CustomOperator> custom_operators;
  std::function<void(double)> progress;
  std::optional<std::string> cache_key;
  bool check_weights = false;
  size_t max_shapes = 8;
  std::vector<Slot> slots;
  std::vector<File> slot_files;
  preheat_precision precision = PREHEAT_FULL_PRECISION;
  double min_db = 0;
  std::vector<Sample> samples;
  bool tune = false;
  int64_t arena_limit_bytes = 0;
  bool last_position_only = false;
};

}  // namespace preheat
