#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tasks/generation/chat.h"
#include "tasks/generation/context.h"
#include "tasks/generation/generation_config.h"
#include "tasks/generation/sampler.h"
#include "tasks/generation/text_stream.h"

namespace preheat::tasks {

// Generates a token at a time, and keeps a conversation. tasks.h has each function's contract.
class Generator {
 public:
  Generator(preheat_model* model, preheat_model* encoder, std::shared_ptr<const Tokenizer> tokenizer);

  const preheat_settings& defaults() const { return config_.defaults; }
  const preheat_generation& report() const { return report_; }
  const std::vector<Message>& messages() const { return messages_; }

  void StartText(std::string_view text, const preheat_settings& settings);
  void StartIds(Ids ids, const preheat_settings& settings);
  void StartChat(const char* text, const preheat_settings& settings);
  void StartFeatures(const preheat_value& features, const preheat_settings& settings);
  preheat_piece Next();
  void Cancel() { cancelled_ = true; }

  void SetMessages(std::vector<Message> messages);
  void Save(const std::string& path);
  void Restore(std::string_view file);

 private:
  // What lasts from the start of a generation to its end.
  struct Generation {
    Generation(const preheat_settings& given, const Tokenizer& tokenizer, int32_t previous_token);

    preheat_settings settings;  // Its pointers are no longer valid.
    Sampler sampler;
    TextStream stream;
    Ids sequence;  // The decoder's prompt, and the tokens that were generated.
    bool detects_language = false;

    Ids source;  // The encoder takes this, or else the features.
    std::vector<int64_t> feature_sizes;
    std::vector<char> features;
    preheat_dtype feature_dtype = PREHEAT_NO_DTYPE;

    std::optional<std::vector<Message>> chat;  // The messages that it replies to, until they are the conversation's.
    bool is_reply = false;
  };

  void Start(Ids prompt, const preheat_settings& settings, bool continues_text);
  void CheckIds(const Ids& ids) const;
  void Interrupt();
  Context::Outcome ReadPrompt();
  Context::Outcome Encode();
  int32_t PickToken();
  preheat_finish Advance(int32_t& token);

  std::shared_ptr<const Tokenizer> tokenizer_;
  LanguageModel model_;
  GenerationConfig config_;
  Context context_;
  std::vector<Message> messages_;
  std::unique_ptr<Generation> generation_;  // Null unless one is under way.
  preheat_generation report_ = {};
  std::string text_;  // That of the latest piece.
  std::atomic<bool> cancelled_{false};
};

}  // namespace preheat::tasks
