#include <cstdio>
#include <iostream>
#include <stdexcept>

#include "cli/commands.h"
#include "cli/generating.h"
#include "cli/json.h"
#include "cli/text.h"

namespace preheat::cli {

// Each answer is flushed unless more input is waiting, so that another program can ask one line at a time.
void Tokenize(const Arguments& arguments) {
  const Tokenizer tokenizer = OpenTokenizer(arguments);
  std::ios::sync_with_stdio(false);
  size_t number = 0;
  for (std::string line; std::getline(std::cin, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      std::puts((arguments.text.decode ? ToJsonString(tokenizer.Decode(ParseJsonIds(line)))
                                       : ToJsonIds(tokenizer.Encode(ParseJsonString(line))))
                    .c_str());
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(Printf("line %zu: %s", number, error.what()));
    }
    if (std::cin.rdbuf()->in_avail() <= 0) std::fflush(stdout);
  }
}

}  // namespace preheat::cli
