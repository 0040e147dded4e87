#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/generation/calling_convention.h"
#include "tasks/tokenizer/subwords.h"

namespace preheat::tasks {

// Calls an exported language model in the same way, whatever its convention.
class LanguageModel {
 public:
  // `encoder` is null, unless the encoder is in a file of its own. It prepares the methods that it will call.
  LanguageModel(preheat_model* model, preheat_model* encoder);

  bool has_encoder() const { return encoder_.has_value(); }
  // Without state, each call must be given the whole text.
  bool has_state() const { return has_state_; }
  size_t max_tokens() const { return decoder_.max_tokens; }
  size_t context_tokens() const { return context_tokens_; }  // 0 if the file does not say.
  size_t vocabulary_size() const;
  // What the file's constant methods say. Either may be empty.
  const Ids& stop_tokens() const { return stop_tokens_; }
  const Ids& decoder_start() const { return decoder_start_; }

  // Each refuses an input that is not for this encoder, without running it.
  void CheckEncoderInput(const Ids& ids) const;
  void CheckEncoderInput(const preheat_value& features) const;
  // Runs the encoder on the ids or on the features, whichever it takes. It resets the state first, and refuses a model
  // whose decoder does not see the state that the encoder leaves.
  void Encode(const Ids& ids, const preheat_value* features);
  // Runs tokens from a position on, and gives the logits that follow the last.
  void Decode(Table<int32_t> ids, size_t position, std::vector<float>& logits);

  void Reset();
  std::string Snapshot() const;
  void Restore(std::string_view snapshot);

 private:
  using Execution = std::unique_ptr<preheat_execution, void (*)(preheat_execution*)>;

  static Execution NewExecution(preheat_model* model);
  preheat_execution* encoding() const { return (own_encoding_ != nullptr ? own_encoding_ : decoding_).get(); }
  void Call(preheat_execution* execution, const Convention& convention, Table<int32_t> ids, size_t position,
            const preheat_value* tensor) const;
  void ReadMetadata(const preheat_model* model);
  void KeepEncoded();
  // `fresh` is a snapshot from before the encoder ran.
  void CheckDecoderIsReached(std::string_view fresh);

  Execution decoding_;
  Execution own_encoding_;
  Convention decoder_;
  std::optional<Convention> encoder_;
  bool has_state_ = false;
  bool is_decoder_reached_ = false;
  size_t context_tokens_ = 0;
  Ids stop_tokens_;
  Ids decoder_start_;

  size_t encoded_length_ = 0;
  preheat_value encoded_ = {};  // It points into the next two.
  std::vector<int64_t> encoded_sizes_;
  std::vector<uint64_t> encoded_elements_;
};

size_t TensorBytes(const preheat_value& tensor);

}  // namespace preheat::tasks
