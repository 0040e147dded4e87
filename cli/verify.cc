#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "cli/bisect.h"
#include "cli/call.h"
#include "cli/commands.h"
#include "cli/internals.h"
#include "cli/open.h"
#include "cli/text.h"

namespace preheat::cli {
namespace {

// Returns the method that the call names, or the default one. Returns all methods if the call is blank and there is no
// default.
std::vector<preheat_method> ChosenMethods(const Model& model, const Call& call) {
  const preheat_method* method = nullptr;
  const bool open = !call.method && call.inputs.empty() && !call.output_dir;
  if (open && preheat_find_method(model.get(), nullptr, &method) != PREHEAT_OK) return model.Methods();
  return {model.FindMethod(NameOrNull(call.method))};
}

ModelArguments AtFullPrecision(ModelArguments model) {
  model.precision = PREHEAT_FULL_PRECISION;
  return model;
}

void VerifyPasses(const Arguments& arguments, const preheat_method& method) {
  const Call& call = arguments.calls[0];
  const bool made_up = call.inputs.empty();
  const std::vector<Value> inputs =
      made_up ? RequireDefaultInputs(arguments.model, method, arguments.seed) : ReadInputs(call, arguments.seed);
  const auto trace = [&](const ModelArguments& model, const TraceOptions& options) {
    Execution execution(Open(model));
    execution.SetSeed(arguments.seed);
    return TraceCall(execution, method, inputs, made_up, options);
  };
  const Tracer tracer = [&](const std::vector<std::string>& disabled_passes, const TraceOptions& options) {
    ModelArguments variant = AtFullPrecision(arguments.model);
    variant.disabled_passes.insert(variant.disabled_passes.end(), disabled_passes.begin(), disabled_passes.end());
    if (!disabled_passes.empty()) variant.cache_dir.clear();
    return trace(variant, options);
  };

  const Trace plain = tracer({"all"}, {});
  if (call.output_dir) WriteOutputs(plain.outputs, *call.output_dir, arguments);
  const std::string name = "method " + Quoted(method.name);
  const Verdict verdict = BisectPasses(plain, AllPasses(), tracer);
  if (verdict.fault)
    throw std::runtime_error(name + ": the optimized Plan differs from the plain one: " + *verdict.fault);
  std::printf("%s: the optimized Plan agrees with the plain one%s\n", name.c_str(),
              made_up && !inputs.empty() ? ", on made-up inputs" : "");
  if (verdict.amplified_rounding) {
    std::printf("  each node agrees up to rounding, which the model amplifies: %s\n",
                verdict.amplified_rounding->c_str());
  }
  if (arguments.model.precision == PREHEAT_FULL_PRECISION) return;
  const std::vector<Value> lowered = trace(arguments.model, {}).outputs;
  for (size_t i = 0; i < lowered.size(); ++i) {
    std::printf("  output %zu at the lower precision: %s\n", i, Loss(plain.outputs[i], lowered[i]).c_str());
  }
}

// Runs a .bpte's tests in the file's order. The state is reset whenever the method changes.
void VerifyBundled(const Model& model, const std::vector<BundledCall>& tests, uint64_t seed) {
  Execution execution(model);
  execution.SetSeed(seed);
  std::string failures;
  size_t first_of_method = 0;
  for (size_t i = 0; i < tests.size(); ++i) {
    const BundledCall& test = tests[i];
    if (test.method != tests[first_of_method].method) {
      first_of_method = i;
      execution.ResetState();
    }
    const Trace trace = TraceCall(execution, model.FindMethod(test.method.c_str()), test.inputs, /*made_up=*/false);
    const size_t untested = trace.outputs.size() - std::min(trace.outputs.size(), test.expected_outputs.size());
    std::vector<Value> expected(trace.outputs.begin(), trace.outputs.begin() + untested);
    expected.insert(expected.end(), test.expected_outputs.begin(), test.expected_outputs.end());
    if (const auto difference = Difference(expected, trace.outputs, trace.precision)) {
      failures +=
          Printf("\nmethod %s, test %zu: %s", Quoted(test.method).c_str(), i - first_of_method, difference->c_str());
    }
  }
  if (!failures.empty()) throw std::runtime_error("bundled tests failed:" + failures);
  std::printf("%zu bundled test%s passed\n", tests.size(), tests.size() == 1 ? "" : "s");
}

}  // namespace

void Verify(const Arguments& arguments) {
  const Model model = Open(arguments.model);
  if (CameFromPlan(model.get())) {
    throw std::runtime_error(Quoted(arguments.model.path) +
                             " is a saved Plan, which has no plain form to check it "
                             "against. Verify the file that it was prepared from.");
  }
  const Call& call = arguments.calls[0];
  if (call.inputs.empty() && !call.output_dir && arguments.model.precision == PREHEAT_FULL_PRECISION) {
    std::vector<BundledCall> tests = ReadBundledCalls(arguments.model.path);
    const auto unwanted = [&](const BundledCall& test) { return call.method && test.method != *call.method; };
    tests.erase(std::remove_if(tests.begin(), tests.end(), unwanted), tests.end());
    if (!tests.empty()) return VerifyBundled(model, tests, arguments.seed);
  }
  for (const preheat_method& method : ChosenMethods(model, call)) VerifyPasses(arguments, method);
}

}  // namespace preheat::cli
