// Reads the components of tokenizer.json that come in sequences: normalizers, pre-tokenizers and decoders.
#pragma once

#include <string_view>
#include <vector>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"
#include "tasks/common/value.h"

namespace preheat::tasks {

// Lists a component, or else the members of a Sequence, which has them in the field `members`. Null gives none.
std::vector<Value> Flatten(const Value& component, std::string_view members);

[[noreturn]] inline void RefuseComponent() { RefuseUnsupported("Preheat does not have this component"); }

// Calls read(type, component) for each, and names the component in any failure.
template <typename Read>
void ForEachComponent(const Value& description, std::string_view field, std::string_view members, const Read& read) {
  for (const Value& component : At(field, [&] { return Flatten(description[field], members); })) {
    const std::string& type = component.String("type");
    At(Concatenate(field, " ", Excerpt(type)), [&] { read(type, component); });
  }
}

// The settings that the pre-tokenizer Metaspace shares with the decoder of that name.
struct Metaspace {
  enum class Prepend : uint8_t { kAlways, kFirst, kNever };

  explicit Metaspace(const Value& component);

  std::string replacement;
  Prepend prepend = Prepend::kAlways;
};

}  // namespace preheat::tasks
