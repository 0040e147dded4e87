#include <string_view>

#include "tests/api/calls.h"
#include "tests/support/paths.h"

namespace preheat::api_testing {
namespace {

using ::testing::ElementsAre;

// tile(x[R, C], absent, repeats, scale, negate, offsets, label): each row `repeats` times, scaled, and with each
// repeat's offset added; and the length of the label.
const char* TileShape(void* /*user*/, const preheat_value* arguments, size_t /*count*/, size_t result, int32_t /*rank*/,
                      int64_t* sizes) {
  if (result == 0) {
    sizes[0] = arguments[0].sizes[0];
    sizes[1] = arguments[0].sizes[1] * arguments[2].integer;
  }
  return nullptr;
}

const char* Tile(void* user, const preheat_value* arguments, size_t count, const preheat_value* results,
                 size_t /*result_count*/) {
  ++*static_cast<int*>(user);
  if (count != 7 || arguments[1].kind != PREHEAT_NONE || arguments[4].kind != PREHEAT_BOOLEAN ||
      std::string_view(static_cast<const char*>(arguments[6].data), arguments[6].bytes) != "text") {
    return "unexpected arguments";
  }
  const int64_t columns = arguments[0].sizes[1];
  const auto* x = static_cast<const float*>(arguments[0].data);
  const auto* offsets = static_cast<const int64_t*>(arguments[5].data);
  if (x[0] < 0) return "the app dislikes negative numbers";
  const double scale = arguments[4].integer != 0 ? -arguments[3].real : arguments[3].real;
  auto* out = static_cast<float*>(results[0].data);
  for (int64_t row = 0; row < results[0].sizes[0]; ++row) {
    for (int64_t i = 0; i < results[0].sizes[1]; ++i) {
      const int64_t offset = offsets[i / columns];
      *out++ = static_cast<float>(x[row * columns + i % columns] * scale + static_cast<double>(offset));
    }
  }
  *static_cast<int64_t*>(results[1].data) = static_cast<int64_t>(arguments[6].bytes);
  return nullptr;
}

class CustomOperator : public ::testing::Test {
 protected:
  CustomOperator() {
    options_.custom_operators = &tile_;
    options_.custom_operator_count = 1;
  }

  static void ExpectRightAnswers(const Model& model) {
    Execution execution(model);
    execution.Run({Input(Floats{2, 4, 6, 8}.data(), {2, 2})});
    EXPECT_THAT(execution.CopyOutput<float>(0), ElementsAre(10, 8, 20, 18, 9, 7, 19, 17));
    EXPECT_THAT(execution.CopyOutput<int64_t>(1), ElementsAre(4));
  }

  const std::string path_ = SourcePath("tests/fixtures/custom/model.pte");
  int calls_ = 0;
  preheat_custom_operator tile_ = {"app::tile.out", TileShape, Tile, &calls_};
  Options options_;
};

TEST_F(CustomOperator, GetsEveryKindOfArgument) {
  ExpectRightAnswers(Model(path_, options_));
  EXPECT_EQ(calls_, 1);
}

TEST_F(CustomOperator, BelongsToOneModel) {
  const Model with(path_, options_);
  ExpectError(PREHEAT_UNSUPPORTED, "app::tile.out", [&] { Model(path_).Prepare(); });
  ExpectRightAnswers(with);
}

TEST_F(CustomOperator, IsHandedInAgainForASavedPlan) {
  const TemporaryFolder folder;
  Model(path_, options_).SavePlan(folder / "saved.plan");
  ExpectRightAnswers(Model(folder / "saved.plan", options_));
  ExpectError(PREHEAT_UNSUPPORTED, "app::tile.out", [&] { return Model(folder / "saved.plan"); });
}

TEST_F(CustomOperator, ReportsItsOwnErrors) {
  Execution execution{Model(path_, options_)};
  ExpectError(PREHEAT_INVALID_ARGUMENT, "from 'app::tile.out'): the app dislikes negative numbers", [&] {
    execution.Run({Input(Floats{-2, 4, 6, 8}.data(), {2, 2})});
  });
  tile_.shape = nullptr;
  ExpectError(PREHEAT_INVALID_ARGUMENT, "needs a shape function", [&] { Model(path_, options_).Prepare(); });
}

}  // namespace
}  // namespace preheat::api_testing
