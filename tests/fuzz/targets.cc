#include "tests/fuzz/targets.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "api/signature.h"
#include "cli/npy.h"
#include "prepare/graph/bounds.h"
#include "prepare/graph/builder.h"
#include "prepare/import/named_weights.h"
#include "prepare/import/pte/bundled_tests.h"
#include "prepare/import/pte/stored_data.h"
#include "prepare/import/safetensors.h"
#include "prepare/import/xnnpack/delegate.h"
#include "prepare/import/xnnpack/values.h"
#include "prepare/prepare.h"
#include "runtime/checksums.h"
#include "support/digest.h"
#include "support/migration/migration.h"
#include "support/write_plan.h"
#include "tests/fuzz/block.h"
#include "tests/fuzz/pt2_seeds.h"
#include "tests/fuzz/ptl_seeds.h"
#include "tests/fuzz/run_model.h"
#include "tests/fuzz/text_targets.h"
#include "tests/support/parse_graph.h"
#include "tests/support/paths.h"

namespace preheat::fuzz {
namespace {

Dice DiceFor(std::string_view input) { return Dice(Digest().Add(input).value()); }

std::string Fixture(const std::string& path) { return Contents(SourcePath("tests/fixtures/cases/" + path)); }

// A target that needs a model besides its input takes the choice from the input's last byte.
size_t TakeChoice(std::string_view& input) {
  if (input.empty()) return 0;
  const auto choice = static_cast<uint8_t>(input.back());
  input.remove_suffix(1);
  return choice;
}

Inputs FilesIn(const std::string& folder, std::string_view ending) {
  Inputs inputs;
  for (const std::string& path : PathsIn(folder, ending)) inputs.push_back(Contents(path));
  return inputs;
}

Error TryModel(std::string_view input) {
  Dice dice = DiceFor(input);
  return RunFile(Block(input).bytes(), dice);
}

// ---- .bpte ----

Error TryBundle(std::string_view input) {
  const Block file(input);
  PREHEAT_ASSIGN(const std::vector<BundledTest> tests, ReadBundledTests(file.bytes()));
  for (const BundledTest& test : tests) {
    for (const auto* values : {&test.inputs, &test.expected_outputs}) {
      for (const BundledValue& value : *values) {
        if (value.kind != PortKind::kTensor) continue;
        static_cast<void>(
            cli::Value::CopyOf(ToValue(LocalTensor(value.type, const_cast<std::byte*>(value.bytes.data())))));
      }
    }
  }
  return TryModel(input);
}

// ---- .ptd ----

struct DataCase {
  const char* folder;
  const char* replaced;
  const char* other;
};

constexpr DataCase kDataCases[] = {
    {"external/one_data_file/", "weights.ptd", nullptr},
    {"external/one_data_file_xnnpack/", "weights.ptd", nullptr},
    {"external/two_data_files/", "head.ptd", "body.ptd"},
    {"external/two_data_files_xnnpack/", "body.ptd", "head.ptd"},
    {"releases/v0_6_data_file/", "_default_external_constant.ptd", nullptr},
    {"releases/v1_0_data_file/", "_default_external_constant.ptd", nullptr},
};

struct DataModel {
  explicit DataModel(const DataCase& files)
      : program(Fixture(files.folder + std::string("model.pte"))),
        replaced(Fixture(files.folder + std::string(files.replaced))),
        other(files.other != nullptr ? Fixture(files.folder + std::string(files.other)) : "") {}

  ImportSources With(Bytes data) const {
    ImportSources sources{program.bytes(), {{"input", data}}, {}};
    if (other.size() > 0) sources.data_files.push_back({"other", other.bytes()});
    return sources;
  }

  Block program;
  Block replaced;
  Block other;
};

const std::deque<DataModel>& DataModels() {
  static const std::deque<DataModel> kModels(std::begin(kDataCases), std::end(kDataCases));
  return kModels;
}

Error RunSources(const ImportSources& sources, Dice dice) {
  PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, Import(sources));
  PREHEAT_TRY(CheckReplacements(*graph, sources));
  return RunGraph(*graph, dice);
}

Error TryDataFile(std::string_view input) {
  const DataModel& model = DataModels()[TakeChoice(input) % DataModels().size()];
  return RunSources(model.With(Block(input).bytes()), DiceFor(input));
}

Inputs DataFileSeeds(const std::string& /*folder*/) {
  Inputs seeds;
  for (const DataModel& model : DataModels())
    seeds.push_back(std::string(TextOf(model.replaced.bytes())) + static_cast<char>(seeds.size()));
  return seeds;
}

// ---- .safetensors ----

Error TrySafetensors(std::string_view input) {
  const Block file(input);
  PREHEAT_ASSIGN(const auto tensors, ReadSafetensors(file.bytes()));
  ImportSources sources = DataModels()[0].With(DataModels()[0].replaced.bytes());
  sources.replacements.insert(tensors.begin(), tensors.end());
  return RunSources(sources, DiceFor(input));
}

// Makes one seed for each weight.
Inputs SafetensorsSeeds(const std::string& /*folder*/) {
  const Expected<std::unique_ptr<Graph>> graph = Import(DataModels()[0].With(DataModels()[0].replaced.bytes()));
  Inputs seeds;
  for (const NamedWeight& weight : (*graph)->weights) {
    const std::string header =
        "{" +
        Format(R"("__metadata__":{"format":"pt"},"{}":{"dtype":"F32","shape":{},"data_offsets":[0,{}]})",
               weight.names[0], weight.type.shape(), weight.type.ByteSize()) +
        "}";
    const uint64_t length = header.size();
    seeds.push_back(std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header +
                    std::string(weight.type.ByteSize(), '\x3E'));
  }
  return seeds;
}

// ---- The XNNPACK payload ----

// Returns the type that a program would declare for an argument.
TensorType ArgumentType(const XnnpackValue& value) {
  using xnn::DataType;
  const DataType type = value.tensor->type();
  const DType dtype = type == DataType::F16      ? DType::kF16
                      : type == DataType::BF16   ? DType::kBF16
                      : type == DataType::QInt8  ? DType::kI8
                      : type == DataType::QUInt8 ? DType::kU8
                      : type == DataType::Int32  ? DType::kI32
                                                 : DType::kF32;
  return TensorType::Of(dtype, Numbers(value.tensor->sizes()));
}

// Makes a method of the payload alone. Every named constant holds the same bytes, which are fit to be scales.
Error TryPayload(std::string_view input) {
  static const Block kConstant(std::string(1 << 16, '\x3C'));
  constexpr size_t kArguments = 16;
  const Block file(input);
  PREHEAT_ASSIGN(const XnnpackPayload payload, XnnpackPayload::Open(file.bytes()));
  PREHEAT_TRY(XnnpackOutputs(file.bytes(), kArguments).error());
  PREHEAT_ASSIGN(const std::vector<XnnpackValue> values, ListValues(payload, kArguments));
  Dice dice = DiceFor(input);
  const Dynamism dynamism = dice.OneIn(4) ? Dynamism::kBounded : Dynamism::kStatic;
  DelegateCall call;
  call.payload = file.bytes();
  call.types.resize(kArguments, TensorType::Of(DType::kF32, {}));
  for (const XnnpackValue& value : values) {
    if (!value.is_input() && !value.is_output()) continue;
    TensorType& type = call.types[value.tensor->argument()] = ArgumentType(value);
    if (!type.IsValid()) return BadModel("an argument is too large");
    if (type.rank > 0) type.dynamism = dynamism;
  }

  Graph graph;
  graph.work_budget.source_bytes = static_cast<int64_t>(input.size());
  Method& method = graph.methods.emplace_back();
  method.body = graph.AddRegion();
  Builder b(graph, *method.body);
  Values results;
  const auto add_port = [](std::vector<Port>& ports, const TensorType& type) {
    Port& port = ports.emplace_back();
    port.kind = PortKind::kTensor;
    port.literal = false;
    port.type = type;
  };
  call.read = [&](size_t argument) {
    add_port(method.inputs, call.types[argument]);
    return graph.AddParameter(*method.body, call.types[argument]);
  };
  call.write = [&](size_t /*argument*/, Value* result) {
    add_port(method.outputs, results.emplace_back(result)->type);
  };
  call.find_data = [](std::string_view /*key*/) -> Expected<Bytes> { return kConstant.bytes(); };
  LowerXnnpack(b, call);
  PREHEAT_TRY(b.TakeError());
  b.Yield(results);
  return RunGraph(graph, dice);
}

Inputs PayloadSeeds(const std::string& folder) {
  Inputs seeds;
  for (const std::string& contents : FilesIn(folder, ".pte")) {
    const Block file(contents);
    const ImportSources sources{file.bytes(), {}, {}};
    const Expected<pte::ProgramFile> program = pte::OpenProgram(file.bytes());
    if (!program.ok()) continue;
    const Expected<pte::StoredData> data = pte::StoredData::Open(*program, sources);
    for (const wire::Method* method : pte::Items(data.ok() ? program->root->methods() : nullptr)) {
      for (const wire::Delegate* delegate : pte::Items(method->delegates())) {
        if (const Expected<Bytes> payload = data->Payload(*delegate); payload.ok())
          seeds.emplace_back(TextOf(*payload));
      }
    }
  }
  return seeds;
}

// ---- Plans ----

// Mends or removes a Plan's checksums, so that the verifier is what is tested.
void MendChecksums(const Block& file) {
  PlanHeader checked;
  if (!Plan::ReadHeader(file.bytes(), checked).ok()) return;
  Plan plan;
  if (plan.Open(file.bytes()).ok() && plan.tables().block_checksums() != nullptr) {
    const auto& checksums = *plan.tables().block_checksums();
    std::fill_n(const_cast<uint8_t*>(checksums.Data()), checksums.size() * sizeof(uint64_t), 0);
  }
  PlanHeader& header = *reinterpret_cast<PlanHeader*>(file.data());
  header.table_checksum = Checksum(file.bytes().subspan(checked.TablesOffset(), checked.table_bytes));
  header.header_checksum = header.version == 1 ? 0 : HeaderChecksum(header);
}

Error TryPlan(std::string_view input) {
  const Block file(input);
  if (!Plan::HasMagic(file.bytes())) return BadModel("it is not a Plan");
  MendChecksums(file);
  Dice dice = DiceFor(input);
  return RunFile(file.bytes(), dice);
}

// These graphs reach the kernels that no small file gets.
constexpr const char* kRareGraphs[] = {
    R"($a: f32[96,3,3,2] = random
       $b: f32[96,3,3,1] = random
       $c: f32[2,1,1,96] = random
       method(%x: f32[<=8,<=12,<=12,2]) {
         %wide = conv(%x, $a) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1
         %deep = conv(%wide, $b) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=96
         %y = conv(%deep, $c, _, %x) stride=[1,1] dilation=[1,1] groups=1
         yield(%y) })",
    R"($w: f32[64,2,2,16] = random
       $m: f32[64,64] = random
       method(%x: f32[1,3,3,16]) {
         %c = conv(%x, $w) stride=[1,1] dilation=[1,1] groups=1
         %y = matmul(%c, $m)
         yield(%y) })",
    R"($w: f32[32,3,3,12] = random
       method(%x: f32[1,<=10,<=10,12]) {
         %y = conv(%x, $w) stride=[1,1] dilation=[1,1] groups=1
         yield(%y) })"};

void AddPlan(const Expected<std::unique_ptr<Graph>>& graph, const PrepareOptions& options, Inputs& seeds) {
  if (!graph.ok() || !ApplyBounds(**graph, (*graph)->methods[0], {}).ok()) return;
  const Expected<PlanImage> image = Prepare(**graph, {&(*graph)->methods[0]}, options, {});
  const Expected<Memory> plan = image.ok() ? WritePlanToMemory(*image, DefaultPlatform(), {}) : image.error();
  if (plan.ok()) seeds.emplace_back(TextOf(*plan));
}

// Prepares each model on the fast kernels, on the portable ones, and on those for firmware.
Inputs PlanSeeds(const std::string& folder) {
  PrepareOptions plain;
  plain.disabled_passes = {"select_kernels", "fold_constants", "fuse_dynamic_quantization"};
  Inputs seeds;
  for (const std::string& contents : FilesIn(folder, ".pte")) {
    const Block file(contents);
    const PrepareOptions firmware(FirmwareTargets()[contents.size() / 16 % FirmwareTargets().size()]);
    for (const PrepareOptions& options : {PrepareOptions(), plain, firmware})
      AddPlan(Import({file.bytes(), {}, {}}), options, seeds);
  }
  PrepareOptions halves;
  halves.requests = {Request::kHalfPrecision};
  for (const char* text : kRareGraphs) {
    auto graph = std::make_unique<Graph>();
    if (Parse(text, *graph).ok()) AddPlan(std::move(graph), halves, seeds);
  }
  return seeds;
}

// Migrates a Plan for some other CPU, and then runs the result, which migrates it again for this one.
Error TryMigration(std::string_view input) {
  constexpr CpuFeatures kCpus[] = {isa::kAny,
                                   isa::kSse4,
                                   isa::kAvxVnni,
                                   isa::kAvx512Vnni | isa::kAvx512Bf16,
                                   isa::kArm32,
                                   isa::kArm64 | isa::kFp16 | isa::kDotProduct,
                                   isa::kArm64 | isa::kI8mm};
  const Block file(input);
  MendChecksums(file);
  PREHEAT_ASSIGN(const std::shared_ptr<LoadedPlan> plan, LoadedPlan::Open({}, file.bytes()));
  PREHEAT_TRY(plan->Link({}, ScratchRule::kIgnored));
  Dice dice = DiceFor(input);
  PlanEditor editor(plan);
  PREHEAT_TRY(Migrate(editor, kCpus[dice.Below(std::size(kCpus))], DefaultPlatform()));
  PREHEAT_ASSIGN(const Memory migrated, WritePlanToMemory(editor.Image(0), DefaultPlatform(), {}));
  return RunFile(migrated, dice);
}

// Takes the Plans that releases have saved for each kind of CPU. The large ones would slow the fuzzer.
Inputs MigrationSeeds(const std::string& /*folder*/) {
  constexpr size_t kMaxSeedBytes = 100 << 10;
  Inputs seeds = FilesIn(SourcePath("tests/fixtures/formats"), ".plan");
  seeds.erase(
      std::remove_if(seeds.begin(), seeds.end(), [](const std::string& seed) { return seed.size() > kMaxSeedBytes; }),
      seeds.end());
  return seeds;
}

// ---- Snapshots and .npy, which go to a model that stays open ----

struct OpenCase {
  explicit OpenCase(const char* name)
      : file(Fixture(name + std::string("/model.pte"))),
        model(std::move(*OpenModel(file.bytes()))),
        execution(std::move(*NewExecution(model.get()))) {}

  const preheat_method& method() const { return *preheat_method_at(model.get(), 0); }
  std::string Snapshot() const {
    std::string snapshot(preheat_snapshot_bytes(execution.get()), '\0');
    static_cast<void>(preheat_snapshot_state(execution.get(), snapshot.data(), snapshot.size()));
    return snapshot;
  }

  Block file;
  ModelHandle model;
  ExecutionHandle execution;
};

const std::deque<OpenCase>& StatefulCases() {
  constexpr const char* kNames[] = {"state/running_mean", "state/streaming_conv", "state/kv_cache_in_place",
                                    "state/rows_copied_into_ones", "state/initial_state"};
  static const std::deque<OpenCase> kCases(std::begin(kNames), std::end(kNames));
  return kCases;
}

// Mends the checksum of most inputs. docs/plan-format.md has the header.
Error TrySnapshot(std::string_view input) {
  constexpr size_t kHeaderBytes = 40;
  constexpr size_t kVersionAt = 8;
  constexpr size_t kLeavesChecksum = 0x80;
  const size_t choice = TakeChoice(input);
  const OpenCase& open = StatefulCases()[choice % kLeavesChecksum % StatefulCases().size()];
  const Block snapshot(input);
  const std::string before = open.Snapshot();
  if (input.size() >= before.size() && choice < kLeavesChecksum) {
    const uint64_t checksum = Digest().Add(input.substr(kHeaderBytes, before.size() - kHeaderBytes)).value();
    std::memcpy(snapshot.data() + kHeaderBytes - sizeof(checksum), &checksum, sizeof(checksum));
  }
  const Error error = ErrorOf(preheat_restore_state(open.execution.get(), snapshot.data(), snapshot.size()));
  const bool is_compact = error.ok() && input[kVersionAt] == 2;  // The target `conversation` has such seeds.
  if (!is_compact && open.Snapshot() != (error.ok() ? TextOf(snapshot.bytes()).substr(0, before.size()) : before)) {
    return {Code::kInternal, "the state is neither the snapshot's nor, after a refusal, the old one"};
  }
  PREHEAT_TRY(error);
  Dice dice = DiceFor(input);
  return CallMethod(open.execution.get(), open.method(), dice);
}

Inputs SnapshotSeeds(const std::string& /*folder*/) {
  Inputs seeds;
  for (const OpenCase& open : StatefulCases()) {
    static_cast<void>(preheat_reset_state(open.execution.get()));
    seeds.push_back(open.Snapshot() + static_cast<char>(seeds.size()));
  }
  return seeds;
}

const OpenCase& DynamicCase() {
  static const OpenCase kCase("dynamic/batch");
  return kCase;
}

std::string NpyOf(const cli::Value& array) {
  std::ostringstream stream;
  cli::WriteNpy(array, stream);
  return stream.str();
}

Expected<cli::Value> ArrayOf(std::string_view npy) {
  std::istringstream stream{std::string(npy)};
  try {
    return cli::ReadNpy(stream);
  } catch (const std::runtime_error& error) {
    return BadArgument("{}", error.what());
  }
}

Error TryNpy(std::string_view input) {
  PREHEAT_ASSIGN(const cli::Value array, ArrayOf(input));
  const Expected<cli::Value> again = ArrayOf(NpyOf(array));
  if (!again.ok() || again->dtype != array.dtype || again->sizes != array.sizes || again->bytes != array.bytes) {
    return {Code::kInternal, "the array changes when it is written and read again"};
  }
  const preheat_value view = array.View();
  return ErrorOf(preheat_run(DynamicCase().execution.get(), nullptr, &view, 1));
}

Inputs NpySeeds(const std::string& /*folder*/) {
  const preheat_value& type = DynamicCase().method().inputs[0];
  std::vector<int64_t> sizes(type.sizes, type.sizes + type.rank);
  sizes[0] = 1;
  const std::string plain = NpyOf(cli::Value::Zeros(type.dtype, sizes));
  const auto with = [&](std::string_view from, std::string_view to) {
    return std::string(plain).replace(plain.find(from), from.size(), to);
  };
  return {plain, with("False", "True "), with("<f4", ">f4")};
}

constexpr Target kTargets[] = {
    {"pte", TryModel, [](const std::string& folder) { return FilesIn(folder, ".pte"); }},
    {"xnnpack", TryPayload, PayloadSeeds},
    {"ptd", TryDataFile, DataFileSeeds},
    {"bpte", TryBundle, [](const std::string& folder) { return FilesIn(folder, ".bpte"); }},
    {"plan", TryPlan, PlanSeeds},
    {"migration", TryMigration, MigrationSeeds},
    {"snapshot", TrySnapshot, SnapshotSeeds},
    {"npy", TryNpy, NpySeeds},
    {"safetensors", TrySafetensors, SafetensorsSeeds},
    {"ptl", TryModel, PtlSeeds},
    {"pt2", TryModel, Pt2Seeds},
    {"tokenizer", TryTokenizer, TokenizerSeeds},
    {"prepared_tokenizer", TryPreparedTokenizer, PreparedTokenizerSeeds},
    {"template", TryTemplate, TemplateSeeds},
    {"conversation", TryConversation, ConversationSeeds},
};

}  // namespace

Span<const Target> Targets() { return kTargets; }

std::string Contents(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::vector<std::string> PathsIn(const std::string& folder, std::string_view ending) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    const std::string path = entry.path();
    if (entry.is_regular_file() &&
        std::string_view(path).substr(path.size() - std::min(path.size(), ending.size())) == ending)
      paths.push_back(path);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace preheat::fuzz
