// The `preheat` command. Its parts report a failure by throwing, and Main turns that into a message and a status.
#pragma once

#include "cli/arguments.h"

namespace preheat::cli {

void Run(const Arguments& arguments);
void Bench(const Arguments& arguments);
void Prepare(const Arguments& arguments);
void Embed(const Arguments& arguments);
void ListKernels(const Arguments& arguments);
void ListOperators(const Arguments& arguments);
void Inspect(const Arguments& arguments);
void Verify(const Arguments& arguments);
void Tokenize(const Arguments& arguments);
void Generate(const Arguments& arguments);
void Chat(const Arguments& arguments);
void ListCache(const Arguments& arguments);
void ClearCache(const Arguments& arguments);

// Returns the exit status.
int Main(int argc, const char* const* argv);

}  // namespace preheat::cli
