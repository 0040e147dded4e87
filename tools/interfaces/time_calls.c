/* Prints the microseconds of the quickest batch of calls, for each call: time_calls MODEL CALLS BATCHES
 * As in Python and Java, the inputs are copied in and the outputs are copied out. All are tensors. */
#define _POSIX_C_SOURCE 199309L
#include <preheat/preheat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kMaxPorts = 16 };

static void Check(preheat_status status) {
  if (status == PREHEAT_OK) return;
  fprintf(stderr, "%s\n", preheat_error_message());
  exit(1);
}

static double Microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec * 1e-3;
}

static preheat_value Allocate(const preheat_value* type) {
  void* data = malloc(type->bytes);
  if (data == NULL) exit(1);
  preheat_value tensor = preheat_tensor(type->dtype, type->rank, type->sizes, memset(data, 1, type->bytes));
  tensor.bytes = type->bytes;
  return tensor;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const long calls = strtol(argv[2], NULL, 10);
  preheat_options options = PREHEAT_OPTIONS_INIT;
  options.threads = 1;
  preheat_model* model = NULL;
  preheat_execution* execution = NULL;
  const preheat_method* method = NULL;
  Check(preheat_open(argv[1], &options, &model));
  Check(preheat_execution_create(model, &execution));
  Check(preheat_find_method(model, NULL, &method));
  if (method->input_count > kMaxPorts || method->output_count > kMaxPorts) return 2;
  preheat_value inputs[kMaxPorts];
  preheat_value outputs[kMaxPorts];
  for (size_t i = 0; i < method->input_count; ++i) inputs[i] = Allocate(&method->inputs[i]);
  for (size_t i = 0; i < method->output_count; ++i) outputs[i] = Allocate(&method->outputs[i]);

  double least = 1e300;
  for (long batch = strtol(argv[3], NULL, 10); batch > 0; --batch) {
    const double start = Microseconds();
    for (long call = 0; call < calls; ++call) {
      Check(preheat_run(execution, NULL, inputs, method->input_count));
      for (size_t i = 0; i < method->output_count; ++i)
        Check(preheat_copy_output(execution, i, outputs[i].data, outputs[i].bytes));
    }
    const double each = (Microseconds() - start) / (double)calls;
    if (each < least) least = each;
  }
  printf("%f\n", least);
  return 0;
}
