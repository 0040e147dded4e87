// Makes a Plan from any CPU and any earlier release run at full speed here. A Plan thus outlives its microkernels.
//
// Each instruction with packed weights gets a microkernel of this CPU, as retarget.h describes. Its constant weights
// are repacked if their layout changes, and a pack that runs during the call is told the new layout. A pack's result or
// a kernel's scratch that outgrows its place moves to the end of the arena, so nothing else has to move.
#pragma once

#include "kernels/cpu/features/cpu_features.h"
#include "support/migration/plan_editor.h"

namespace preheat {

// Makes the edits that the editor's Plan needs for this CPU, which are often none. That Plan has been linked, perhaps
// with ScratchRule::kIgnored, and is not trusted. No weight is read yet, and the result must be verified again.
Error Migrate(PlanEditor& editor, CpuFeatures cpu, Platform& platform);

}  // namespace preheat
