#include "tasks/generation/generator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tasks/common/failure.h"
#include "tasks/common/files.h"
#include "tasks/common/utf8.h"
#include "tasks/generation/saved_conversation.h"

namespace preheat::tasks {
namespace {

std::vector<std::string> StopStringsOf(const preheat_settings& settings) {
  std::vector<std::string> strings;
  for (size_t i = 0; i < settings.stop_string_count; ++i) {
    const char* text = settings.stop_strings != nullptr ? settings.stop_strings[i] : nullptr;
    if (text == nullptr || text[0] == '\0') RefuseArgument("stop string ", i, " is empty");
    CheckUtf8(strings.emplace_back(text), "a stop string");
  }
  return strings;
}

void Suppress(const Ids& ids, std::vector<float>& logits) {
  for (const int32_t id : ids) {
    if (static_cast<size_t>(id) < logits.size()) logits[id] = -INFINITY;
  }
}

}  // namespace

Generator::Generation::Generation(const preheat_settings& given, const Tokenizer& tokenizer, int32_t previous_token)
    : settings(given), sampler(given), stream(tokenizer, StopStringsOf(given), previous_token) {}

Generator::Generator(preheat_model* model, preheat_model* encoder, std::shared_ptr<const Tokenizer> tokenizer)
    : tokenizer_(std::move(tokenizer)), model_(model, encoder), config_(*tokenizer_, model_), context_(model_) {
  if (model_.has_encoder()) CheckIds(config_.languages);
  report_.context_tokens = model_.context_tokens();
}

void Generator::CheckIds(const Ids& ids) const {
  for (const int32_t id : ids) {
    if (id >= 0 && static_cast<size_t>(id) < model_.vocabulary_size()) continue;
    RefuseArgument("the model has ", model_.vocabulary_size(), " tokens, and so no token ", id,
                   ": is the tokenizer its own?");
  }
}

void Generator::Interrupt() {
  if (generation_ != nullptr) report_.finish = PREHEAT_INTERRUPTED;
  generation_.reset();
}

void Generator::Start(Ids prompt, const preheat_settings& settings, bool continues_text) {
  Interrupt();
  CheckIds(prompt);
  const int32_t previous = continues_text && !model_.has_encoder() ? prompt.back() : kNoToken;
  auto generation = std::make_unique<Generation>(settings, *tokenizer_, previous);
  const size_t prompt_tokens = prompt.size();
  if (model_.has_encoder()) {
    generation->source = std::move(prompt);
    const char* given = settings.decoder_prompt;
    const Ids rest = given != nullptr ? tokenizer_->Encode(given, false) : config_.decoder_prompt;
    prompt = config_.decoder_start;
    prompt.insert(prompt.end(), rest.begin(), rest.end());
    CheckIds(prompt);
    generation->detects_language = given == nullptr && !config_.languages.empty();
  }
  generation->sequence = std::move(prompt);
  generation_ = std::move(generation);
  report_ = {prompt_tokens, 0, 0, model_.context_tokens(), PREHEAT_UNFINISHED};
  cancelled_ = false;
}

// A model that is given no text starts from its first token, as in transformers.
void Generator::StartText(std::string_view text, const preheat_settings& settings) {
  Ids ids = tokenizer_->Encode(text, true);
  if (ids.empty()) ids = tokenizer_->Encode(tokenizer_->description()["special_tokens"].String("bos_token", ""), false);
  StartIds(std::move(ids), settings);
}

void Generator::StartIds(Ids ids, const preheat_settings& settings) {
  if (ids.empty()) RefuseArgument("the prompt is empty");
  if (model_.has_encoder()) model_.CheckEncoderInput(ids);
  Start(std::move(ids), settings, true);
}

void Generator::StartChat(const char* text, const preheat_settings& settings) {
  std::vector<Message> chat = messages_;
  if (text != nullptr) CheckMessage(chat.emplace_back(Message{"user", text, std::nullopt}));
  const bool is_reply = settings.max_tokens != 0;
  Ids ids = tokenizer_->EncodeGuarded(RenderChat(*tokenizer_, chat, settings.variables, is_reply), false);
  if (ids.empty()) RefuseArgument("the chat template gives no text for these messages");
  if (model_.has_encoder()) model_.CheckEncoderInput(ids);
  Start(std::move(ids), settings, false);
  if (is_reply) chat.push_back({"assistant", "", std::nullopt});
  generation_->chat = std::move(chat);
  generation_->is_reply = is_reply;
}

void Generator::StartFeatures(const preheat_value& features, const preheat_settings& settings) {
  model_.CheckEncoderInput(features);
  const auto* bytes = static_cast<const char*>(features.data);
  std::vector<char> copy(bytes, bytes + TensorBytes(features));
  std::vector<int64_t> sizes(features.sizes, features.sizes + features.rank);
  Start({}, settings, false);
  generation_->features = std::move(copy);
  generation_->feature_sizes = std::move(sizes);
  generation_->feature_dtype = features.dtype;
}

Context::Outcome Generator::Encode() {
  Generation& generation = *generation_;
  if (cancelled_) return Context::Outcome::kCancelled;
  const preheat_value features =
      preheat_tensor(generation.feature_dtype, static_cast<int32_t>(generation.feature_sizes.size()),
                     generation.feature_sizes.data(), generation.features.data());
  context_.Forget();
  model_.Encode(generation.source, &features);
  if (!generation.detects_language) return Context::Outcome::kDone;
  const Context::Outcome outcome = context_.Extend(config_.decoder_start, false, cancelled_);
  if (outcome != Context::Outcome::kDone) return outcome;
  const auto is_less_likely = [&](int32_t a, int32_t b) { return context_.logits().at(a) < context_.logits().at(b); };
  generation.sequence.insert(generation.sequence.begin() + static_cast<ptrdiff_t>(config_.decoder_start.size()),
                             *std::max_element(config_.languages.begin(), config_.languages.end(), is_less_likely));
  return outcome;
}

// Without tokens to generate, the prompt's last is left for the next prompt. That may have merged it with what follows,
// and needs the logits in any case.
Context::Outcome Generator::ReadPrompt() {
  Ids& prompt = generation_->sequence;
  if (model_.has_encoder()) {
    if (const Context::Outcome outcome = Encode(); outcome != Context::Outcome::kDone) return outcome;
  } else {
    context_.GoBackFor(prompt);
    report_.reused_tokens = context_.tokens().size();
  }
  for (const int32_t id : prompt) generation_->sampler.Remember(id);
  if (generation_->settings.max_tokens == 0) prompt.pop_back();
  const Context::Outcome outcome = prompt.empty() ? Context::Outcome::kDone : context_.Extend(prompt, true, cancelled_);
  if (outcome != Context::Outcome::kFull) return outcome;
  report_.finish = PREHEAT_CONTEXT_FULL;
  RefuseArgument("the context is full: the prompt's ", report_.prompt_tokens, " tokens do not fit",
                 report_.context_tokens != 0 ? Concatenate(" in ", report_.context_tokens) : " in the model's cache");
}

int32_t Generator::PickToken() {
  std::vector<float>& logits = context_.logits();
  Suppress(config_.suppressed, logits);
  if (report_.generated_tokens++ == 0) Suppress(config_.suppressed_at_first, logits);
  const int32_t token = generation_->sampler.Pick(logits);
  generation_->sampler.Remember(token);
  generation_->sequence.push_back(token);
  return token;
}

preheat_finish Generator::Advance(int32_t& token) {
  Generation& generation = *generation_;
  const preheat_settings& settings = generation.settings;
  const Context::Outcome outcome =
      report_.generated_tokens == 0 ? ReadPrompt() : context_.Extend(generation.sequence, false, cancelled_);
  if (outcome != Context::Outcome::kDone)
    return outcome == Context::Outcome::kFull ? PREHEAT_CONTEXT_FULL : PREHEAT_INTERRUPTED;
  if (settings.max_tokens != 0) token = PickToken();
  if (generation.chat) messages_ = *std::exchange(generation.chat, std::nullopt);
  if (settings.max_tokens == 0) return PREHEAT_MAX_TOKENS;

  const Ids& stops = config_.stop_tokens;
  if (settings.ignore_stop_tokens == 0 && std::count(stops.begin(), stops.end(), token) > 0) return PREHEAT_STOP_TOKEN;
  if (settings.show_special_tokens != 0 || !tokenizer_->IsSpecial(token)) text_ = generation.stream.Add(token);
  return static_cast<int64_t>(report_.generated_tokens) == settings.max_tokens ? PREHEAT_MAX_TOKENS
                                                                               : PREHEAT_UNFINISHED;
}

preheat_piece Generator::Next() {
  text_.clear();
  int32_t token = kNoToken;
  if (generation_ == nullptr) {
    if (report_.finish == PREHEAT_UNFINISHED) RefuseArgument("no generation has been started");
    return {text_.c_str(), 0, token, report_.finish};
  }
  try {
    report_.finish = Advance(token);
    if (report_.finish != PREHEAT_UNFINISHED) text_ += generation_->stream.Flush();
    if (generation_->stream.has_stopped()) report_.finish = PREHEAT_STOP_STRING;
    if (generation_->is_reply && !generation_->chat) *messages_.back().content += text_;
  } catch (...) {
    if (report_.finish == PREHEAT_UNFINISHED) Interrupt();
    generation_.reset();
    throw;
  }
  if (report_.finish != PREHEAT_UNFINISHED) generation_.reset();
  return {text_.c_str(), text_.size(), token, report_.finish};
}

void Generator::SetMessages(std::vector<Message> messages) {
  for (const Message& message : messages) CheckMessage(message);
  Interrupt();
  messages_ = std::move(messages);
}

// What a decoder holds is of no use to the next turn if it has an encoder, so then only the messages are saved.
void Generator::Save(const std::string& path) {
  SavedConversation::CheckPath(path);
  SavedConversation saved{messages_, {}, {}, {}};
  std::string snapshot;
  if (!model_.has_encoder() && !context_.is_state_lost()) {
    saved.tokens = context_.tokens();
    saved.calls = context_.calls();
    snapshot = model_.Snapshot();
  }
  ReplaceFile(path, {saved.WriteSections(), snapshot}, /*is_durable=*/true);
}

void Generator::Restore(std::string_view file) {
  SavedConversation saved = SavedConversation::Read(file);
  saved.tokens.empty() ? model_.Reset() : model_.Restore(saved.snapshot);
  context_.Adopt(std::move(saved.tokens), std::move(saved.calls));
  Interrupt();
  messages_ = std::move(saved.messages);
}

}  // namespace preheat::tasks
