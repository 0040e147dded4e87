// One libFuzzer program for all targets. tools/fuzz.py drives it.
//
//   fuzzer --list
//   fuzzer --target=NAME --seeds-from=FOLDER CORPUS     writes the target's seeds, and ends
//   fuzzer --target=NAME [libFuzzer's flags] CORPUS|FILE...

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>

#include "support/digest.h"
#include "tests/fuzz/mutators.h"
#include "tests/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace preheat::fuzz {
namespace {

const Target* target = nullptr;
bool (*mutator)(Mutation&) = nullptr;
bool explains = false;

// libFuzzer changes an input several times over, and tries each step.
struct {
  std::string parent;  // What `tried` was made from.
  std::string tried;
  Error outcome;
  std::string donor;
} last;

std::string Flag(int count, char** arguments, std::string_view prefix) {
  for (const std::string_view argument : Span<char*>(arguments, count)) {
    if (argument.substr(0, prefix.size()) == prefix) return std::string(argument.substr(prefix.size()));
  }
  return "";
}

void Start(int count, char** arguments) {
  const std::map<std::string_view, bool (*)(Mutation&)> mutators = {{"pte", MutateProgram},
                                                                    {"xnnpack", MutatePayload},
                                                                    {"ptd", MutateDataFile},
                                                                    {"bpte", MutateBundle},
                                                                    {"plan", MutatePlan},
                                                                    {"migration", MutatePlan},
                                                                    {"safetensors", MutateSafetensors},
                                                                    {"ptl", MutatePtl},
                                                                    {"pt2", MutatePt2}};
  const std::string name = Flag(count, arguments, "--target=");
  for (const Target& known : Targets()) {
    if (name == known.name) target = &known;
  }
  if (target == nullptr) {
    for (const Target& known : Targets()) std::puts(known.name);
    std::exit(count == 2 && arguments[1] == std::string_view("--list") ? 0 : 2);
  }
  if (const auto found = mutators.find(name); found != mutators.end()) mutator = found->second;
  explains = std::getenv("PREHEAT_FUZZ_EXPLAIN") != nullptr;

  const std::string folder = Flag(count, arguments, "--seeds-from=");
  if (folder.empty()) return;
  for (const std::string& seed : target->seeds(folder)) {
    std::ofstream(Format("{}/seed-{}", arguments[count - 1], Digest().Add(seed).value()), std::ios::binary) << seed;
  }
  std::exit(0);
}

void Try(std::string_view input) {
  last.tried = input;
  last.outcome = target->try_input(input);
  const bool is_finding = last.outcome.code() == Code::kInternal;
  if (is_finding || explains)
    std::fprintf(stderr, "%s: %s\n", is_finding ? "FINDING" : "outcome", last.outcome.message().c_str());
  if (is_finding) std::abort();
}

std::string Mutate(std::string input, Dice dice) {
  std::string refusal;
  if (input != last.tried) {
    last.donor = last.parent;
  } else if (mutator == MutateProgram && CanMendProgram(last.outcome.message())) {
    refusal = last.outcome.message();
  } else if (!last.outcome.ok() && !dice.OneIn(4)) {
    input = last.parent;  // Further changes would seldom undo the refusal.
  }
  if (refusal.empty()) last.parent = input;
  Mutation mutation{std::move(input), last.donor, refusal, dice};
  if (mutator == nullptr || (refusal.empty() && mutation.dice.OneIn(8)) || !mutator(mutation))
    MutateBytes(mutation.input);
  return mutation.input;
}

}  // namespace

void MutateBytes(std::string& bytes) {
  constexpr size_t kMaxGrowth = 64;
  const size_t size = bytes.size();
  bytes.resize(size + kMaxGrowth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

}  // namespace preheat::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  preheat::fuzz::Start(*count, *arguments);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  preheat::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  char* text = reinterpret_cast<char*>(data);
  return preheat::fuzz::Mutate({text, size}, preheat::fuzz::Dice(seed)).copy(text, max_size);
}
