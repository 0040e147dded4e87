#include <algorithm>
#include <chrono>
#include <cstdio>

#include "cli/commands.h"
#include "cli/generating.h"
#include "cli/json.h"

namespace preheat::cli {

void Generate(const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  const TextArguments& text = arguments.text;
  Clock::time_point since = Clock::now();
  Generator generator = OpenGenerator(arguments);
  const Settings settings = SettingsOf(arguments, generator);
  const bool is_chat = text.chat || text.system;
  is_chat ? generator.StartChat(text.prompt, &settings) : generator.StartText(text.prompt, &settings);

  GenerateReport report;
  std::vector<double> times;
  while (const std::optional<preheat_piece> piece = generator.Next()) {
    if (piece->token >= 0) {
      report.ids.push_back(piece->token);
      times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - since).count());
    }
    report.text.append(piece->text, piece->bytes);
    if (!arguments.json) PrintGenerated({piece->text, piece->bytes});
    since = Clock::now();
  }
  report.generation = generator.Describe();
  if (!times.empty()) report.first_token_ms = times[0];
  if (times.size() > 1) {
    std::sort(times.begin() + 1, times.end());
    report.token_ms = times[(times.size() + 1) / 2];
  }
  if (text.save_path) generator.Save(*text.save_path);

  std::fputs(arguments.json ? ToJson(report).c_str() : report.ids.empty() ? "" : "\n", stdout);
  if (report.generation.finish != PREHEAT_CONTEXT_FULL) return;
  std::fflush(stdout);
  std::fprintf(stderr, "preheat: the context is full, after %zu generated tokens\n", report.ids.size());
}

}  // namespace preheat::cli
