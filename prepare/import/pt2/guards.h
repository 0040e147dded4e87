// The guards of a program: conditions on its inputs' sizes that export assumed and that no range can express, such as
// "L['x'].size()[0] % 2 == 0". The graph may be wrong for inputs that break one.
#pragma once

#include <map>
#include <string>

#include "prepare/import/pt2/lowering.h"

namespace preheat::pt2 {

// Makes each guard a check of the call. It skips a guard on anything but sizes and numbers, such as on strides, of
// which no result depends here. `inputs` has the method's inputs by name.
void AssertGuards(Lowering& lowering, const Json& guards, const std::map<std::string, Item>& inputs);

}  // namespace preheat::pt2
