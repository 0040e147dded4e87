// Works out how an exported language model is called, from the names and types of its methods and their inputs.
#pragma once

#include <preheat/preheat.h>

#include <initializer_list>
#include <vector>

namespace preheat::tasks {

// What an input is for.
enum class Role : uint8_t {
  kTokens,         // [1, n]
  kPositions,      // [n] or [1, n], with the position of each token.
  kFirstPosition,  // One number.
  kMask,           // [1, n], all ones.
  kEncoded,        // What the encoder gave.
  kEncoderMask,    // [1, the encoder's n], all ones.
  kFeatures,       // The tensor that an encoder takes instead of tokens.
  kFixed,          // A value that the file dictates.
};

struct Convention {
  // The method belongs to the model, and so lasts as long as an execution of it.
  const preheat_method* method = nullptr;
  std::vector<Role> roles;
  size_t output = 0;      // That of the logits, or of what an encoder gives.
  size_t max_tokens = 0;  // In one call.

  bool Takes(Role role) const;
  const preheat_value& TypeOf(Role role) const;  // The role must be among them.
};

// Each refuses a model that lacks something, and says what. The first gives null for a model without an encoder.
const preheat_method* FindEncoder(const preheat_model* model, bool is_required);
const preheat_method& FindDecoder(const preheat_model* model);
Convention ConventionOfEncoder(const preheat_method& method);
Convention ConventionOfDecoder(const preheat_method& method, bool has_encoder, bool has_state);

// Gives the integers that the first of these methods returns, or none if the model has no such method.
std::vector<int64_t> ReadConstants(const preheat_model* model, preheat_execution* execution,
                                   std::initializer_list<const char*> names);

}  // namespace preheat::tasks
