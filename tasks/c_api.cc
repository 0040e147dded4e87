// Checks the C API's pointers, and turns failures into a status and a message.

#include <preheat/tasks.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "tasks/common/failure.h"
#include "tasks/common/files.h"
#include "tasks/common/utf8.h"
#include "tasks/generation/generator.h"
#include "tasks/generation/saved_conversation.h"
#include "tasks/image/fill.h"
#include "tasks/tokenizer/open.h"

// NOLINTBEGIN(readability-identifier-naming)
struct preheat_tokenizer {
  std::shared_ptr<const preheat::tasks::Tokenizer> tokenizer;
};

struct preheat_generator {
  preheat::tasks::Generator generator;
  std::vector<preheat_message> message_views;
};
// NOLINTEND(readability-identifier-naming)

namespace preheat::tasks {
namespace {

thread_local std::string last_message;
thread_local const char* last_message_text = "";
thread_local Ids last_ids;
thread_local std::string last_text;

// Runs an API function's body. `present` says that no pointer which the body needs is null.
template <typename Body>
preheat_status Guard(const char* function, bool present, const Body& body) {
  try {
    try {
      if (!present) RefuseArgument(function, " was given a null pointer");
      body();
      return PREHEAT_OK;
    } catch (const Failure& failure) {
      last_message_text = last_message.assign(failure.what()).c_str();
      return failure.status();
    } catch (const std::logic_error& error) {
      last_message_text = last_message.assign(error.what()).c_str();
      return PREHEAT_INTERNAL_ERROR;
    }
  } catch (const std::bad_alloc&) {
    last_message_text = "out of memory";
    return PREHEAT_OUT_OF_MEMORY;
  }
}

void Give(Ids given, const int32_t** ids, size_t* count) {
  last_ids = std::move(given);
  *ids = last_ids.data();
  *count = last_ids.size();
}

void Give(std::string given, const char** text, size_t* bytes) {
  last_text = std::move(given);
  *text = last_text.c_str();
  *bytes = last_text.size();
}

std::vector<Message> CopyMessages(const preheat_message* messages, size_t count) {
  if (messages == nullptr && count > 0) RefuseArgument("the messages are null, but have a count of ", count);
  const auto copy = [](const char* text) { return text != nullptr ? std::optional<std::string>(text) : std::nullopt; };
  std::vector<Message> copies;
  for (size_t i = 0; i < count; ++i) {
    if (messages[i].role == nullptr) RefuseArgument("message ", i, " has no role");
    copies.push_back({messages[i].role, copy(messages[i].content), copy(messages[i].fields)});
  }
  return copies;
}

Text Render(const preheat_tokenizer& tokenizer, const preheat_chat& chat) {
  const std::vector<Message> messages = CopyMessages(chat.messages, chat.message_count);
  for (const Message& message : messages) CheckMessage(message);
  return RenderChat(*tokenizer.tokenizer, messages, chat.variables, chat.add_generation_prompt != 0);
}

// Later versions may add fields at the end, which then keep their defaults for a caller who does not know them.
void CheckSettingsBytes(size_t bytes) {
  if (bytes != sizeof(preheat_settings)) RefuseArgument("the settings must start from preheat_default_settings");
}

// Calls start(generator, settings).
template <typename Start>
preheat_status StartWith(const char* function, bool present, preheat_generator* handle,
                         const preheat_settings* settings, const Start& start) {
  return Guard(function, present && handle != nullptr, [&] {
    if (settings != nullptr) CheckSettingsBytes(settings->struct_bytes);
    start(handle->generator, settings != nullptr ? *settings : handle->generator.defaults());
  });
}

// Copies options of any version, so that a field can be set.
preheat_options CopyOptions(const preheat_options* given) {
  preheat_options options = PREHEAT_OPTIONS_INIT;
  if (given == nullptr) return options;
  if (given->struct_bytes < offsetof(preheat_options, last_position_only) || given->struct_bytes > sizeof(options))
    RefuseArgument("the options must start from this version's PREHEAT_OPTIONS_INIT");
  std::memcpy(&options, given, given->struct_bytes);
  options.struct_bytes = sizeof(options);
  return options;
}

}  // namespace
}  // namespace preheat::tasks

using namespace preheat::tasks;  // NOLINT(google-build-using-namespace)

const char* preheat_tasks_error_message() { return last_message_text; }

preheat_status preheat_tokenizer_open(const char* path, const char* cache_dir, preheat_tokenizer** tokenizer) {
  return Guard(__func__, path != nullptr && tokenizer != nullptr, [&] {
    *tokenizer = nullptr;
    if (cache_dir != nullptr && cache_dir[0] == '\0') RefuseArgument("the cache folder's name is empty");
    *tokenizer = new preheat_tokenizer{OpenTokenizer(path, cache_dir != nullptr ? cache_dir : "")};
  });
}

void preheat_tokenizer_close(preheat_tokenizer* tokenizer) { delete tokenizer; }

preheat_status preheat_clear_tokenizers(const char* cache_dir) {
  return Guard(__func__, cache_dir != nullptr, [&] { TrimTokenizers(cache_dir, 0); });
}

size_t preheat_vocabulary_size(const preheat_tokenizer* tokenizer) {
  return tokenizer != nullptr ? tokenizer->tokenizer->size() : 0;
}

preheat_status preheat_encode(const preheat_tokenizer* tokenizer, const char* text, size_t bytes, int32_t flags,
                              const int32_t** ids, size_t* count) {
  return Guard(
      __func__, tokenizer != nullptr && (text != nullptr || bytes == 0) && ids != nullptr && count != nullptr, [&] {
        if ((flags & ~(PREHEAT_ADD_NO_TOKENS | PREHEAT_PLAIN_TEXT)) != 0) RefuseArgument("there are no flags ", flags);
        const Tokenizer& self = *tokenizer->tokenizer;
        const std::string_view view(text, bytes);
        const bool is_framed = (flags & PREHEAT_ADD_NO_TOKENS) == 0;
        Give((flags & PREHEAT_PLAIN_TEXT) != 0 ? self.EncodeGuarded(Text(std::string(view), Author::kUser), is_framed)
                                               : self.Encode(view, is_framed),
             ids, count);
      });
}

preheat_status preheat_decode(const preheat_tokenizer* tokenizer, const int32_t* ids, size_t count,
                              int32_t skip_special_tokens, const char** text, size_t* bytes) {
  return Guard(__func__, tokenizer != nullptr && (ids != nullptr || count == 0) && text != nullptr && bytes != nullptr,
               [&] {
                 Give(tokenizer->tokenizer->Decode({ids, count}, skip_special_tokens != 0), text, bytes);
               });
}

preheat_status preheat_render_chat(const preheat_tokenizer* tokenizer, const preheat_chat* chat, const char** text,
                                   size_t* bytes) {
  return Guard(__func__, tokenizer != nullptr && chat != nullptr && text != nullptr && bytes != nullptr,
               [&] { Give(Render(*tokenizer, *chat).bytes(), text, bytes); });
}

preheat_status preheat_encode_chat(const preheat_tokenizer* tokenizer, const preheat_chat* chat, const int32_t** ids,
                                   size_t* count) {
  return Guard(__func__, tokenizer != nullptr && chat != nullptr && ids != nullptr && count != nullptr,
               [&] { Give(tokenizer->tokenizer->EncodeGuarded(Render(*tokenizer, *chat), false), ids, count); });
}

preheat_status preheat_generator_open(const char* path, const preheat_options* options,
                                      const preheat_tokenizer* tokenizer, preheat_generator** generator) {
  return Guard(__func__, path != nullptr && tokenizer != nullptr && generator != nullptr, [&] {
    *generator = nullptr;
    preheat_options own_options = CopyOptions(options);
    own_options.last_position_only = 1;
    preheat_model* model = nullptr;
    CheckCore(preheat_open(path, &own_options, &model));
    const std::unique_ptr<preheat_model, void (*)(preheat_model*)> owner(model, preheat_close);
    *generator = new preheat_generator{{model, nullptr, tokenizer->tokenizer}, {}};
  });
}

preheat_status preheat_generator_create(preheat_model* model, preheat_model* encoder,
                                        const preheat_tokenizer* tokenizer, preheat_generator** generator) {
  return Guard(__func__, model != nullptr && tokenizer != nullptr && generator != nullptr, [&] {
    *generator = nullptr;
    *generator = new preheat_generator{{model, encoder, tokenizer->tokenizer}, {}};
  });
}

void preheat_generator_destroy(preheat_generator* generator) { delete generator; }

preheat_status preheat_default_settings(const preheat_generator* generator, preheat_settings* settings,
                                        size_t struct_bytes) {
  return Guard(__func__, generator != nullptr && settings != nullptr, [&] {
    CheckSettingsBytes(struct_bytes);
    *settings = generator->generator.defaults();
  });
}

preheat_status preheat_start_text(preheat_generator* generator, const char* text, size_t bytes,
                                  const preheat_settings* settings) {
  return StartWith(__func__, text != nullptr || bytes == 0, generator, settings,
                   [&](Generator& self, const preheat_settings& chosen) {
                     self.StartText({text, bytes}, chosen);
                   });
}

preheat_status preheat_start_ids(preheat_generator* generator, const int32_t* ids, size_t count,
                                 const preheat_settings* settings) {
  return StartWith(__func__, ids != nullptr || count == 0, generator, settings,
                   [&](Generator& self, const preheat_settings& chosen) {
                     self.StartIds({ids, ids + count}, chosen);
                   });
}

preheat_status preheat_start_chat(preheat_generator* generator, const char* text, const preheat_settings* settings) {
  return StartWith(__func__, true, generator, settings,
                   [&](Generator& self, const preheat_settings& chosen) { self.StartChat(text, chosen); });
}

preheat_status preheat_start_features(preheat_generator* generator, const preheat_value* features,
                                      const preheat_settings* settings) {
  return StartWith(__func__, features != nullptr, generator, settings,
                   [&](Generator& self, const preheat_settings& chosen) { self.StartFeatures(*features, chosen); });
}

const char* preheat_finish_name(preheat_finish finish) {
  constexpr const char* kNames[] = {"unfinished", "stop_token",   "stop_string",
                                    "max_tokens", "context_full", "interrupted"};
  return static_cast<size_t>(finish) < std::size(kNames) ? kNames[finish] : "unknown";
}

preheat_status preheat_next(preheat_generator* generator, preheat_piece* piece) {
  return Guard(__func__, generator != nullptr && piece != nullptr, [&] { *piece = generator->generator.Next(); });
}

void preheat_cancel_generation(preheat_generator* generator) {
  if (generator != nullptr) generator->generator.Cancel();
}

preheat_generation preheat_describe_generation(const preheat_generator* generator) {
  return generator != nullptr ? generator->generator.report() : preheat_generation{};
}

preheat_status preheat_messages(preheat_generator* generator, const preheat_message** messages, size_t* count) {
  return Guard(__func__, generator != nullptr && messages != nullptr && count != nullptr, [&] {
    const auto view = [](const std::optional<std::string>& text) { return text ? text->c_str() : nullptr; };
    std::vector<preheat_message>& views = generator->message_views;
    views.clear();
    for (const Message& message : generator->generator.messages())
      views.push_back({message.role.c_str(), view(message.content), view(message.fields)});
    *messages = views.data();
    *count = views.size();
  });
}

preheat_status preheat_set_messages(preheat_generator* generator, const preheat_message* messages, size_t count) {
  return Guard(__func__, generator != nullptr,
               [&] { generator->generator.SetMessages(CopyMessages(messages, count)); });
}

preheat_status preheat_save_conversation(preheat_generator* generator, const char* path) {
  return Guard(__func__, generator != nullptr && path != nullptr, [&] { generator->generator.Save(path); });
}

preheat_status preheat_check_save_path(const char* path) {
  return Guard(__func__, path != nullptr, [&] { SavedConversation::CheckPath(path); });
}

preheat_status preheat_restore_conversation(preheat_generator* generator, const char* path) {
  return Guard(__func__, generator != nullptr && path != nullptr, [&] {
    const FileMapping file(path);
    At("the conversation " + Excerpt(path), [&] { generator->generator.Restore(file.bytes()); });
  });
}

preheat_status preheat_fill_image(const preheat_frame* frame, const preheat_image_options* options,
                                  const preheat_value* input, preheat_transform* transform) {
  return Guard(__func__, frame != nullptr && input != nullptr, [&] {
    const preheat_transform result = FillImage(*frame, options != nullptr ? *options : preheat_image_options{}, *input);
    if (transform != nullptr) *transform = result;
  });
}

void preheat_box_to_frame(const preheat_transform* transform, float* box) {
  if (transform == nullptr || box == nullptr) return;
  const preheat_transform& t = *transform;
  const auto [left, right] = std::minmax({t.xx * box[0] + t.xy * box[1] + t.x0, t.xx * box[2] + t.xy * box[3] + t.x0});
  const auto [top, bottom] = std::minmax({t.yx * box[0] + t.yy * box[1] + t.y0, t.yx * box[2] + t.yy * box[3] + t.y0});
  const float moved[] = {left, top, right, bottom};
  std::copy_n(moved, 4, box);
}
