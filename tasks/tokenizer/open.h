#pragma once

#include <memory>
#include <string>

#include "tasks/tokenizer/sources.h"
#include "tasks/tokenizer/tokenizer.h"

namespace preheat::tasks {

// Prepares a tokenizer in memory.
std::shared_ptr<const Tokenizer> MakeTokenizer(const Sources& sources);

// Maps a tokenizer from the cache, or else prepares it and stores it there. `path` is its folder or its file. An empty
// `cache_dir` means no cache, and one that cannot be written is no failure.
std::shared_ptr<const Tokenizer> OpenTokenizer(const std::string& path, const std::string& cache_dir);

// Removes the prepared tokenizers of a cache folder, except the `kept` newest.
void TrimTokenizers(const std::string& cache_dir, size_t kept);

}  // namespace preheat::tasks
