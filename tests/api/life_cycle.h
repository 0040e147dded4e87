// Runs a model from opening to closing, on a platform of the test's choice.
#pragma once

#include <string>
#include <vector>

#include "api/handles.h"

namespace preheat::api_testing {

struct Scenario {
  std::string path;
  std::vector<std::string> data_paths = {};
  std::vector<std::string> slot_paths = {};
  std::vector<int64_t> sizes = {};  // The sizes of the one f32 input, if the file has no shapes.
};

// The scenarios cover each kind of file, and each kind of resource that preparing and running hold.
std::vector<Scenario> Scenarios();

struct Life {
  preheat_cache_result cache = PREHEAT_CACHE_OFF;
  std::string cache_note;
  std::vector<std::byte> outputs;
};

// Opens, calls every method, takes and restores a snapshot, saves a Plan if `save_path` is given, and closes.
Expected<Life> Live(Platform& platform, const Scenario& scenario, const char* cache_dir,
                    const char* save_path = nullptr, bool check_weights = false);

}  // namespace preheat::api_testing
