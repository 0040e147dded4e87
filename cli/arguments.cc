#include "cli/arguments.h"

#include <preheat/preheat.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <utility>

#include "cli/commands.h"
#include "cli/internals.h"
#include "cli/text.h"
#include "platforms/posix/user_cache.h"

namespace preheat::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  preheat inspect model.pte
  preheat run model.pte -i image.npy -o results
  preheat run model.pte --method encode -i tokens.npy --then --method decode -i 3
  preheat bench model.pte --threads 1 --profile
  preheat chat smollm2.pte --tokenizer smollm2

Exit status: 0 for success, 1 when a file, an input or a check is at fault, 2 for wrong usage.)";

constexpr const char* kModelGroup = "Loading the model";
constexpr const char* kCallGroup = "The call";
constexpr const char* kTokenizerHelp = "The folder with tokenizer.json and the files beside it";
constexpr size_t kHelpIndent = 30;
constexpr size_t kHelpWidth = 70;

using Handler = std::function<void(const std::string&)>;

// Adds an option whose handler gets each value as it is parsed, because the order of options says which call they
// belong to.
CLI::Option* AddOption(CLI::App& app, const char* names, const char* value_name, const std::string& help,
                       const Handler& handler) {
  return app.add_option_function<std::string>(names, handler, help)->option_text(value_name)->trigger_on_parse();
}

template <typename Integer>
Integer ParseCount(std::string_view text, const char* option) {
  Integer count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || text[0] == '-') {
    throw UsageError(Printf("%s: %s is not a whole number in range", option, Quoted(text).c_str()));
  }
  return count;
}

double ParseAmount(const std::string& text, const char* option, const char* meaning) {
  char* end = nullptr;
  const double amount = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(amount) || amount < 0) {
    throw UsageError(Printf("%s: %s is not %s", option, Quoted(text).c_str(), meaning));
  }
  return amount;
}

// Parses [METHOD:]INPUT:AXIS=SIZE from the right, so that a method's name may hold any character.
Bound ParseBound(const std::string& text) {
  const size_t equals = text.rfind('=');
  const size_t colon = text.rfind(':', equals);
  if (equals == std::string::npos || colon == std::string::npos || colon == 0) {
    throw UsageError("--bound: expected [METHOD:]INPUT:AXIS=SIZE, such as 0:1=128, but got " + Quoted(text));
  }
  const size_t input = text.rfind(':', colon - 1) + 1;  // This is 0 if no method is named.
  Bound bound;
  if (input > 0) bound.method = text.substr(0, input - 1);
  bound.input = ParseCount<size_t>(text.substr(input, colon - input), "--bound");
  bound.axis = ParseCount<int32_t>(text.substr(colon + 1, equals - colon - 1), "--bound");
  bound.size = ParseCount<int64_t>(text.substr(equals + 1), "--bound");
  return bound;
}

const std::string& NonEmpty(const std::string& path, const char* option) {
  if (path.empty()) throw UsageError(Printf("%s: the path is empty", option));
  return path;
}

void SetOnce(std::optional<std::string>& field, const std::string& value, const char* option) {
  if (field) throw UsageError(Printf("%s is given twice for one call", option));
  field = value;
}

std::string NameList(const std::vector<std::string>& names) {
  std::string list;
  size_t line_start = 0;
  for (const std::string& name : names) {
    const bool full = list.size() - line_start + name.size() > kHelpWidth;
    if (full) line_start = list.size();
    list += (list.empty() ? "" : full ? ",\n" : ", ") + name;
  }
  return list;
}

std::vector<std::string> PassChoices() {
  std::vector<std::string> names = AllPasses();
  names.insert(names.begin(), "all");
  return names;
}

const std::string& OneOf(const std::vector<std::string>& names, const std::string& name, const char* complaint) {
  if (std::find(names.begin(), names.end(), name) == names.end()) {
    throw UsageError(complaint + Quoted(name) + ". The names are:\n" + NameList(names));
  }
  return name;
}

CLI::Option* AddCacheOption(CLI::App& app, ModelArguments& model) {
  return AddOption(app, "--cache", "DIR", "Where Plans are kept. Default: " + Printable(model.cache_dir),
                   [&](const std::string& path) { model.cache_dir = NonEmpty(path, "--cache"); });
}

void AddCacheChoice(CLI::App& app, ModelArguments& model, const char* group) {
  CLI::Option* cache = AddCacheOption(app, model)->group(group);
  app.add_flag_callback(
         "--no-cache", [&] { model.cache_dir.clear(); }, "Prepare in memory, and store nothing")
      ->group(group)
      ->excludes(cache)
      ->option_text(" ");
}

void AddModelOptions(CLI::App& app, ModelArguments& model) {
  app.add_option("MODEL", model.path, "A .pt2, .pte, .bpte, .ptl or .plan file")->required()->option_text(" ");
  const auto add = [&](const char* name, const char* value_name, const std::string& help, const Handler& handler) {
    return AddOption(app, name, value_name, help, handler)->group(kModelGroup);
  };
  add("--data", "FILE.ptd", "Weights kept outside the model. Repeatable",
      [&](const std::string& path) { model.data_paths.push_back(path); });
  add("--replace", "FILE.safetensors", "Replace weights by name. `inspect --slots` lists them. Repeatable",
      [&](const std::string& path) { model.slot_paths.push_back(path); });
  add("--threads", "N", "Threads to run on. The default, 0, picks from the cores at hand",
      [&](const std::string& text) { model.threads = ParseCount<int32_t>(text, "--threads"); });
  AddCacheChoice(app, model, kModelGroup);
  add("--cache-limit", "BYTES", "Past this, the least recently used Plans go. Default: 4 GiB",
      [&](const std::string& text) { model.cache_limit_bytes = ParseCount<uint64_t>(text, "--cache-limit"); });
  app.add_flag("--check-weights", model.check_weights,
               "Check all of a stored Plan's weights now, not each at its first use")
      ->group(kModelGroup);
  add("--bound", "[METHOD:]INPUT:AXIS=SIZE",
      "An upper bound for an axis of a dynamic input, both counted from 0.\nA lower one gives a smaller arena. "
      "Repeatable",
      [&](const std::string& text) { model.bounds.push_back(ParseBound(text)); });
  add("--arena-limit", "BYTES", "Run layers by tiles, as far as an arena of this size needs",
      [&](const std::string& text) {
        model.arena_limit_bytes = ParseCount<uint64_t>(text, "--arena-limit");
        if (model.arena_limit_bytes == 0) throw UsageError("--arena-limit: the limit must be above 0");
      });
  add("--precision", "NAME",
      "Of an f32 model's matmuls and convs: full (the default), half, int8,\nor auto, which needs --min-db and takes "
      "the inputs as its samples",
      [&](const std::string& name) {
        const std::vector<std::string> names = {"full", "half", "int8", "auto"};
        const auto found =
            std::find(names.begin(), names.end(), OneOf(names, name, "--precision: there is no precision "));
        model.precision = static_cast<preheat_precision>(found - names.begin());
      });
  add("--min-db", "DB", "For --precision auto: the least signal-to-noise ratio of each output",
      [&](const std::string& text) { model.min_db = ParseAmount(text, "--min-db", "a positive number of decibels"); });
  app.add_flag("--tune", model.tune, "Time the candidate kernels while preparing")->group(kModelGroup);
  app.add_flag("--last-position-only", model.last_position_only,
               "Have a language model compute only the last token's logits")
      ->group(kModelGroup);
  add("--disable-pass", "NAME", "Leave out an optimization. Repeatable. The names are:\n" + NameList(PassChoices()),
      [&](const std::string& name) {
        model.disabled_passes.push_back(OneOf(PassChoices(), name, "--disable-pass: there is no pass "));
      });
  add("--disable-cpu-features", "NAME,...", "Do without these instruction sets, such as avx512,vnni or dotprod",
      [](const std::string& names) {
        if (preheat_disable_cpu_features(names.c_str()) == PREHEAT_OK) return;
        throw UsageError(std::string("--disable-cpu-features: ") + preheat_error_message());
      });
  add("--target", "NAME",
      "What to prepare for. Every target's Plan also runs here. The names are:\n" + NameList(AllTargets()),
      [&](const std::string& name) { model.target = OneOf(AllTargets(), name, "--target: there is no target "); });
}

CLI::Option* AddMethodOption(CLI::App& app, Arguments& arguments, const char* help) {
  return AddOption(app, "--method", "NAME", help,
                   [&](const std::string& name) { SetOnce(arguments.calls.back().method, name, "--method"); });
}

void AddInputOption(CLI::App& app, Arguments& arguments) {
  AddOption(app, "-i,--input", "VALUE",
            "The next input: a .npy file, a JSON literal such as 3, -2.5,\ntrue, null or '\"text\"', or a type to make "
            "up, such as 'f32[1,8]'.\nNAME=VALUE gives an input by its name",
            [&](const std::string& value) { arguments.calls.back().inputs.push_back(value); })
      ->group(kCallGroup);
}

void AddThenOption(CLI::App& app, Arguments& arguments, const char* help) {
  app.add_flag_callback(
         "--then", [&] { arguments.calls.emplace_back(); }, help)
      ->trigger_on_parse()
      ->group(kCallGroup);
}

void AddCallOptions(CLI::App& app, Arguments& arguments) {
  AddMethodOption(app, arguments, "Default: forward, or the only method")->group(kCallGroup);
  AddInputOption(app, arguments);
  AddOption(app, "-o,--output", "DIR", "Write the outputs there, as 0.npy, 1.npy, ...", [&](const std::string& path) {
    SetOnce(arguments.calls.back().output_dir, NonEmpty(path, "--output"), "--output");
  })->group(kCallGroup);
  AddOption(app, "--seed", "N", "Seeds random operators and made-up inputs. Default: 0",
            [&](const std::string& text) { arguments.seed = ParseCount<uint64_t>(text, "--seed"); });
}

CLI::App& AddCommand(CLI::App& app, Arguments& arguments, const char* name, void (*command)(const Arguments&),
                     const char* summary, const char* details) {
  CLI::App& added = *app.add_subcommand(name, summary)->group("Commands")->footer(details);
  added.callback([&arguments, command] { arguments.command = command; });
  AddModelOptions(added, arguments.model);
  return added;
}

void AddCacheCommand(CLI::App& app, Arguments& arguments) {
  CLI::App& cache =
      *app.add_subcommand("cache", "List or remove the cached Plans")->group("Commands")->require_subcommand(1);
  const auto add = [&](const char* name, void (*command)(const Arguments&), const char* summary) -> CLI::App& {
    CLI::App& added = *cache.add_subcommand(name, summary)->group("Commands");
    added.callback([&arguments, command] { arguments.command = command; });
    AddCacheOption(added, arguments.model);
    return added;
  };
  add("list", ListCache, "Show each Plan's size, last use and model")
      .add_flag("--json", arguments.json, "Print one JSON object");
  add("clear", ClearCache, "Remove all Plans and tokenizers. Other files stay, and running programs are unharmed");
}

void AddGeneratingOptions(CLI::App& app, Arguments& arguments) {
  TextArguments& text = arguments.text;
  app.add_option("--tokenizer", text.tokenizer_path, kTokenizerHelp)->required()->option_text("FOLDER");
  const auto add_text = [&](const char* name, const char* value_name, std::optional<std::string>& field,
                            const char* help) {
    AddOption(app, name, value_name, help, [&field](const std::string& value) { field = value; });
  };
  add_text("--encoder", "FILE", text.encoder_path, "The model's encoder, if that is a file of its own");
  add_text("--system", "TEXT", text.system, "The system prompt of the chat");
  add_text("--variables", "JSON", text.variables, "For the chat template, such as '{\"enable_thinking\": false}'");
  add_text("--restore", "FILE", text.restore_path, "Start from a saved conversation");
  add_text("--save", "FILE", text.save_path, "Save the conversation at the end");

  constexpr const char* kGroup = "Sampling (the defaults are those of generation_config.json, or else greedy)";
  const auto add_count = [&](const char* name, std::optional<int64_t>& field, const char* help) {
    AddOption(app, name, "N", help, [&field, name](const std::string& value) {
      field = ParseCount<int64_t>(value, name);
    })->group(kGroup);
  };
  const auto add_amount = [&](const char* name, std::optional<double>& field, const char* help) {
    AddOption(app, name, "X", help, [&field, name](const std::string& value) {
      field = ParseAmount(value, name, "a number from 0 on");
    })->group(kGroup);
  };
  add_count("--max-tokens", text.max_tokens, "The most tokens to generate. 0 only reads the prompt, for --save");
  add_amount("--temperature", text.temperature, "0 always picks the likeliest token");
  add_count("--top-k", text.top_k, "Keep only this many of the likeliest tokens");
  add_amount("--top-p", text.top_p, "Keep the likeliest tokens whose probabilities add up to this");
  add_amount("--min-p", text.min_p, "Drop tokens that are less likely than this part of the likeliest");
  add_amount("--repetition-penalty", text.repetition_penalty, "Above 1, tokens that have occurred become less likely");
  AddOption(app, "--seed", "N", "Default: 0", [&](const std::string& value) {
    arguments.seed = ParseCount<uint64_t>(value, "--seed");
  })->group(kGroup);
  AddOption(app, "--stop", "TEXT", "End before this text. Repeatable", [&](const std::string& value) {
    text.stop_strings.push_back(value);
  })->group(kGroup);
  app.add_flag("--ignore-stop-tokens", text.ignore_stop_tokens, "Go on past the model's end of text")->group(kGroup);
  app.add_flag("--show-special-tokens", text.show_special_tokens, "Keep special tokens in the text")->group(kGroup);
}

void AddTextCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& chat = AddCommand(app, arguments, "chat", Chat, "Talk with a language model",
                              "Each line of input is a message. /help lists the commands.");
  AddGeneratingOptions(chat, arguments);

  CLI::App& generate = AddCommand(app, arguments, "generate", Generate, "Print what a language model makes of a prompt",
                                  "It ends at a stop token, a stop text, --max-tokens or a full context.");
  generate.add_option("--prompt", arguments.text.prompt, "The text to continue, or to encode")
      ->required()
      ->option_text("TEXT");
  generate.add_flag("--chat", arguments.text.chat, "Put the prompt through the chat template, as a user's turn");
  generate.add_flag("--json", arguments.json, "Print one JSON object");
  AddGeneratingOptions(generate, arguments);

  CLI::App& tokenize = *app.add_subcommand("tokenize", "Turn text into token ids, or back")->group("Commands");
  tokenize.footer("Reads one JSON string a line from standard input, and prints one JSON list of ids for each.");
  tokenize.callback([&] { arguments.command = Tokenize; });
  tokenize.add_option("FOLDER", arguments.text.tokenizer_path, kTokenizerHelp)->required()->option_text(" ");
  tokenize.add_flag("--decode", arguments.text.decode, "Read lists of ids, and print strings");
  AddCacheChoice(tokenize, arguments.model, "Options");
}

void AddCommands(CLI::App& app, Arguments& arguments) {
  CLI::App& run = AddCommand(app, arguments, "run", Run, "Call a model, and print or save its outputs",
                             "Without -o, a short summary of each output is printed. A .npy file must have the dtype "
                             "that\nthe model wants; bfloat16 travels as NumPy's V2.");
  AddCallOptions(run, arguments);
  AddThenOption(run, arguments, "Start another call, on the same model and state");

  CLI::App& bench = AddCommand(app, arguments, "bench", Bench, "Measure start-up time, steady time and memory",
                               "Without -i, inputs are made up, at their upper bounds.");
  AddCallOptions(bench, arguments);
  AddOption(bench, "--seconds", "S", "How long to keep calling. Default: 1",
            [&](const std::string& text) { arguments.seconds = ParseAmount(text, "--seconds", "a length of time"); });
  bench.add_flag("--profile", arguments.profile, "Also time each node, in calls of their own");
  AddOption(bench, "--trace", "FILE.json", "Write one call as a Chrome trace",
            [&](const std::string& path) { arguments.trace_path = NonEmpty(path, "--trace"); });
  bench.add_flag("--json", arguments.json, "Print one JSON object");

  CLI::App& prepare =
      AddCommand(app, arguments, "prepare", Prepare, "Save a Plan that runs without the original files",
                 "The Plan holds every method, and is quickest to start on CPUs like this one, or the target.");
  prepare.add_option("-o,--output", arguments.plan_path, "The file to write")->required()->option_text("FILE.plan");
  AddMethodOption(prepare, arguments, "For a .ptl or --precision auto: the method that the inputs are for")
      ->group(kCallGroup);
  AddInputOption(prepare, arguments);
  AddThenOption(prepare, arguments, "Also prepare another method or for other shapes, or give another sample");

  CLI::App& inspect = AddCommand(app, arguments, "inspect", Inspect, "Show methods, types, memory and what cannot run",
                                 "Prepares the methods that it shows. The exit status is 1 if one cannot run.");
  AddMethodOption(inspect, arguments, "Show only this method");
  AddInputOption(inspect, arguments);
  AddThenOption(inspect, arguments, "For --precision auto: give another sample");
  inspect.add_flag("--slots", arguments.slots, "Also list the weights that can be replaced");
  inspect.add_flag("--graph", arguments.graph, "Also print the graph after the passes");
  AddOption(inspect, "--arena", "FILE.svg", "Draw the arena over time",
            [&](const std::string& path) { arguments.chart_path = NonEmpty(path, "--arena"); });
  inspect.add_flag("--json", arguments.json, "Print one JSON object");

  CLI::App& verify = AddCommand(app, arguments, "verify", Verify, "Check the optimized Plan against the plain one",
                                "Names the first pass and node that differ. Without -i, inputs are made up, and a "
                                ".bpte file\nis checked against its bundled tests.");
  AddCallOptions(verify, arguments);

  CLI::App& embed =
      AddCommand(app, arguments, "embed", Embed, "Write a model as sources for firmware",
                 "Needs --target. Writes NAME.h, NAME.cc, and NAME.mk, which lists the files to compile.");
  embed.add_option("-o,--output", arguments.output_path, "The folder to write in")->required()->option_text("DIR");
  embed.add_option("--name", arguments.name, "Begins each name in the sources. Default: model")->option_text("NAME");
  embed.add_flag("--no-updates", arguments.no_updates, "Leave out the verifier. The firmware then opens no other Plan");

  CLI::App& kernels = *app.add_subcommand("kernels", "List the kernels that saved Plans use")->group("Commands");
  kernels.callback([&] { arguments.command = ListKernels; });
  kernels.add_option("PLAN", arguments.plan_paths, "Files from `preheat prepare`")->required()->option_text("...");
  kernels.add_flag("--types", arguments.types, "List the types of the microkernels that they need instead");
  AddOption(kernels, "-o,--output", "FILE.cc", "Write the list as source, for a library with only these kernels",
            [&](const std::string& path) { arguments.output_path = NonEmpty(path, "--output"); });

  CLI::App& operators = *app.add_subcommand("operators", "List the operators that models use")->group("Commands");
  operators.callback([&] { arguments.command = ListOperators; });
  operators.add_option("MODEL", arguments.model_paths, "Model files")->required()->option_text("...");
}

void ExpandHome(std::string& path) { path = WithHome(path); }

void ExpandHome(Arguments& arguments) {
  ModelArguments& model = arguments.model;
  TextArguments& text = arguments.text;
  for (std::string* path :
       {&model.path, &model.cache_dir, &arguments.plan_path, &arguments.output_path, &text.tokenizer_path})
    ExpandHome(*path);
  std::vector<std::vector<std::string>*> lists = {&model.data_paths, &model.slot_paths, &arguments.plan_paths,
                                                  &arguments.model_paths};
  std::vector<std::optional<std::string>*> optionals = {&arguments.trace_path, &arguments.chart_path,
                                                        &text.encoder_path, &text.restore_path, &text.save_path};
  for (Call& call : arguments.calls) {
    lists.push_back(&call.inputs);
    optionals.push_back(&call.output_dir);
  }
  for (std::vector<std::string>* paths : lists) {
    for (std::string& path : *paths) ExpandHome(path);
  }
  for (std::optional<std::string>* path : optionals) {
    if (*path) ExpandHome(**path);
  }
}

void TakeSamples(Arguments& arguments) {
  ModelArguments& model = arguments.model;
  if (model.precision != PREHEAT_AUTO_PRECISION) {
    if (model.min_db) throw UsageError("--min-db is the budget of --precision auto, which is not given");
    if (arguments.command == Inspect && arguments.calls.size() > 1)
      throw UsageError("inspect takes --then only for the samples of --precision auto");
    return;
  }
  for (const Call& call : arguments.calls) {
    if (call.method || !call.inputs.empty()) model.samples.push_back(call);
  }
  if (model.min_db > 0 && !model.samples.empty()) return;
  throw UsageError(
      "--precision auto needs a budget above 0 and the inputs of at least one typical call, as in\n"
      "  --precision auto --min-db 35 -i sample.npy [--then -i other.npy]");
}

}  // namespace

std::string WithHome(std::string path) {
  const char* home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): nothing changes the environment
  if (home != nullptr && home[0] != '\0' && (path == "~" || path.rfind("~/", 0) == 0)) path.replace(0, 1, home);
  return path;
}

std::optional<Arguments> ParseArguments(int argc, const char* const* argv) {
  Arguments arguments;
  arguments.model.cache_dir = UserCacheFolder();

  CLI::App app("Runs exported PyTorch models on the CPU.", "preheat");
  app.set_help_flag("-h,--help", "Print this help. Each command has its own");
  app.set_version_flag("--version", std::string("preheat ") + preheat_version(), "Print the version");
  app.get_formatter()->column_width(kHelpIndent);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.require_subcommand(0, 1);
  AddCommands(app, arguments);
  AddTextCommands(app, arguments);
  AddCacheCommand(app, arguments);
  app.footer(kExamples);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    throw UsageError(Printf("%s\nSee 'preheat %s--help'.", error.what(),
                            chosen.empty() ? "" : (chosen[0]->get_name() + " ").c_str()));
  }
  if (arguments.command == nullptr) throw UsageError("a command is needed\n\n" + app.help());
  ExpandHome(arguments);
  TakeSamples(arguments);
  return arguments;
}

}  // namespace preheat::cli
