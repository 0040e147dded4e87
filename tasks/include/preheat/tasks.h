/* Text generation and image input for Preheat. It is a library of its own, preheat::tasks, on top of preheat.h.
 *
 *   preheat_tokenizer* tokenizer = NULL;
 *   preheat_generator* generator = NULL;
 *   preheat_piece piece = {0};
 *   int failed = preheat_tokenizer_open("smollm2", "cache", &tokenizer) ||
 *                preheat_generator_open("smollm2.pte", NULL, tokenizer, &generator) ||
 *                preheat_start_chat(generator, "Why is the sky blue?", NULL);
 *   while (!failed && !piece.finish && !(failed = preheat_next(generator, &piece))) fputs(piece.text, stdout);
 *   if (failed) fprintf(stderr, "%s\n", preheat_tasks_error_message());
 *   preheat_generator_destroy(generator);
 *   preheat_tokenizer_close(tokenizer);
 *
 * All text is UTF-8, and text that the library gives ends with a zero byte. A function keeps no pointer that it is
 * given. A tokenizer may be used from any number of threads at once; a generator from one at a time.
 */
#ifndef PREHEAT_TASKS_H_
#define PREHEAT_TASKS_H_

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */
#include <preheat/preheat.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What the last failure of a function in this header was, on this thread. Valid until the thread's next failure. */
PREHEAT_API const char* preheat_tasks_error_message(void);

/* ---- Tokenizers ---- */

typedef struct preheat_tokenizer preheat_tokenizer;

/* Opens a folder with tokenizer.json and the files that Hugging Face saves beside it. `path` may also name the
 * tokenizer's file. It is prepared once into `cache_dir`, and mapped afterwards. Null prepares it in memory. */
PREHEAT_API preheat_status preheat_tokenizer_open(const char* path, const char* cache_dir,
                                                  preheat_tokenizer** tokenizer);
/* Generators keep their tokenizer alive. Null is ignored. */
PREHEAT_API void preheat_tokenizer_close(preheat_tokenizer* tokenizer);
/* Removes the prepared tokenizers from a cache folder. Those that are open are unharmed. */
PREHEAT_API preheat_status preheat_clear_tokenizers(const char* cache_dir);

/* One more than the largest id. */
PREHEAT_API size_t preheat_vocabulary_size(const preheat_tokenizer* tokenizer);

/* The flags of preheat_encode. */
#define PREHEAT_ADD_NO_TOKENS 1 /* Leaves out the tokens that go around a text, such as [CLS] and [SEP]. */
#define PREHEAT_PLAIN_TEXT 2    /* What looks like a special token stays text. Use it for text from a user. */

/* The ids and the text that the next four functions give are valid until this thread calls one of them again. */
PREHEAT_API preheat_status preheat_encode(const preheat_tokenizer* tokenizer, const char* text, size_t bytes,
                                          int32_t flags, const int32_t** ids, size_t* count);
/* An id without a token gives no text, and bytes that are not UTF-8 give U+FFFD. */
PREHEAT_API preheat_status preheat_decode(const preheat_tokenizer* tokenizer, const int32_t* ids, size_t count,
                                          int32_t skip_special_tokens, const char** text, size_t* bytes);

typedef struct preheat_message {
  const char* role;    /* Such as "system", "user", "assistant" or "tool". */
  const char* content; /* May be null. */
  const char* fields;  /* Null, or a JSON object with more fields, such as "tool_calls". */
} preheat_message;

typedef struct preheat_chat {
  const preheat_message* messages;
  size_t message_count;
  const char* variables;         /* Null, or a JSON object for the template, such as {"enable_thinking": false}. */
  int32_t add_generation_prompt; /* Nonzero ends the chat with the start of the assistant's reply. */
} preheat_chat;

/* Puts a chat through the model's template. */
PREHEAT_API preheat_status preheat_render_chat(const preheat_tokenizer* tokenizer, const preheat_chat* chat,
                                               const char** text, size_t* bytes);
/* Renders and encodes a chat. Only the template's own text can become special tokens. */
PREHEAT_API preheat_status preheat_encode_chat(const preheat_tokenizer* tokenizer, const preheat_chat* chat,
                                               const int32_t** ids, size_t* count);

/* ---- Generators ---- */

/* A language model with one conversation: its messages, and the tokens that its state holds. */
typedef struct preheat_generator preheat_generator;

/* Opens a model with options.last_position_only, and makes a generator of it. `options` may be null. */
PREHEAT_API preheat_status preheat_generator_open(const char* path, const preheat_options* options,
                                                  const preheat_tokenizer* tokenizer, preheat_generator** generator);
/* Makes a generator of an open model, whose weights it shares, and prepares the methods that it will call. `encoder` is
 * null, unless the model's encoder is in a file of its own. The caller may then close both, and the tokenizer. */
PREHEAT_API preheat_status preheat_generator_create(preheat_model* model, preheat_model* encoder,
                                                    const preheat_tokenizer* tokenizer, preheat_generator** generator);
PREHEAT_API void preheat_generator_destroy(preheat_generator* generator); /* Null is ignored. */

/* Start from preheat_default_settings. The steps of sampling apply in the order of their fields. */
typedef struct preheat_settings {
  size_t struct_bytes;
  int64_t max_tokens;        /* Negative for no limit. 0 only reads the prompt, for a later one that starts with it. */
  double repetition_penalty; /* Above 1, it makes the tokens of the prompt and of the reply less likely. */
  double temperature;        /* 0 always picks the likeliest token. */
  int64_t top_k;             /* Keeps this many of the likeliest tokens. 0 keeps all. */
  double top_p;              /* Keeps the likeliest tokens whose probabilities add up to this. 1 keeps all. */
  double min_p;              /* Drops the tokens that are less likely than this part of the likeliest. */
  uint64_t seed;
  const char* const* stop_strings; /* The text ends before the first of these. */
  size_t stop_string_count;
  int32_t ignore_stop_tokens;  /* Nonzero goes on past the model's end of text. */
  int32_t show_special_tokens; /* Nonzero keeps them in the text, except for the one that stops it. */
  const char* variables;       /* See preheat_chat. */
  /* For a model with an encoder: what the decoder starts with, such as "<|fr|><|translate|><|notimestamps|>". With
   * null, Whisper detects the language and transcribes. */
  const char* decoder_prompt;
} preheat_settings;

/* Gives the settings of the model's generation_config.json, or else greedy ones. Pass sizeof(preheat_settings). */
PREHEAT_API preheat_status preheat_default_settings(const preheat_generator* generator, preheat_settings* settings,
                                                    size_t struct_bytes);

/* Each of the next four functions starts a generation, and ends any that is under way. Null settings are the defaults.
 * Only the part of a prompt that differs from what the state holds is computed, and none of it before preheat_next. */

/* Continues a text, in which special tokens count as such. A model with an encoder encodes it instead. */
PREHEAT_API preheat_status preheat_start_text(preheat_generator* generator, const char* text, size_t bytes,
                                              const preheat_settings* settings);
PREHEAT_API preheat_status preheat_start_ids(preheat_generator* generator, const int32_t* ids, size_t count,
                                             const preheat_settings* settings);
/* Replies to the conversation's messages and then to the user's `text`, if that is not null. With the first token,
 * `text` and the reply join the messages. */
PREHEAT_API preheat_status preheat_start_chat(preheat_generator* generator, const char* text,
                                              const preheat_settings* settings);
/* Encodes a row-major tensor, such as Whisper's spectrogram, and generates from that. */
PREHEAT_API preheat_status preheat_start_features(preheat_generator* generator, const preheat_value* features,
                                                  const preheat_settings* settings);

typedef enum preheat_finish PREHEAT_ENUM_BASE {
  PREHEAT_UNFINISHED = 0,
  PREHEAT_STOP_TOKEN = 1,
  PREHEAT_STOP_STRING = 2,
  PREHEAT_MAX_TOKENS = 3,
  PREHEAT_CONTEXT_FULL = 4,
  PREHEAT_INTERRUPTED = 5 /* By preheat_cancel_generation, by a failure, or by a change of the conversation. */
} preheat_finish;

/* "unfinished", "stop_token", "stop_string", "max_tokens", "context_full" or "interrupted". */
PREHEAT_API const char* preheat_finish_name(preheat_finish finish);

typedef struct preheat_piece {
  /* Whole characters, and none that may belong to a stop string, so it can be empty. Valid until the next call. */
  const char* text;
  size_t bytes;
  int32_t token;         /* -1 if the generation has finished without another one. */
  preheat_finish finish; /* Set in the last piece, and in those after it. */
} preheat_piece;

/* Generates one token. A prompt that does not fit the context fails with PREHEAT_INVALID_ARGUMENT. */
PREHEAT_API preheat_status preheat_next(preheat_generator* generator, preheat_piece* piece);
/* May be called from any thread, or from a signal handler. The generation that is under way ends after the model's
 * current call, and the conversation stays usable. */
PREHEAT_API void preheat_cancel_generation(preheat_generator* generator);

typedef struct preheat_generation {
  size_t prompt_tokens;
  size_t reused_tokens; /* How many of the prompt's tokens did not have to be computed. */
  size_t generated_tokens;
  size_t context_tokens; /* How many tokens the model can hold, or 0 if its file does not say. */
  preheat_finish finish;
} preheat_generation;

/* Describes the latest generation. */
PREHEAT_API preheat_generation preheat_describe_generation(const preheat_generator* generator);

/* The conversation so far. Valid until the generator is next used. */
PREHEAT_API preheat_status preheat_messages(preheat_generator* generator, const preheat_message** messages,
                                            size_t* count);
/* Replaces the messages, to give a system prompt, to edit or drop a turn, or to start again. */
PREHEAT_API preheat_status preheat_set_messages(preheat_generator* generator, const preheat_message* messages,
                                                size_t count);

/* Writes the messages and the filled part of the model's state to a file. */
PREHEAT_API preheat_status preheat_save_conversation(preheat_generator* generator, const char* path);
/* Tells in advance whether saving would refuse a path, and writes nothing. */
PREHEAT_API preheat_status preheat_check_save_path(const char* path);
/* Refuses a damaged file, or one of another model, and then leaves the conversation as it was. */
PREHEAT_API preheat_status preheat_restore_conversation(preheat_generator* generator, const char* path);

/* ---- Images ---- */

typedef enum preheat_pixel_format PREHEAT_ENUM_BASE {
  PREHEAT_RGB = 0,
  PREHEAT_BGR = 1,
  PREHEAT_RGBA = 2, /* Alpha is ignored. */
  PREHEAT_BGRA = 3,
  PREHEAT_NV12 = 4,  /* A plane of Y, and one of U and V in turns, at half the width and height. */
  PREHEAT_NV21 = 5,  /* The same, with V before U. */
  PREHEAT_YUV420 = 6 /* Three planes of Y, U and V with strides of their own, as in Android's YUV_420_888. */
} preheat_pixel_format;

/* How Y, U and V stand for colours. In the limited range, Y goes from 16 to 235. */
typedef enum preheat_color_space PREHEAT_ENUM_BASE {
  PREHEAT_BT601_LIMITED = 0, /* As OpenCV assumes. */
  PREHEAT_BT601_FULL = 1,    /* As in JPEG, and from most of Android's cameras. */
  PREHEAT_BT709_LIMITED = 2,
  PREHEAT_BT709_FULL = 3
} preheat_color_space;

typedef struct preheat_plane {
  const void* data;    /* A later plane with null follows the one before it, in the same buffer. */
  size_t bytes;        /* How much is readable at `data`. */
  size_t row_stride;   /* In bytes. 0 means rows without gaps, except that NV12 and NV21 then take that of Y. */
  size_t pixel_stride; /* Only for U and V of PREHEAT_YUV420. 0 means 1. */
} preheat_plane;

typedef struct preheat_frame {
  preheat_pixel_format format;
  preheat_color_space color_space;
  int32_t width;
  int32_t height;
  preheat_plane planes[3];
} preheat_frame;

typedef enum preheat_fit PREHEAT_ENUM_BASE {
  PREHEAT_STRETCH = 0,
  PREHEAT_CROP = 1,     /* Takes the largest middle part that has the input's proportions. */
  PREHEAT_LETTERBOX = 2 /* Keeps the whole frame and its proportions, in the middle of the padding. */
} preheat_fit;

typedef enum preheat_image_layout PREHEAT_ENUM_BASE {
  PREHEAT_INFER_LAYOUT = 0, /* Channels come first if that axis has the size 3 or 1, and otherwise last. */
  PREHEAT_CHANNELS_FIRST = 1,
  PREHEAT_CHANNELS_LAST = 2
} preheat_image_layout;

/* Start from zeros. An element is (pixel / 255 - mean) / std. An integer input gets that as element / scale +
 * zero_point, rounded. With a scale of 0, that is 1/255, and the zero point is -128 for i8 and otherwise 0. */
typedef struct preheat_image_options {
  int32_t rotation; /* Clockwise, in degrees: a multiple of 90. */
  int32_t mirror;   /* Nonzero swaps left and right, after rotating. */
  preheat_fit fit;
  preheat_image_layout layout;
  int32_t bgr;   /* Nonzero puts blue first in the input. The next three fields are in the input's order. */
  float mean[3]; /* An input with one channel gets grey, and uses the first of each. */
  float std[3];  /* 0 means 1. */
  uint8_t padding[3];
  float scale;
  int32_t zero_point;
} preheat_image_options;

/* Takes a point (x, y) of the input to (xx * x + xy * y + x0, yx * x + yy * y + y0) in the frame. Both count pixels
 * from the top left corner, so the first pixel's centre is at (0.5, 0.5). */
typedef struct preheat_transform {
  float xx, xy, x0, yx, yy, y0;
} preheat_transform;

/* Converts, rotates, resizes and normalizes a frame in one pass, without allocating. `input` is a tensor of one image,
 * with any strides: typically the method's own type, with `data` and `bytes` set. `options` and `transform` may be
 * null.
 */
PREHEAT_API preheat_status preheat_fill_image(const preheat_frame* frame, const preheat_image_options* options,
                                              const preheat_value* input, preheat_transform* transform);
/* Takes the left, top, right and bottom of a box from the input to the frame, in place. */
PREHEAT_API void preheat_box_to_frame(const preheat_transform* transform, float* box);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif /* PREHEAT_TASKS_H_ */
