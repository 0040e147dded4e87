// The only file that is compiled with the build's absolute paths, so that ccache shares all others between clones.
#include "tests/support/paths.h"

namespace preheat {

std::string SourcePath(const std::string& relative) { return PREHEAT_SOURCE_DIR "/" + relative; }

std::string BinaryPath() { return PREHEAT_BINARY; }

}  // namespace preheat
