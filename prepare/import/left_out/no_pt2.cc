// Stands in for the importer of .pt2 files, in a build that leaves it out.
#include "prepare/import/pt2/program.h"

namespace preheat::pt2 {

Expected<std::unique_ptr<Graph>> ImportProgram(const ImportSources&, std::set<std::string>*) {
  return std::unique_ptr<Graph>();
}

}  // namespace preheat::pt2
