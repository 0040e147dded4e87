// The fuzz targets for the readers in tasks/.
#pragma once

#include "tests/fuzz/targets.h"

namespace preheat::fuzz {

// An input is a tokenizer's files, with a zero byte after each.
Error TryTokenizer(std::string_view input);
Inputs TokenizerSeeds(const std::string& folder);

// An input is a tokenizer as the cache holds it.
Error TryPreparedTokenizer(std::string_view input);
Inputs PreparedTokenizerSeeds(const std::string& folder);

Error TryTemplate(std::string_view input);
Inputs TemplateSeeds(const std::string& folder);

Error TryConversation(std::string_view input);
Inputs ConversationSeeds(const std::string& folder);

}  // namespace preheat::fuzz
