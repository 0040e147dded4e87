// Stands in for the importer of .ptl files, in a build that leaves it out.
#include "prepare/import/ptl/program.h"

namespace preheat::ptl {

Expected<std::unique_ptr<Graph>> ImportProgram(const ImportSources&) { return std::unique_ptr<Graph>(); }

}  // namespace preheat::ptl
