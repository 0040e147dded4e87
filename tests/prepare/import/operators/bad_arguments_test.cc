// Arguments come from files, so every lowering must answer any of them with a graph or an error.

#include <random>

#include "prepare/import/operators/list.h"
#include "tests/support/host_tensor.h"

namespace preheat::testing {
namespace {

class RandomCall {
 public:
  explicit RandomCall(std::mt19937& random) : random_(random) {}

  // Each argument keeps its kind from the call before, unless the lowering has just asked for another.
  Error Lower(const Operator& op, std::vector<Argument::Kind>& kinds) {
    std::vector<Argument> arguments;
    arguments.reserve(kinds.size());
    for (const Argument::Kind kind : kinds) arguments.push_back(AnyArgument(random_() % 16 == 0 ? Kind::kNone : kind));
    OpCall call(builder_, op, arguments, {AnyType(), AnyType(), AnyType()});
    op.lower(call);
    Error error = builder_.TakeError();
    for (size_t i = 0; i < kinds.size(); ++i) {
      if (error.message().rfind(Format("argument {} must be", i), 0) == 0 && arguments[i].kind == kinds[i]) {
        kinds[i] = Pick({Kind::kTensor, Kind::kNumber, Kind::kList, Kind::kString});
      }
    }
    return error;
  }

 private:
  using Kind = Argument::Kind;

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  TensorType AnyType() {
    Shape sizes(Pick({0, 1, 1, 2, 2, 3, 4, 4, 5, kMaxRank}));
    for (int64_t& size : sizes) size = Pick({0, 1, 1, 2, 2, 2, 2, 3});
    TensorType type = TensorType::Of(
        Pick({DType::kF32, DType::kF32, DType::kF32, DType::kI64, DType::kI8, DType::kBool, DType::kC64}), sizes);
    if (type.rank > 0 && random_() % 4 == 0) type.dynamism = Dynamism::kBounded;
    return type;
  }

  Argument AnyArgument(Kind kind) {
    if (kind == Kind::kTensor) return Argument::Tensor(graph_.AddParameter(region_, AnyType()));
    if (kind == Kind::kString) return Argument::String(Pick({"", "mean", "floor", "none"}));
    if (kind == Kind::kNumber) {
      if (random_() % 8 == 0) return Argument::Number(graph_.AddParameter(region_, TensorType::Of(DType::kI64, {})));
      return Argument::Number(builder_.Integer(Pick<int64_t>({0, 0, 1, 1, 1, 2, -1, -2, 17, INT64_MIN, INT64_MAX})));
    }
    if (kind == Kind::kNone) return {};
    std::vector<Argument> items(Pick({0, 1, 1, 2, 2, 3, 4, 21}));
    const Kind item_kind = Pick({Kind::kNumber, Kind::kNumber, Kind::kTensor});
    for (Argument& item : items) item = AnyArgument(random_() % 16 == 0 ? Kind::kNone : item_kind);
    return Argument::List(std::move(items));
  }

  std::mt19937& random_;
  Graph graph_;
  Region& region_ = *graph_.AddRegion();
  Builder builder_{graph_, region_};
};

TEST(BadArguments, GiveAGraphOrAnErrorWithWords) {
  std::mt19937 random(1);
  size_t accepted = 0;
  for (const Operator* op : AllOperators()) {
    std::vector<Argument::Kind> kinds(14, Argument::Kind::kTensor);
    for (int trial = 0; trial < 300; ++trial) {
      const Error error = RandomCall(random).Lower(*op, kinds);
      accepted += error.ok() ? 1 : 0;
      ASSERT_TRUE(error.ok() || (error.code() != Code::kInternal && !error.message().empty())) << op->name;
    }
  }
  EXPECT_GT(accepted, 30 * AllOperators().size());
}

}  // namespace
}  // namespace preheat::testing
