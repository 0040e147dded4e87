// TorchScript's values are those of eager PyTorch, so this importer uses that folder's names as its own.
#pragma once

#include "prepare/import/eager/machine.h"

namespace preheat::ptl {

using namespace eager;  // NOLINT(google-build-using-namespace, google-global-names-in-headers)

}  // namespace preheat::ptl
