#include "cli/generating.h"

#include <unistd.h>

#include <cstdio>

#include "cli/open.h"
#include "cli/text.h"

namespace preheat::cli {

Tokenizer OpenTokenizer(const Arguments& arguments) {
  const std::string& cache_dir = arguments.model.cache_dir;
  return Tokenizer(arguments.text.tokenizer_path, cache_dir.empty() ? nullptr : cache_dir.c_str());
}

Generator OpenGenerator(const Arguments& arguments) {
  const TextArguments& text = arguments.text;
  if (text.save_path) Generator::CheckSavePath(*text.save_path);
  const Tokenizer tokenizer = OpenTokenizer(arguments);
  ModelArguments model = arguments.model;
  model.last_position_only = true;
  std::optional<Model> encoder;
  if (text.encoder_path) {
    ModelArguments own;
    own.path = *text.encoder_path;
    own.threads = model.threads;
    own.cache_dir = model.cache_dir;
    own.precision = model.precision;
    encoder = Open(own);
  }
  Generator generator(Open(model), tokenizer, encoder ? &*encoder : nullptr);
  if (text.restore_path) generator.Restore(*text.restore_path);
  if (text.system) {
    std::vector<Message> messages = generator.Messages();
    if (messages.empty() || messages[0].role != "system") messages.emplace(messages.begin());
    messages[0] = {"system", text.system};
    generator.SetMessages(messages);
  }
  return generator;
}

Settings SettingsOf(const Arguments& arguments, const Generator& generator) {
  const TextArguments& text = arguments.text;
  Settings settings = generator.DefaultSettings();
  settings.max_tokens = text.max_tokens.value_or(settings.max_tokens);
  settings.repetition_penalty = text.repetition_penalty.value_or(settings.repetition_penalty);
  // A filter would have no effect on a model that is greedy by default.
  if (settings.temperature == 0 && (text.top_k || text.top_p || text.min_p)) settings.temperature = 1;
  settings.temperature = text.temperature.value_or(settings.temperature);
  settings.top_k = text.top_k.value_or(settings.top_k);
  settings.top_p = text.top_p.value_or(settings.top_p);
  settings.min_p = text.min_p.value_or(settings.min_p);
  settings.seed = arguments.seed;
  settings.stop_strings = text.stop_strings;
  settings.ignore_stop_tokens = text.ignore_stop_tokens ? 1 : 0;
  settings.show_special_tokens = text.show_special_tokens ? 1 : 0;
  settings.variables = NameOrNull(text.variables);
  return settings;
}

void PrintGenerated(std::string_view text) {
  static const bool kIsTerminal = isatty(STDOUT_FILENO) != 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool is_c1 = byte == 0xC2 && i + 1 < text.size() && static_cast<unsigned char>(text[i + 1]) < 0xA0;
    if (kIsTerminal && (is_c1 || byte == 0x7F || (byte < ' ' && byte != '\n' && byte != '\t'))) {
      std::fputs(Printable(text.substr(i, is_c1 ? 2 : 1)).c_str(), stdout);
      if (is_c1) ++i;
    } else {
      std::fputc(byte, stdout);
    }
  }
  std::fflush(stdout);
}

}  // namespace preheat::cli
