// Finds the tensors in which a mask decides, during the call, which tokens can reach a result.
#pragma once

#include <unordered_map>
#include <vector>

#include "prepare/passes/mask_terms.h"

namespace preheat {

// Says which elements of a tensor belong to which token. All numbers hold at the bounds.
struct TokenLayout {
  bool operator==(const TokenLayout& other) const { return grid == other.grid && strides == other.strides; }

  std::vector<int64_t> grid;     // The sizes other than 1 of the batch and of a sequence.
  std::vector<int64_t> strides;  // For each of those, the distance between two tokens if the tensor were row-major.
};

// One reader's claim on the tokens of a value.
struct TokenDemand {
  enum class Kind : uint8_t {
    kNonzero,  // The tokens whose mask is not zero.
    kZero,
    // The tokens that an additive mask does not hide, by being at most `limit`. If it hides a whole sequence, all of
    // it.
    kUnmasked,
    kFirst,  // The first `limit` tokens of each sequence. There is no mask.
  };

  Kind kind;
  MaskTerm mask;  // Its axes are those of the grid.
  double limit = 0;
};

// Nodes that work token by token on the same tokens, and whose results are read only as the demands say.
struct TokenGroup {
  std::vector<Node*> nodes;  // In the order in which they run.
  std::vector<TokenDemand> demands;
};

struct UnreadTokens {
  std::vector<TokenGroup> groups;
  std::unordered_map<const Value*, TokenLayout> of_results;  // For the results of the groups' nodes.
};

// Looks at the nodes of one region. Each node of a group gives finite results for finite operands, unless it overflows.
UnreadTokens FindUnreadTokens(const Region& region, SizeFacts& sizes);

// Returns where the tokens of a node's result lie in one of its operands, or nothing if the operand has no such tokens.
std::optional<TokenLayout> TokensOfOperand(const Node& node, size_t operand, const TokenLayout& tokens);

// Whether a node multiplies the rows of its first operand by a matrix of weights.
bool IsLinearLayer(const Node& node);

}  // namespace preheat
