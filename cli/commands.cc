#include "cli/commands.h"

#include <cstdio>
#include <exception>
#include <new>

#include "cli/open.h"
#include "cli/text.h"

namespace preheat::cli {
namespace {

int ReportError(const char* message, int status) {
  std::fflush(stdout);
  ClearProgress();
  std::fprintf(stderr, "preheat: %s\n", Printable(message).c_str());
  return status;
}

}  // namespace

int Main(int argc, const char* const* argv) {
  try {
    if (const auto arguments = ParseArguments(argc, argv)) arguments->command(*arguments);
  } catch (const UsageError& error) {
    return ReportError(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return ReportError("out of memory", 1);
  } catch (const std::exception& error) {
    return ReportError(error.what(), 1);
  }
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0 ? 0 : ReportError("cannot write to standard output", 1);
}

}  // namespace preheat::cli
