// Changes to an input that keep its framing sound, so that most of them get past a reader's first checks.
#pragma once

#include <string>

#include "tests/fuzz/flat_tree.h"

namespace preheat::fuzz {

struct Mutation {
  std::string input;
  std::string donor;    // An earlier input.
  std::string refusal;  // Why the target refused this input, if that is known.
  Dice dice;
};

// Each mutator returns false, and leaves the input alone, if it cannot read the input.
bool MutateProgram(Mutation& mutation);
bool MutatePayload(Mutation& mutation);
bool MutateDataFile(Mutation& mutation);
bool MutateBundle(Mutation& mutation);
bool MutatePlan(Mutation& mutation);
bool MutateSafetensors(Mutation& mutation);
bool MutatePtl(Mutation& mutation);
bool MutatePt2(Mutation& mutation);

// Changes a whole value or instruction of a pickle, perhaps to one of the donor's.
void MutatePickle(std::string& pickle, const std::string& donor, Dice& dice);

// Whether MutateProgram would try to mend an input that was refused so.
bool CanMendProgram(const std::string& refusal);

// Reads a number from the input, with zeros where the input is too short.
template <typename Number>
Number NumberAt(const std::string& input, size_t at) {
  Number number{};
  if (at < input.size()) input.copy(reinterpret_cast<char*>(&number), sizeof(number), at);
  return number;
}

template <typename... Numbers>
std::string Packed(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof(numbers)) + ...);
}

inline std::string Tail(const std::string& input, uint64_t from) {
  return from < input.size() ? input.substr(from) : "";
}

// Puts a header after a flatbuffer's identifier, and pads the whole. The header's size is a multiple of 16.
std::string WithHeader(std::string flatbuffer, const std::string& header);

}  // namespace preheat::fuzz
