#pragma once

#include <preheat/preheat.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace preheat::cli {

struct Bound {
  std::optional<std::string> method;
  size_t input = 0;
  int32_t axis = 0;
  int64_t size = 0;
};

struct Call {
  std::optional<std::string> method;
  std::vector<std::string> inputs;
  std::optional<std::string> output_dir;
};

struct ModelArguments {
  std::string path;
  std::vector<std::string> data_paths;
  std::optional<std::string> target;
  int32_t threads = 0;
  std::string cache_dir;  // An empty path means no cache.
  std::vector<std::string> disabled_passes;
  std::vector<Bound> bounds;
  std::vector<std::string> slot_paths;
  uint64_t cache_limit_bytes = 0;
  uint64_t arena_limit_bytes = 0;
  bool check_weights = false;
  int32_t max_shapes = 0;
  preheat_precision precision = PREHEAT_FULL_PRECISION;
  std::optional<double> min_db;
  std::vector<Call> samples;  // For the precision auto, these are the calls of the command line.
  bool tune = false;
  bool last_position_only = false;
};

// What the commands `tokenize`, `generate` and `chat` take. An absent setting keeps the model's default.
struct TextArguments {
  std::string tokenizer_path;
  bool decode = false;
  std::optional<std::string> encoder_path;
  std::string prompt;
  bool chat = false;
  std::optional<std::string> system;
  std::optional<std::string> variables;
  std::optional<int64_t> max_tokens;
  std::optional<double> repetition_penalty;
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::vector<std::string> stop_strings;
  bool ignore_stop_tokens = false;
  bool show_special_tokens = false;
  std::optional<std::string> restore_path;
  std::optional<std::string> save_path;
};

struct Arguments {
  void (*command)(const Arguments&) = nullptr;
  ModelArguments model;
  TextArguments text;
  std::vector<Call> calls = {Call()};  // Only `run`, `prepare` and `inspect` have more than one.
  uint64_t seed = 0;
  std::string plan_path;
  std::vector<std::string> plan_paths;   // The files that the `kernels` command reads.
  std::vector<std::string> model_paths;  // The files that the `operators` command reads.
  std::string output_path;               // Where generated source goes.
  std::string name = "model";            // The prefix of the symbols that `embed` defines.
  bool no_updates = false;
  std::optional<std::string> trace_path;
  std::optional<std::string> chart_path;
  double seconds = 1;
  bool profile = false;
  bool graph = false;
  bool slots = false;
  bool types = false;
  bool json = false;
};

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Parses the command line. Returns nullopt after printing the help or the version, and throws UsageError for wrong
// usage.
std::optional<Arguments> ParseArguments(int argc, const char* const* argv);

// Expands a leading ~. A shell does not do that in a word such as --cache=~/plans.
std::string WithHome(std::string path);

// Returns an optional name as the C API takes it: null if it is absent.
inline const char* NameOrNull(const std::optional<std::string>& name) { return name ? name->c_str() : nullptr; }

}  // namespace preheat::cli
