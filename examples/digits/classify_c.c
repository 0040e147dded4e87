/* Reads a handwritten digit through the C API. Usage: classify_c examples/digits/model.pte */
#include <preheat/preheat.h>
#include <stdio.h>

static const char kPicture[] =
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
    fprintf(stderr, "usage: %s MODEL\n", argv[0]);
    return 2;
  }
  float pixels[64];
  for (int i = 0; i < 64; ++i) pixels[i] = kPicture[i] == '#' ? 1.0F : 0.0F;
  const int64_t sizes[] = {1, 1, 8, 8};
  const preheat_value image = preheat_tensor(PREHEAT_F32, 4, sizes, pixels);

  /* Set options.cache_dir, and later starts map the prepared model instead of preparing it again. */
  preheat_options options = PREHEAT_OPTIONS_INIT;
  options.threads = 1;

  preheat_model* model = NULL;
  preheat_execution* execution = NULL;
  float scores[10] = {0};
  const int failed = preheat_open(argv[1], &options, &model) || preheat_execution_create(model, &execution) ||
                     preheat_run(execution, "forward", &image, 1) ||
                     preheat_copy_output(execution, 0, scores, sizeof(scores));
  if (failed) {
    fprintf(stderr, "%s\n", preheat_error_message());
  } else {
    int best = 0;
    for (int digit = 1; digit < 10; ++digit) {
      if (scores[digit] > scores[best]) best = digit;
    }
    printf("It is a %d, with probability %.3f\n", best, scores[best]);
  }
  preheat_execution_destroy(execution);
  preheat_close(model);
  return failed;
}
