#pragma once

#include <string>
#include <vector>

#include "tasks/tokenizer/tokenizer.h"

namespace preheat::tasks {

// Turns tokens into text as they come. It holds back an incomplete character, and what may begin a stop string.
class TextStream {
 public:
  // `tokenizer` is kept. The text continues that of the token `previous`, which may be kNoToken.
  TextStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings, int32_t previous);

  // Gives the text that this token makes certain.
  std::string Add(int32_t id);
  // Gives all that was held back.
  std::string Flush();
  bool has_stopped() const { return has_stopped_; }

 private:
  std::string Decode(size_t start, size_t stop) const;
  void DecodeNewTokens(bool is_final);
  std::string Release(bool is_final);

  const Tokenizer& tokenizer_;
  std::vector<std::string> stop_strings_;
  // A token's text can depend on the one before, so those that gave the latest text stay in front of the new ones.
  Ids window_;
  size_t old_count_ = 0;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace preheat::tasks
