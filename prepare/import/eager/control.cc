#include "prepare/import/eager/control.h"

#include <algorithm>

#include "kernels/portable/require.h"

namespace preheat::eager {

Value* Require(Builder& b, Value* x, Value* condition, std::string message) {
  // Braces are replaced because a Status would substitute numbers for "{}".
  std::replace(message.begin(), message.end(), '}', ')');
  std::replace(message.begin(), message.end(), '{', '(');
  const int64_t size[] = {static_cast<int64_t>(message.size() + 1)};
  return b.Add(kRequire, {x, condition, b.graph().AddLiteral(TensorType::Of(DType::kU8, size), message.c_str())});
}

std::vector<TensorType> TypesOf(const Values& values) {
  std::vector<TensorType> types;
  for (const Value* value : values) types.push_back(value->type);
  return types;
}

Node& BeginWhile(Builder& b, Value* count, const Values& initial, const std::vector<TensorType>& carries) {
  Node& loop = b.BeginLoop(count, initial, carries);
  const Words<LoopAttributes> words(LoopAttributes{/*is_while=*/1});
  loop.attribute_words.assign(words.data(), words.data() + words.size());
  return loop;
}

}  // namespace preheat::eager
