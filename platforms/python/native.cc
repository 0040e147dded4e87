// The module preheat._native wraps the C API nearly call for call. The Python modules beside it check arguments and
// take the locks.
#include <nanobind/nanobind.h>

#include <deque>
#include <new>
#include <preheat/preheat.hpp>
#include <string>
#include <utility>
#include <vector>

#include "platforms/posix/user_cache.h"
#include "platforms/python/conversions.h"
#include "platforms/python/tasks.h"

namespace preheat::python {
namespace {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

const char* BytesOrNull(nb::handle bytes) { return bytes.is_none() ? nullptr : nb::cast<nb::bytes>(bytes).c_str(); }

std::vector<std::string> Strings(nb::handle items) {
  std::vector<std::string> strings;
  for (const nb::handle item : items) strings.emplace_back(nb::cast<nb::bytes>(item).c_str());
  return strings;
}

// Each item is a tuple of a descriptor, an offset and a length.
std::vector<preheat_file_range> FileRanges(nb::handle items) {
  std::vector<preheat_file_range> ranges;
  for (const nb::handle item : items) {
    ranges.push_back({nb::cast<int32_t>(item[0]), nb::cast<uint64_t>(item[1]), nb::cast<uint64_t>(item[2])});
  }
  return ranges;
}

NativeModel Open(const nb::bytes& source, bool is_path, const nb::tuple& data, int32_t threads, nb::handle cache,
                 const nb::tuple& disabled_passes, const nb::tuple& bounds, const nb::dict& more) {
  Options options;
  options.threads = threads;
  options.cache_dir = BytesOrNull(cache);
  options.data_paths = Strings(data);
  options.disabled_passes = Strings(disabled_passes);
  for (const nb::handle bound : bounds) {
    options.bounds.push_back(
        {BytesOrNull(bound[0]), nb::cast<size_t>(bound[1]), nb::cast<int32_t>(bound[2]), nb::cast<int64_t>(bound[3])});
  }
  options.target = BytesOrNull(more["target"]);
  options.cache_key = BytesOrNull(more["cache_key"]);
  options.cache_limit_bytes = nb::cast<uint64_t>(more["cache_limit_bytes"]);
  options.check_weights = nb::cast<bool>(more["check_weights"]) ? 1 : 0;
  options.max_shapes = nb::cast<int32_t>(more["max_shapes"]);
  options.precision = static_cast<preheat_precision>(nb::cast<int>(more["precision"]));
  options.last_position_only = nb::cast<bool>(more["last_position_only"]) ? 1 : 0;
  options.tune = nb::cast<bool>(more["tune"]) ? 1 : 0;

  const std::vector<preheat_file_range> data_ranges = FileRanges(more["data_ranges"]);
  const std::vector<preheat_file_range> slot_ranges = FileRanges(more["slot_ranges"]);
  options.data_ranges = data_ranges.data();
  options.data_range_count = data_ranges.size();
  options.slot_ranges = slot_ranges.data();
  options.slot_range_count = slot_ranges.size();
  options.slot_paths = Strings(more["slot_paths"]);
  const Inputs slot_values(nb::cast<nb::tuple>(more["slot_values"]));
  for (const std::string& name : Strings(more["slot_names"])) {
    options.slots.push_back({name.c_str(), slot_values.values().at(options.slot_count)});
  }

  options.arena_limit_bytes = nb::cast<uint64_t>(more["arena_limit_bytes"]);
  options.min_db = nb::cast<double>(more["min_db"]);
  std::deque<Inputs> samples;
  for (const nb::handle sample : more["samples"]) {
    const std::vector<preheat_value>& inputs = samples.emplace_back(nb::cast<nb::tuple>(sample[1])).values();
    options.samples.push_back({BytesOrNull(sample[0]), inputs.data(), inputs.size()});
  }

  const char* bytes = source.c_str();
  const size_t size = source.size();
  return {source,
          WithoutGil([&] { return is_path ? Model(bytes, options) : Model::FromBuffer(bytes, size, options); })};
}

nb::tuple DescribeMethod(const preheat_method& method) {
  nb::list inputs, outputs;
  for (size_t i = 0; i < method.input_count; ++i) {
    inputs.append(nb::make_tuple(Text(method.input_names[i]), Describe(method.inputs[i]),
                                 DescribeAxes(method.inputs[i], method.input_axes[i])));
  }
  for (size_t i = 0; i < method.output_count; ++i) {
    outputs.append(nb::make_tuple(Text(method.output_names[i]), Describe(method.outputs[i]),
                                  DescribeAxes(method.outputs[i], method.output_axes[i])));
  }
  return nb::make_tuple(Text(method.name), inputs, outputs, method.needs_shapes != 0);
}

nb::tuple Prepare(const NativeModel& native, const nb::bytes& method, nb::handle items) {
  const Inputs inputs(items.is_none() ? nb::tuple() : nb::cast<nb::tuple>(items));
  const preheat_plan_info* info = nullptr;
  Check(WithoutGil([&, name = method.c_str(), has_inputs = !items.is_none()] {
    return has_inputs ? preheat_prepare_for(native.model.get(), name, inputs.values().data(), inputs.values().size(),
                                            nullptr, &info)
                      : preheat_prepare(native.model.get(), name, &info);
  }));
  return nb::make_tuple(info->arena_bytes, info->arena_lower_bound_bytes, info->state_bytes, info->plan_bytes,
                        static_cast<int>(info->cache), Text(info->cache_note), info->measured_db, info->predicted_gain);
}

// `names` belong to the last inputs.
void Call(Execution& execution, const nb::bytes& method, const Inputs& inputs, const nb::tuple& names) {
  const char* name = method.c_str();
  execution.SetCancelled(false);
  if (names.empty()) return WithoutGil([&] { execution.Run(inputs.values(), name); });
  const size_t unnamed = inputs.values().size() - names.size();
  std::vector<preheat_named_value> named;
  named.reserve(inputs.values().size());
  for (const preheat_value& value : inputs.values())
    named.push_back({named.size() < unnamed ? nullptr : BytesOrNull(names[named.size() - unnamed]), value});
  Check(WithoutGil([&] { return preheat_run_named(execution.get(), name, named.data(), named.size()); }));
}

nb::list Run(Execution& execution, const nb::bytes& method, const nb::tuple& items, const nb::tuple& names) {
  Call(execution, method, Inputs(items), names);
  return CopyOutputs(execution);
}

// Gives None, and calls nothing, if an input first needs converting.
nb::object RunIfPlain(Execution& execution, const nb::bytes& method, const nb::tuple& items, const nb::tuple& names) {
  const std::optional<Inputs> inputs = Inputs::IfPlain(items);
  if (!inputs) return nb::none();
  Call(execution, method, *inputs, names);
  return CopyOutputs(execution);
}

nb::list Profile(Execution& execution, const nb::bytes& method, const nb::tuple& items, const nb::tuple& names) {
  struct Node {
    size_t index;
    std::string kernel, origin;
    uint64_t nanoseconds;
  };
  struct Log {
    preheat_execution* execution;
    std::vector<Node> nodes;
    bool out_of_memory;
    ~Log() { preheat_set_observer(execution, nullptr, nullptr); }
  } log = {execution.get(), {}, false};
  const auto observe = [](void* user, const preheat_node* node) {
    try {
      static_cast<Log*>(user)->nodes.push_back({node->index, node->kernel, node->origin, node->nanoseconds});
    } catch (const std::bad_alloc&) {  // No exception may cross the runtime.
      static_cast<Log*>(user)->out_of_memory = true;
    }
  };
  Check(preheat_set_observer(log.execution, observe, &log));
  Call(execution, method, Inputs(items), names);
  if (log.out_of_memory) throw Error(PREHEAT_OUT_OF_MEMORY, "no memory for the profile");
  nb::list nodes;
  for (const Node& node : log.nodes) {
    nodes.append(nb::make_tuple(node.index, Text(node.kernel.c_str()), Text(node.origin.c_str()), node.nanoseconds));
  }
  return nodes;
}

void TranslateError(const std::exception_ptr& thrown, void* error_classes) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type =
        nb::handle(static_cast<PyObject*>(error_classes))[nb::int_(static_cast<int>(error.status()))];
    PyErr_SetObject(type.ptr(), Text(error.what()).ptr());
  }
}

void DefineModel(nb::module_& module) {
  module.def("open", Open, "source"_a, "is_path"_a, "data"_a, "threads"_a, "cache"_a.none(), "disabled_passes"_a,
             "bounds"_a, "more"_a);
  nb::class_<NativeModel>(module, "Model")
      .def("methods",
           [](const NativeModel& native) {
             nb::list methods;
             for (const preheat_method& method : native.model.Methods()) methods.append(DescribeMethod(method));
             return methods;
           })
      .def(
          "find_method",
          [](const NativeModel& native, nb::handle name) {
            return Text(native.model.FindMethod(BytesOrNull(name)).name);
          },
          "name"_a.none())
      .def("prepare", Prepare, "method"_a, "inputs"_a.none())
      .def("slots",
           [](const NativeModel& native) {
             nb::dict slots;
             for (const preheat_named_value& slot : WithoutGil([&] { return native.model.Slots(); })) {
               slots[Text(slot.name)] = Describe(slot.value);
             }
             return slots;
           })
      .def("extra_files",
           [](const NativeModel& native) {
             nb::dict files;
             for (const auto& [name, contents] : native.model.ExtraFiles()) {
               files[Text(name.c_str())] = nb::bytes(contents.data(), contents.size());
             }
             return files;
           })
      .def("save_plan", [](const NativeModel& native, const nb::bytes& path) {
        WithoutGil([&, name = path.c_str()] { native.model.SavePlan(name); });
      });
}

void DefineExecution(nb::module_& module) {
  nb::class_<Execution>(module, "Execution")
      .def(
          "__init__", [](Execution* self, const NativeModel& native) { new (self) Execution(native.model); },
          nb::keep_alive<1, 2>())
      .def("run", Run)
      .def("run_if_plain", RunIfPlain)
      .def("profile", Profile)
      .def("cancel", [](Execution& execution) { execution.SetCancelled(true); })
      .def("output_names",
           [](Execution& execution) {
             nb::list names;
             while (const char* name = execution.OutputName(names.size())) names.append(Text(name));
             return names;
           })
      .def("set_seed", [](Execution& execution, uint64_t seed) { execution.SetSeed(seed); })
      .def("fell_back", [](Execution& execution) { return execution.FellBack(); })
      .def("reset_state", [](Execution& execution) { execution.ResetState(); })
      .def("snapshot_state",
           [](Execution& execution) {
             const std::vector<std::byte> snapshot = WithoutGil([&] { return execution.SnapshotState(); });
             return nb::bytes(snapshot.data(), snapshot.size());
           })
      .def("restore_state", [](Execution& execution, const nb::bytes& snapshot) {
        Check(preheat_restore_state(execution.get(), snapshot.c_str(), snapshot.size()));
      });
}

}  // namespace
}  // namespace preheat::python

NB_MODULE(_native, module) {
  namespace python = preheat::python;
  nanobind::object error_classes = nanobind::module_::import_("preheat._errors").attr("BY_STATUS");
  nanobind::register_exception_translator(python::TranslateError, error_classes.release().ptr());
  module.def("version", preheat_version);
  module.def("cpu_features", preheat::CpuFeatures);
  module.def("disable_cpu_features",
             [](const nanobind::bytes& names) { preheat::Check(preheat_disable_cpu_features(names.c_str())); });
  module.def("user_cache_folder", [] { return nanobind::bytes(preheat::UserCacheFolder().c_str()); });
  python::ImportNumPy();
  python::DefineModel(module);
  python::DefineExecution(module);
  python::DefineTasks(module);
}
