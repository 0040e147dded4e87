// A .ptl has no shapes, so an input of its target says how to call a method, in an extra file of the method's name.
// Each argument is a byte for its kind, and then:
//   a tensor  a byte each for its dtype, its rank and its sizes
//   a string  a byte for its length, and the text
//   any other a signed byte for its value
#pragma once

#include "tests/fuzz/targets.h"

namespace preheat::fuzz {

// Makes a seed for each distinct call of the cases under a folder.
Inputs PtlSeeds(const std::string& folder);

}  // namespace preheat::fuzz
