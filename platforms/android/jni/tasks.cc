// The native methods of TasksNative.java, which says how each struct is passed. The Java side sees to it that handles
// are alive, and that one thread at a time uses a generator.

#include <preheat/tasks.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "platforms/android/jni/java.h"

namespace preheat::jni {
namespace {

jclass bytes_class = nullptr;

// NOLINTBEGIN(performance-no-int-to-ptr): Java holds pointers as numbers
preheat_model* ModelAt(jlong handle) { return reinterpret_cast<preheat_model*>(handle); }
preheat_tokenizer* TokenizerAt(jlong handle) { return reinterpret_cast<preheat_tokenizer*>(handle); }
preheat_generator* GeneratorAt(jlong handle) { return reinterpret_cast<preheat_generator*>(handle); }
// NOLINTEND(performance-no-int-to-ptr)

void CheckTask(Java java, preheat_status status) {
  if (status != PREHEAT_OK) java.Fail(status, preheat_tasks_error_message());
}

std::vector<int32_t> ReadInts(Java java, jintArray array) {
  std::vector<int32_t> items(java->GetArrayLength(array));
  if (!items.empty()) java->GetIntArrayRegion(array, 0, java.Length(items.size()), items.data());
  return items;
}

jintArray NewInts(Java java, const int32_t* items, size_t count) {
  Local<jintArray> array = java.Own<jintArray>(java->NewIntArray(java.Length(count)));
  if (count > 0) java->SetIntArrayRegion(array.get(), 0, java.Length(count), items);
  return array.Release();
}

std::vector<Name> ReadNames(Java java, jobjectArray array) {
  std::vector<Name> names;
  java.ForEach(array, [&](jobject text) { names.push_back(java.ReadName(static_cast<jbyteArray>(text))); });
  return names;
}

struct Messages {
  Messages(Java java, jobjectArray array) : texts(ReadNames(java, array)) {
    for (size_t i = 0; i + 2 < texts.size(); i += 3)
      views.push_back({texts[i].c_str(), texts[i + 1].c_str(), texts[i + 2].c_str()});
  }

  std::vector<Name> texts;
  std::vector<preheat_message> views;
};

// Reads the class Settings, in which a negative number keeps the default.
struct Settings {
  Settings(Java java, jlong generator, jobject given) {
    const Local<jclass> type = java.Own<jclass>(java->GetObjectClass(given));
    const auto field = [&](const char* name, const char* signature) {
      return java.Checked(java->GetFieldID(type.get(), name, signature));
    };
    const auto read = [&](const char* name, auto& setting) {
      const double number = java->GetDoubleField(given, field(name, "D"));
      if (number >= 0) setting = static_cast<std::decay_t<decltype(setting)>>(number);
    };
    CheckTask(java, preheat_default_settings(GeneratorAt(generator), &native, sizeof(native)));
    read("maxTokens", native.max_tokens);
    read("repetitionPenalty", native.repetition_penalty);
    read("temperature", native.temperature);
    read("topK", native.top_k);
    read("topP", native.top_p);
    read("minP", native.min_p);
    native.seed = static_cast<uint64_t>(java->GetLongField(given, field("seed", "J")));
    native.ignore_stop_tokens = java->GetBooleanField(given, field("ignoreStopTokens", "Z"));
    native.show_special_tokens = java->GetBooleanField(given, field("showSpecialTokens", "Z"));
    variables = java.ReadName(java.Get<jbyteArray>(given, field("variables", "[B")).get());
    decoder_prompt = java.ReadName(java.Get<jbyteArray>(given, field("decoderPrompt", "[B")).get());
    stops = ReadNames(java, java.Get<jobjectArray>(given, field("stopStrings", "[[B")).get());
    for (const Name& stop : stops) stop_views.push_back(stop.c_str());
    native.variables = variables.c_str();
    native.decoder_prompt = decoder_prompt.c_str();
    native.stop_strings = stop_views.data();
    native.stop_string_count = stop_views.size();
  }

  preheat_settings native = {};
  Name variables, decoder_prompt;
  std::vector<Name> stops;
  std::vector<const char*> stop_views;
};

jlong OpenTokenizer(Java java, jbyteArray path, jbyteArray cache_dir) {
  preheat_tokenizer* tokenizer = nullptr;
  CheckTask(java, preheat_tokenizer_open(java.ReadName(path).c_str(), java.ReadName(cache_dir).c_str(), &tokenizer));
  return reinterpret_cast<jlong>(tokenizer);
}

void CloseTokenizer(Java /*java*/, jlong tokenizer) { preheat_tokenizer_close(TokenizerAt(tokenizer)); }

jint VocabularySize(Java java, jlong tokenizer) { return java.Length(preheat_vocabulary_size(TokenizerAt(tokenizer))); }

jintArray Encode(Java java, jlong tokenizer, jbyteArray text, jint flags) {
  const std::string bytes = java.ReadBytes(text);
  const int32_t* ids = nullptr;
  size_t count = 0;
  CheckTask(java, preheat_encode(TokenizerAt(tokenizer), bytes.data(), bytes.size(), flags, &ids, &count));
  return NewInts(java, ids, count);
}

jbyteArray Decode(Java java, jlong tokenizer, jintArray array, jboolean skips) {
  const std::vector<int32_t> ids = ReadInts(java, array);
  const char* text = nullptr;
  size_t bytes = 0;
  CheckTask(java, preheat_decode(TokenizerAt(tokenizer), ids.data(), ids.size(), skips, &text, &bytes));
  return java.NewBytes({text, bytes}).Release();
}

// Gives the text as bytes, or else its ids.
jobject ApplyTemplate(Java java, jlong tokenizer, jobjectArray array, jbyteArray json, jboolean add_prompt,
                      jboolean encodes) {
  const Messages messages(java, array);
  const Name variables = java.ReadName(json);
  const preheat_chat chat = {messages.views.data(), messages.views.size(), variables.c_str(), add_prompt};
  const char* text = nullptr;
  const int32_t* ids = nullptr;
  size_t count = 0;
  CheckTask(java, encodes == JNI_TRUE ? preheat_encode_chat(TokenizerAt(tokenizer), &chat, &ids, &count)
                                      : preheat_render_chat(TokenizerAt(tokenizer), &chat, &text, &count));
  if (encodes == JNI_TRUE) return NewInts(java, ids, count);
  return java.NewBytes({text, count}).Release();
}

jlong CreateGenerator(Java java, jlong model, jlong encoder, jlong tokenizer) {
  preheat_generator* generator = nullptr;
  CheckTask(java, preheat_generator_create(ModelAt(model), ModelAt(encoder), TokenizerAt(tokenizer), &generator));
  return reinterpret_cast<jlong>(generator);
}

void DestroyGenerator(Java /*java*/, jlong generator) { preheat_generator_destroy(GeneratorAt(generator)); }

void StartText(Java java, jlong generator, jbyteArray text, jobject given) {
  const std::string bytes = java.ReadBytes(text);
  const Settings settings(java, generator, given);
  CheckTask(java, preheat_start_text(GeneratorAt(generator), bytes.data(), bytes.size(), &settings.native));
}

void StartIds(Java java, jlong generator, jintArray array, jobject given) {
  const std::vector<int32_t> ids = ReadInts(java, array);
  const Settings settings(java, generator, given);
  CheckTask(java, preheat_start_ids(GeneratorAt(generator), ids.data(), ids.size(), &settings.native));
}

void StartChat(Java java, jlong generator, jbyteArray text, jobject given) {
  const Settings settings(java, generator, given);
  CheckTask(java, preheat_start_chat(GeneratorAt(generator), java.ReadName(text).c_str(), &settings.native));
}

struct TensorView {
  TensorView(Java java, jobject buffer, jint dtype, jlongArray shape, jlongArray steps)
      : sizes(java.ReadLongs(shape)), strides(java.ReadLongs(steps)) {
    const Block block = java.ReadBuffer(buffer);
    value = preheat_tensor(static_cast<preheat_dtype>(dtype), java.Length(sizes.size()), sizes.data(), block.data);
    value.strides = strides.data();
    value.bytes = block.bytes;
  }

  std::vector<int64_t> sizes, strides;
  preheat_value value;
};

void StartFeatures(Java java, jlong generator, jobject buffer, jint dtype, jlongArray shape, jlongArray strides,
                   jobject given) {
  const TensorView features(java, buffer, dtype, shape, strides);
  const Settings settings(java, generator, given);
  CheckTask(java, preheat_start_features(GeneratorAt(generator), &features.value, &settings.native));
}

jbyteArray Next(Java java, jlong generator, jintArray token) {
  preheat_piece piece = {};
  CheckTask(java, preheat_next(GeneratorAt(generator), &piece));
  java->SetIntArrayRegion(token, 0, 1, &piece.token);
  return java.NewBytes({piece.text, piece.bytes}).Release();
}

void Cancel(Java /*java*/, jlong generator) { preheat_cancel_generation(GeneratorAt(generator)); }

jintArray Describe(Java java, jlong generator) {
  const preheat_generation report = preheat_describe_generation(GeneratorAt(generator));
  const int32_t numbers[] = {java.Length(report.prompt_tokens), java.Length(report.reused_tokens),
                             java.Length(report.generated_tokens), java.Length(report.context_tokens), report.finish};
  return NewInts(java, numbers, std::size(numbers));
}

jobjectArray GetMessages(Java java, jlong generator) {
  const preheat_message* messages = nullptr;
  size_t count = 0;
  CheckTask(java, preheat_messages(GeneratorAt(generator), &messages, &count));
  const auto text_at = [&](size_t i) {
    const preheat_message& message = messages[i / 3];
    const char* text = std::array{message.role, message.content, message.fields}[i % 3];
    return text != nullptr ? java.NewBytes(text) : java.Own<jbyteArray>(nullptr);
  };
  return java.NewArray(bytes_class, 3 * count, text_at).Release();
}

void SetMessages(Java java, jlong generator, jobjectArray array) {
  const Messages messages(java, array);
  CheckTask(java, preheat_set_messages(GeneratorAt(generator), messages.views.data(), messages.views.size()));
}

template <preheat_status (*kUse)(preheat_generator*, const char*)>
void UseFile(Java java, jlong generator, jbyteArray path) {
  CheckTask(java, kUse(GeneratorAt(generator), java.ReadName(path).c_str()));
}

void FillImage(Java java, jintArray description, jobjectArray planes, jintArray choices, jfloatArray numbers,
               jobject buffer, jint dtype, jlongArray shape, jlongArray strides, jfloatArray result) {
  const std::vector<int32_t> f = ReadInts(java, description), c = ReadInts(java, choices);
  preheat_frame frame = {
      static_cast<preheat_pixel_format>(f[0]), static_cast<preheat_color_space>(f[1]), f[2], f[3], {}};
  size_t i = 0;
  java.ForEach(planes, [&](jobject plane) {
    const Block block = java.ReadBuffer(plane);
    frame.planes[i] = {block.data, block.bytes, static_cast<size_t>(f[4 + 2 * i]), static_cast<size_t>(f[5 + 2 * i])};
    ++i;
  });
  preheat_image_options options = {};
  options.rotation = c[0];
  options.mirror = c[1];
  options.fit = static_cast<preheat_fit>(c[2]);
  options.layout = static_cast<preheat_image_layout>(c[3]);
  options.bgr = c[4];
  options.zero_point = c[5];
  std::copy_n(&c[6], 3, options.padding);
  java->GetFloatArrayRegion(numbers, 0, 3, options.mean);
  java->GetFloatArrayRegion(numbers, 3, 3, options.std);
  java->GetFloatArrayRegion(numbers, 6, 1, &options.scale);
  const TensorView input(java, buffer, dtype, shape, strides);
  preheat_transform t = {};
  CheckTask(java, preheat_fill_image(&frame, &options, &input.value, &t));
  const float rows[] = {t.xx, t.xy, t.x0, t.yx, t.yy, t.y0};
  java->SetFloatArrayRegion(result, 0, std::size(rows), rows);
}

void BoxToFrame(Java java, jfloatArray rows, jfloatArray array) {
  float t[6], box[4];
  java->GetFloatArrayRegion(rows, 0, std::size(t), t);
  java->GetFloatArrayRegion(array, 0, std::size(box), box);
  const preheat_transform transform = {t[0], t[1], t[2], t[3], t[4], t[5]};
  preheat_box_to_frame(&transform, box);
  java->SetFloatArrayRegion(array, 0, std::size(box), box);
}

}  // namespace

void RegisterLibrary(Java java) {
  const JNINativeMethod methods[] = {
      Method<OpenTokenizer>("openTokenizer", "([B[B)J"),
      Method<CloseTokenizer>("closeTokenizer", "(J)V"),
      Method<VocabularySize>("vocabularySize", "(J)I"),
      Method<Encode>("encode", "(J[BI)[I"),
      Method<Decode>("decode", "(J[IZ)[B"),
      Method<ApplyTemplate>("applyTemplate", "(J[[B[BZZ)Ljava/lang/Object;"),
      Method<CreateGenerator>("createGenerator", "(JJJ)J"),
      Method<DestroyGenerator>("destroyGenerator", "(J)V"),
      Method<StartText>("startText", "(J[BLorg/preheat/Settings;)V"),
      Method<StartIds>("startIds", "(J[ILorg/preheat/Settings;)V"),
      Method<StartChat>("startChat", "(J[BLorg/preheat/Settings;)V"),
      Method<StartFeatures>("startFeatures", "(JLjava/nio/ByteBuffer;I[J[JLorg/preheat/Settings;)V"),
      Method<Next>("next", "(J[I)[B"),
      Method<Cancel>("cancel", "(J)V"),
      Method<Describe>("describe", "(J)[I"),
      Method<GetMessages>("messages", "(J)[[B"),
      Method<SetMessages>("setMessages", "(J[[B)V"),
      Method<UseFile<preheat_save_conversation>>("save", "(J[B)V"),
      Method<UseFile<preheat_restore_conversation>>("restore", "(J[B)V"),
      Method<FillImage>("fillImage", "([I[Ljava/nio/ByteBuffer;[I[FLjava/nio/ByteBuffer;I[J[J[F)V"),
      Method<BoxToFrame>("boxToFrame", "([F[F)V"),
  };
  java.Load(java.GlobalClass("org/preheat/Native"));
  bytes_class = java.GlobalClass("[B");
  const Local<jclass> natives = java.Own<jclass>(java->FindClass("org/preheat/TasksNative"));
  java.Checked(java->RegisterNatives(natives.get(), methods, std::size(methods)));
}

}  // namespace preheat::jni
