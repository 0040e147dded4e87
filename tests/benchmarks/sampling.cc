// Measures what sampling and decoding add to a language model's token, for several settings.
//
//   sampling_benchmark MODEL TOKENIZER_FOLDER [THREADS]

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include "tasks/common/failure.h"
#include "tasks/generation/generation_config.h"
#include "tasks/generation/sampler.h"
#include "tasks/generation/text_stream.h"
#include "tasks/tokenizer/open.h"

namespace preheat::tasks {
namespace {

constexpr int kTokens = 64;

double Microseconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

double Median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// The added time also has a second copy and the hash of the logits, as a generator makes them.
void Measure(const char* name, LanguageModel& model, const Tokenizer& tokenizer, const preheat_settings& settings) {
  Ids ids = tokenizer.Encode("Once upon a time, in a small village by the sea,", true);
  Sampler sampler(settings);
  TextStream stream(tokenizer, {"\n\nUser:"}, ids.back());
  for (const int32_t id : ids) sampler.Remember(id);
  model.Reset();
  std::vector<float> logits, copy;
  std::vector<double> model_times, added_times;
  for (size_t position = 0; added_times.size() < kTokens; ++position) {
    model_times.push_back(Microseconds([&] { model.Decode({&ids[position], 1}, position, logits); }));
    if (position + 1 < ids.size()) continue;
    added_times.push_back(Microseconds([&] {
      copy = logits;
      HashBytes({reinterpret_cast<const char*>(copy.data()), copy.size() * sizeof(float)});
      sampler.Remember(ids.emplace_back(sampler.Pick(copy)));
      stream.Add(ids.back());
    }));
  }
  const double token = Median(model_times), added = Median(added_times);
  std::printf("%-28s %4.0f us on a token of %5.0f us: %.1f%%\n", name, added, token, 100 * added / token);
}

void Run(const char* path, const char* folder, int threads) {
  preheat_options options = PREHEAT_OPTIONS_INIT;
  options.threads = threads;
  preheat_model* opened = nullptr;
  CheckCore(preheat_open(path, &options, &opened));
  LanguageModel model(opened, nullptr);
  preheat_close(opened);
  const std::shared_ptr<const Tokenizer> tokenizer = OpenTokenizer(folder, "");
  preheat_settings settings = GenerationConfig(*tokenizer, model).defaults;
  settings.temperature = 0;
  Measure("greedy", model, *tokenizer, settings);
  settings.temperature = 1;
  Measure("temperature 1", model, *tokenizer, settings);
  settings.top_p = 0.95;
  Measure("and top-p 0.95", model, *tokenizer, settings);
  settings.top_k = 40;
  settings.min_p = 0.05;
  settings.repetition_penalty = 1.1;
  Measure("and top-k, min-p, penalty", model, *tokenizer, settings);
}

}  // namespace
}  // namespace preheat::tasks

int main(int argc, char** argv) {
  if (argc < 3) return std::fputs("usage: sampling_benchmark MODEL TOKENIZER_FOLDER [THREADS]\n", stderr), 2;
  try {
    preheat::tasks::Run(argv[1], argv[2], argc > 3 ? std::atoi(argv[3]) : 1);
  } catch (const preheat::tasks::Failure& failure) {
    return std::fprintf(stderr, "%s\n", failure.what()), 1;
  }
}
