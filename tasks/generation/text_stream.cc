#include "tasks/generation/text_stream.h"

#include <algorithm>

#include "tasks/common/utf8.h"

namespace preheat::tasks {

TextStream::TextStream(const Tokenizer& tokenizer, std::vector<std::string> stop_strings, int32_t previous)
    : tokenizer_(tokenizer), stop_strings_(std::move(stop_strings)), window_{previous} {
  // A part of a character would spoil the bytes after it. A letter stands in for it, since a decoder may drop the space
  // at the start of a text.
  if (FindText(Decode(0, 1), kReplacementCharacter) != std::string::npos) window_ = tokenizer.Encode("a", false);
  if (!window_.empty() && tokenizer.IsSpecial(window_.back())) window_.clear();
  old_count_ = window_.size();
}

std::string TextStream::Add(int32_t id) {
  window_.push_back(id);
  DecodeNewTokens(false);
  return Release(false);
}

std::string TextStream::Flush() {
  if (has_stopped_) return "";
  DecodeNewTokens(true);
  return Release(true);
}

std::string TextStream::Decode(size_t start, size_t stop) const {
  return tokenizer_.Decode(Table<int32_t>(window_.data(), window_.size()).Part(start, stop), false);
}

void TextStream::DecodeNewTokens(bool is_final) {
  constexpr size_t kMaxWaitingTokens = 32;  // Beyond that, the model is writing bytes that will never be a character.
  const std::string old_text = Decode(0, old_count_);
  const std::string text = Decode(0, window_.size());
  const bool is_incomplete = text == old_text || EndsWith(text, kReplacementCharacter);
  if (is_incomplete && !is_final && window_.size() - old_count_ < kMaxWaitingTokens) return;
  held_ += StartsWith(text, old_text) ? text.substr(old_text.size()) : Decode(old_count_, window_.size());
  window_.erase(window_.begin(), window_.begin() + static_cast<ptrdiff_t>(old_count_));
  old_count_ = window_.size();
}

std::string TextStream::Release(bool is_final) {
  size_t first_stop = std::string::npos;
  size_t certain = held_.size();
  for (const std::string& stop : stop_strings_) {
    first_stop = std::min(first_stop, FindText(held_, stop));
    for (size_t length = is_final ? 0 : std::min(stop.size(), held_.size()); length > held_.size() - certain;
         --length) {
      if (EndsWith(held_, std::string_view(stop).substr(0, length))) certain = held_.size() - length;
    }
  }
  has_stopped_ = first_stop != std::string::npos;
  std::string released = held_.substr(0, has_stopped_ ? first_stop : certain);
  held_.erase(0, released.size());
  return released;
}

}  // namespace preheat::tasks
