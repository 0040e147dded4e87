#include "tasks/tokenizer/decoder.h"

#include "tasks/tokenizer/byte_tokens.h"
#include "tasks/tokenizer/components.h"
#include "tasks/tokenizer/pattern.h"

namespace preheat::tasks {
namespace {

using Tokens = Decoder::Tokens;

std::string JoinTokens(const Tokens& tokens, std::string_view separator = "") {
  std::string text;
  for (const std::string& token : tokens) text.append(&token != tokens.data() ? separator : "").append(token);
  return text;
}

size_t BytesOf(const Tokens& tokens) {
  size_t bytes = tokens.size();
  for (const std::string& token : tokens) bytes += token.size();
  return bytes;
}

void DecodeByteLevel(Tokens& tokens) {
  for (std::string& token : tokens) token = FromByteLevel(token).value_or(token);
  tokens = {RepairUtf8(JoinTokens(tokens))};
}

// A run of byte tokens that is not valid as a whole gives U+FFFD for each byte.
void DecodeByteFallback(Tokens& tokens) {
  Tokens decoded;
  std::string run;
  const auto end_run = [&] {
    if (ValidLength(run) < run.size()) {
      decoded.insert(decoded.end(), run.size(), std::string(kReplacementCharacter));
    } else if (!run.empty()) {
      decoded.push_back(run);
    }
    run.clear();
  };
  for (std::string& token : tokens) {
    if (const std::optional<char> byte = FromFallbackToken(token)) {
      run += *byte;
    } else {
      end_run();
      decoded.push_back(std::move(token));
    }
  }
  end_run();
  tokens = std::move(decoded);
}

// Undoes the spaces that splitting English text has put in.
void CleanUpSpaces(std::string& token) {
  constexpr std::pair<std::string_view, std::string_view> kChanges[] = {
      {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},   {" n't", "n't"},
      {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  for (const auto& [from, to] : kChanges) {
    if (token.find(from) != std::string::npos) token = Pattern::Literal(std::string(from)).ReplaceAll(token, to);
  }
}

// Makes a step that calls change(token, is_first, is_last) for each.
template <typename Change>
auto ByToken(Change change) {
  return [change](Tokens& tokens) {
    for (std::string& token : tokens) change(token, &token == &tokens.front(), &token == &tokens.back());
  };
}

}  // namespace

Decoder::Decoder(const Value& description) : separator_(description["decoder"].is_missing() ? " " : "") {
  ForEachComponent(description, "decoder", "decoders",
                   [&](const std::string& type, const Value& component) { Add(type, component); });
}

void Decoder::Add(const std::string& type, const Value& component) {
  if (type == "ByteLevel") {
    steps_.emplace_back(DecodeByteLevel);
  } else if (type == "ByteFallback") {
    steps_.emplace_back(DecodeByteFallback);
  } else if (type == "Fuse") {
    steps_.emplace_back([](Tokens& tokens) { tokens = {JoinTokens(tokens)}; });
  } else if (type == "Metaspace") {
    const Metaspace metaspace(component);
    steps_.emplace_back(ByToken(
        [mark = Pattern::Literal(metaspace.replacement), has_prefix = metaspace.prepend != Metaspace::Prepend::kNever](
            std::string& token, bool is_first, bool /*is_last*/) {
          token = mark.ReplaceAll(token, is_first && has_prefix ? "" : " ");
        }));
  } else if (type == "WordPiece") {
    steps_.emplace_back(ByToken([prefix = component.String("prefix", "##"), cleans = component.Flag("cleanup", true)](
                                    std::string& token, bool is_first, bool /*is_last*/) {
      if (!is_first) token = StartsWith(token, prefix) ? token.substr(prefix.size()) : " " + token;
      if (cleans) CleanUpSpaces(token);
    }));
  } else if (type == "BPEDecoder") {
    steps_.emplace_back(ByToken([suffix = Pattern::Literal(component.String("suffix", "</w>"))](
                                    std::string& token, bool /*is_first*/, bool is_last) {
      token = suffix.ReplaceAll(token, is_last ? "" : " ");
    }));
  } else if (type == "Replace") {
    steps_.emplace_back(ByToken(
        [pattern = Pattern::Read(component["pattern"]), content = component.String("content")](
            std::string& token, bool /*is_first*/, bool /*is_last*/) { token = pattern.ReplaceAll(token, content); }));
  } else if (type == "Strip") {
    const std::string& content = component.String("content");
    if (CharacterCount(content) != 1) RefuseFile("the content must be one character");
    steps_.emplace_back(ByToken([content, left = component.Integer("start", 0), right = component.Integer("stop", 0)](
                                    std::string& token, bool /*is_first*/, bool /*is_last*/) {
      std::string_view kept = token;
      for (int64_t i = 0; i < left && StartsWith(kept, content); ++i) kept.remove_prefix(content.size());
      for (int64_t i = 0; i < right && EndsWith(kept, content); ++i) kept.remove_suffix(content.size());
      token = std::string(kept);
    }));
  } else {
    RefuseComponent();
  }
}

std::string Decoder::Apply(Tokens tokens) const {
  const size_t bytes = BytesOf(tokens);
  for (const auto& step : steps_) {
    step(tokens);
    CheckGrowth(BytesOf(tokens), bytes);
  }
  return JoinTokens(tokens, separator_);
}

}  // namespace preheat::tasks
