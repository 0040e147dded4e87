#include <algorithm>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "tools/cli/blame.h"
#include "tools/cli/call.h"
#include "tools/cli/commands.h"
#include "tools/cli/internals.h"
#include "tools/cli/open.h"
#include "tools/cli/text.h"

namespace preheat::cli {
namespace {

// Gathers a Trace of one call from its nodes.
class Recorder {
 public:
  explicit Recorder(bool keep_nodes) : keep_nodes_(keep_nodes) {}

  Trace Record(Execution& execution, const preheat_method& method, const std::vector<Value>& inputs, bool made_up) && {
    Check(preheat_set_observer(execution.get(), Observe, this));
    RunOn(execution, method, InputViews(inputs, method), made_up);
    Check(preheat_set_observer(execution.get(), nullptr, nullptr));
    if (out_of_memory_) throw std::bad_alloc();
    trace_.outputs = CopyOutputs(execution, method);
    return std::move(trace_);
  }

 private:
  static void Observe(void* user, const preheat_node* node) {
    auto& recorder = *static_cast<Recorder*>(user);
    try {
      if (!recorder.out_of_memory_) recorder.Add(*node);
    } catch (const std::bad_alloc&) {  // No exception may cross the runtime.
      recorder.out_of_memory_ = true;
    }
  }

  void Add(const preheat_node& node) {
    const bool quantizes = std::strstr(node.kernel, "quantize") != nullptr;
    for (size_t i = 0; i < node.output_count; ++i) {
      const preheat_value& output = node.outputs[i];
      trace_.precision.Include(output.dtype);
      if (quantizes && output.dtype < PREHEAT_F16) trace_.precision.IncludeQuantization();
      if (!keep_nodes_ || node.output_ids[i] < 0) continue;
      trace_.nodes.push_back({Printf("node %zu (%s, from %s)", node.index, node.kernel, Quoted(node.origin).c_str()),
                              node.output_ids[i], Value::CopyOf(output)});
    }
  }

  bool keep_nodes_;
  bool out_of_memory_ = false;
  Trace trace_;
};

// Every method, if the call leaves it open and none is the default.
std::vector<preheat_method> ChosenMethods(const Model& model, const Call& call) {
  const preheat_method* method = nullptr;
  const bool open = !call.method && call.inputs.empty() && !call.output_dir;
  if (open && preheat_find_method(model.get(), nullptr, &method) != PREHEAT_OK) return model.Methods();
  return {model.FindMethod(NameOrNull(call.method))};
}

void VerifyPasses(const Arguments& arguments, const preheat_method& method) {
  const Call& call = arguments.calls[0];
  const bool made_up = call.inputs.empty();
  const std::vector<Value> inputs = made_up ? MakeUpInputs(method, arguments.seed) : ReadInputs(call);
  const Tracer tracer = [&](const std::vector<std::string>& disabled_passes, bool keep_nodes) {
    ModelArguments variant = arguments.model;
    variant.disabled_passes.insert(variant.disabled_passes.end(), disabled_passes.begin(), disabled_passes.end());
    if (!disabled_passes.empty()) variant.cache_dir.clear();
    Execution execution(Open(variant));
    execution.SetSeed(arguments.seed);
    return Recorder(keep_nodes).Record(execution, method, inputs, made_up);
  };

  const Trace plain = tracer({"all"}, false);
  if (call.output_dir) WriteOutputs(plain.outputs, *call.output_dir);
  const std::string name = "method " + Quoted(method.name);
  if (const auto blame = Blame(plain, AllPasses(), tracer)) {
    throw std::runtime_error(name + ": the optimized Plan differs from the plain one: " + *blame);
  }
  std::printf("%s: the optimized Plan agrees with the plain one%s\n", name.c_str(),
              made_up && !inputs.empty() ? ", on made-up inputs" : "");
}

// The tests run in the file's order, and each method's start from a fresh state.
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
    Trace trace = Recorder(false).Record(execution, model.FindMethod(test.method.c_str()), test.inputs, false);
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
  if (call.inputs.empty() && !call.output_dir) {
    std::vector<BundledCall> tests = ReadBundledCalls(arguments.model.path);
    const auto unwanted = [&](const BundledCall& test) { return call.method && test.method != *call.method; };
    tests.erase(std::remove_if(tests.begin(), tests.end(), unwanted), tests.end());
    if (!tests.empty()) return VerifyBundled(model, tests, arguments.seed);
  }
  for (const preheat_method& method : ChosenMethods(model, call)) VerifyPasses(arguments, method);
}

}  // namespace preheat::cli
