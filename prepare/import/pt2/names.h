// Names the flat inputs and outputs of a program by their places in its nested arguments and result.
#pragma once

#include <string>
#include <vector>

#include "prepare/import/pt2/json.h"

namespace preheat::pt2 {

// InputNames gives names such as "x" and "batch.mask", and OutputNames gives "0", "logits" or "1.boxes", and "output"
// for a result that is not nested. Both give no names if the file does not describe exactly `count` leaves.
std::vector<std::string> InputNames(const Json& graph_module, size_t count);
std::vector<std::string> OutputNames(const Json& graph_module, size_t count);

}  // namespace preheat::pt2
