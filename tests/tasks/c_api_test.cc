// What the Python tests beside this file cannot reach: the C and C++ faces, and exact buffers under the sanitizers.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <preheat/tasks.hpp>

#include "tests/support/paths.h"

namespace preheat {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string TextFixture(const std::string& name) { return SourcePath("tests/fixtures/text/" + name); }

TEST(Tasks, AChatStreamsTheTextThatJoinsTheMessages) {
  Generator generator(TextFixture("models/cache.pt2"), Tokenizer(TextFixture("byte_level")));
  Settings original = generator.DefaultSettings();
  original.max_tokens = 5;
  original.stop_strings = {"no such text"};
  const Settings settings = original;
  original.stop_strings = {""};
  generator.StartChat("Hello", &settings);
  std::string reply;
  while (const auto piece = generator.Next()) reply.append(piece->text, piece->bytes);
  EXPECT_EQ(generator.Describe().generated_tokens, 5U);
  ASSERT_EQ(generator.Messages().size(), 2U);
  EXPECT_EQ(generator.Messages()[1].content, reply);
}

TEST(Tasks, MisuseIsRefused) {
  const Tokenizer tokenizer(TextFixture("byte_level"));
  Generator generator(TextFixture("models/cache.pt2"), tokenizer);
  preheat_piece piece = {};
  const preheat_settings zeros = {};
  const preheat_message without_role = {nullptr, "Hello", nullptr};
  EXPECT_EQ(preheat_next(generator.get(), &piece), PREHEAT_INVALID_ARGUMENT);
  EXPECT_EQ(preheat_next(nullptr, &piece), PREHEAT_INVALID_ARGUMENT);
  EXPECT_EQ(preheat_set_messages(generator.get(), &without_role, 1), PREHEAT_INVALID_ARGUMENT);
  EXPECT_EQ(preheat_start_text(generator.get(), "a", 1, &zeros), PREHEAT_INVALID_ARGUMENT);
  EXPECT_THAT(preheat_tasks_error_message(), HasSubstr("preheat_default_settings"));
  EXPECT_THROW(tokenizer.Encode("ab\xC3"), Error);
  EXPECT_THAT(preheat_tasks_error_message(), HasSubstr("not UTF-8, at byte 2"));
}

TEST(Tasks, ACompactSnapshotRestoresAndNeedsItsRoom) {
  const Model model(TextFixture("models/cache.pt2"));
  Execution execution(model);
  const size_t empty_bytes = execution.CompactSnapshot().size();
  const int64_t tokens[] = {5, 6}, positions[] = {100, 101};
  execution.Run({Input(tokens, {1, 2}), Input(positions, {2})});
  const std::vector<std::byte> whole = execution.SnapshotState();
  std::vector<std::byte> compact = execution.CompactSnapshot();
  EXPECT_GT(compact.size(), empty_bytes);
  EXPECT_LT(compact.size(), whole.size() / 8);

  Execution other(model);
  const int64_t elsewhere[] = {0, 1};
  other.Run({Input(tokens, {1, 2}), Input(elsewhere, {2})});
  other.RestoreState(compact);
  EXPECT_EQ(other.SnapshotState(), whole);
  size_t needed = 0;
  compact.pop_back();
  EXPECT_THROW(other.RestoreState(compact), Error);
  EXPECT_EQ(preheat_compact_snapshot(other.get(), compact.data(), compact.size(), &needed), PREHEAT_OUT_OF_MEMORY);
  EXPECT_EQ(needed, compact.size() + 1);
}

// Every size and format gets a buffer without a byte to spare, and is refused with one byte less.
TEST(Tasks, AFrameIsReadOnlyWithinItsBytes) {
  for (int format = PREHEAT_RGB; format <= PREHEAT_YUV420; ++format) {
    for (const auto& [width, height] : {std::pair(1, 1), {2, 2}, {4, 5}, {300, 2}}) {
      const size_t chroma_bytes = 2 * ((width + 1) / 2) * ((height + 1) / 2);
      const size_t pixel_bytes = format <= PREHEAT_BGR ? 3 : format <= PREHEAT_BGRA ? 4 : 1;
      const std::vector<uint8_t> grey(width * height * pixel_bytes + (pixel_bytes == 1 ? chroma_bytes : 0), 128);
      preheat_frame frame = {static_cast<preheat_pixel_format>(format), PREHEAT_BT601_FULL, width, height, {}};
      frame.planes[0] = {grey.data(), grey.size(), 0, 0};
      const int64_t sizes[] = {3, 7, 130};
      std::vector<uint8_t> pixels(3 * 7 * 130);
      const preheat_value input = preheat_tensor(PREHEAT_U8, 3, sizes, pixels.data());
      FillImage(frame, input);
      EXPECT_EQ(pixels, std::vector<uint8_t>(pixels.size(), 128));
      --frame.planes[0].bytes;
      EXPECT_EQ(preheat_fill_image(&frame, nullptr, &input, nullptr), PREHEAT_INVALID_ARGUMENT);
      EXPECT_THAT(preheat_tasks_error_message(), HasSubstr("bytes, but needs"));
    }
  }
}

TEST(Tasks, ABoxGoesBackThroughALetterboxAndARotation) {
  const std::vector<uint8_t> black(40 * 20 * 3);
  const preheat_frame frame = {PREHEAT_RGB, PREHEAT_BT601_LIMITED, 40, 20, {{black.data(), black.size(), 0, 0}}};
  preheat_image_options options = {};
  options.rotation = 90;
  options.fit = PREHEAT_LETTERBOX;
  const int64_t sizes[] = {20, 20, 1};
  std::vector<float> pixels(20 * 20);
  const preheat_transform transform = FillImage(frame, preheat_tensor(PREHEAT_F32, 3, sizes, pixels.data()), options);
  float box[] = {5, 0, 7, 4};  // The top left corner of the picture was the bottom left one of the frame.
  preheat_box_to_frame(&transform, box);
  EXPECT_THAT(box, ElementsAre(0, 16, 8, 20));
}

}  // namespace
}  // namespace preheat
