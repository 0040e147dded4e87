#include "prepare/targets/target.h"

namespace preheat {

Expected<const Target*> FindTarget(std::string_view name) {
  std::string names = "host";
  for (const Span<const Target> targets : {ArmTargets(), FirmwareTargets()}) {
    for (const Target& target : targets) {
      if (name == target.name) return &target;
      names += std::string(", ") + target.name;
    }
  }
  return BadArgument("there is no target {}; the names are {}", Quote(name), names);
}

}  // namespace preheat
