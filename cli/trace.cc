#include "cli/trace.h"

#include <cstring>
#include <new>
#include <utility>

#include "cli/call.h"
#include "cli/rounding_guide.h"
#include "cli/text.h"

namespace preheat::cli {
namespace {

// Observes an execution for as long as it lives.
class Recorder {
 public:
  Recorder(Execution& execution, const TraceOptions& options) : execution_(execution), keep_nodes_(options.keep_nodes) {
    if (options.guide != nullptr) guide_.emplace(*options.guide);
    Check(preheat_set_observer(execution_.get(), Observe, this));
  }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { preheat_set_observer(execution_.get(), nullptr, nullptr); }

  Trace Take() {
    if (out_of_memory_) throw std::bad_alloc();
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
      if (!keep_nodes_ && !guide_) continue;
      Value value = Value::CopyOf(output);
      if (const auto guided = guide_ ? guide_->Match(value, quantizes) : std::nullopt;
          guided && guided->bytes != value.bytes) {
        value = *guided;
        value.CopyTo(output);
      }
      if (!keep_nodes_) continue;
      trace_.nodes.push_back({Printf("node %zu (%s, from %s)", node.index, node.kernel, Quoted(node.origin).c_str()),
                              node.output_ids[i], std::move(value)});
    }
  }

  Execution& execution_;
  bool keep_nodes_;
  std::optional<RoundingGuide> guide_;
  bool out_of_memory_ = false;
  Trace trace_;
};

}  // namespace

Trace TraceCall(Execution& execution, const preheat_method& method, const std::vector<Value>& inputs, bool made_up,
                const TraceOptions& options) {
  Recorder recorder(execution, options);
  RunOn(execution, method, InputViews(inputs, method), made_up);
  Trace trace = recorder.Take();
  trace.outputs = CopyOutputs(execution);
  return trace;
}

}  // namespace preheat::cli
