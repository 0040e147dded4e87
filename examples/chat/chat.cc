// Chats with a language model. Each line of input is a turn.
#include <iostream>
#include <preheat/tasks.hpp>
#include <string>

int main(int argc, char** argv) {
  if (argc < 3 || argc > 4) {
    std::cerr << "usage: chat MODEL TOKENIZER_FOLDER [CACHE_FOLDER]\n";
    return 2;
  }
  try {
    preheat::Options options;
    if (argc == 4) options.cache_dir = argv[3];
    const preheat::Tokenizer tokenizer(argv[2], options.cache_dir);
    preheat::Generator generator(argv[1], tokenizer, options);
    preheat::Settings settings = generator.DefaultSettings();
    settings.max_tokens = 256;
    for (std::string line; std::getline(std::cin, line); std::cout << '\n') {
      generator.StartChat(line, &settings);
      while (const auto piece = generator.Next()) std::cout << piece->text << std::flush;
    }
  } catch (const preheat::Error& error) {
    std::cerr << "chat: " << error.what() << '\n';
    return 1;
  }
}
