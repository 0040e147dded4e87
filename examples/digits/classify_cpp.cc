// Reads a handwritten digit through the C++ API. Usage: classify_cpp examples/digits/model.pte
#include <algorithm>
#include <cstdio>
#include <preheat/preheat.hpp>
#include <string_view>
#include <vector>

constexpr std::string_view kPicture =
    "  ####  "
    "  ## #  "
    "     #  "
    "    ##  "
    "   ###  "
    "   ###  "
    "   ##   "
    "   #    ";

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  std::vector<float> pixels;
  for (const char pixel : kPicture) pixels.push_back(pixel == '#' ? 1.0F : 0.0F);

  try {
    // Set options.cache_dir, and later starts map the prepared model instead of preparing it again.
    preheat::Options options;
    options.threads = 1;
    const preheat::Model model(argv[1], options);
    preheat::Execution execution(model);
    execution.Run({preheat::Input(pixels.data(), {1, 1, 8, 8})});

    const std::vector<float> scores = execution.CopyOutput<float>(0);
    const auto best = std::max_element(scores.begin(), scores.end());
    std::printf("It is a %td, with probability %.3f\n", best - scores.begin(), *best);
  } catch (const preheat::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
