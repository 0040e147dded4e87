#pragma once

#include <preheat/tasks.h>

namespace preheat::tasks {

// tasks.h has the contract, at preheat_fill_image.
preheat_transform FillImage(const preheat_frame& frame, const preheat_image_options& options,
                            const preheat_value& input);

}  // namespace preheat::tasks
