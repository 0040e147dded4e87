#include "cli/arena_chart.h"

#include <utility>

#include "cli/text.h"

namespace preheat::cli {
namespace {

constexpr double kLeft = 90;
constexpr double kTop = 50;
constexpr double kWidth = 1000;
constexpr double kHeight = 480;
constexpr int kTicks = 4;

struct LegendEntry {
  const char* name;
  const char* colour;
};
// The legend's entries are in the order of ArenaUse::Kind.
constexpr LegendEntry kLegend[] = {{"tensor", "#4c78a8"}, {"scratch", "#f2a541"}, {"input or output", "#54a24b"}};

// Escapes text for SVG. The result is printable ASCII, because XML cannot hold every character.
std::string Escaped(const std::string& text) {
  std::string escaped;
  for (const unsigned char c : text) {
    const bool is_markup = c == '<' || c == '>' || c == '&';
    escaped += is_markup ? Printf("&#%d;", c) : Printf(c < ' ' || c > '~' ? "\\x%02x" : "%c", c);
  }
  return escaped;
}

std::string Label(double x, double y, const char* anchor, const std::string& text, const char* colour = "black") {
  return Printf("<text x='%.1f' y='%.1f' text-anchor='%s' fill='%s'>%s</text>\n", x, y, anchor, colour,
                Escaped(text).c_str());
}

}  // namespace

std::string ArenaChart(const ArenaUse& use, const std::string& method) {
  const auto x_of = [&](size_t step) {
    return kLeft + kWidth * static_cast<double>(step) / static_cast<double>(use.instructions);
  };
  const auto y_of = [&](uint64_t offset) {
    return kTop + kHeight * (1 - static_cast<double>(offset) / static_cast<double>(use.bytes));
  };
  std::string svg = Printf(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %.0f %.0f' font-family='sans-serif' font-size='13'>\n"
      "<rect width='100%%' height='100%%' fill='white'/>\n",
      kLeft + kWidth + 30, kTop + kHeight + 50);
  svg += Label(kLeft, kTop - 20, "start", "The arena of " + Quoted(method) + ": " + BytesText(use.bytes));
  double left = kLeft + kWidth - 240;
  for (const LegendEntry& entry : kLegend)
    svg += Label(std::exchange(left, left + 70), kTop - 20, "start", entry.name, entry.colour);
  for (int tick = 0; tick <= kTicks; ++tick) {
    const uint64_t offset = use.bytes * tick / kTicks;
    const size_t step = use.instructions * tick / kTicks;
    svg += Printf("<path d='M%.0f %.1fh%.0f' stroke='#ddd'/>\n", kLeft, y_of(offset), kWidth);
    svg += Label(kLeft - 8, y_of(offset) + 4, "end", BytesText(offset));
    svg += Label(x_of(step), kTop + kHeight + 18, "middle", std::to_string(step));
  }
  svg += Label(kLeft + kWidth / 2, kTop + kHeight + 38, "middle", "node");
  for (const ArenaUse::Block& block : use.blocks) {
    const double top = y_of(block.offset + block.bytes);
    svg += Printf(
        "<rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' fill='%s' stroke='white' "
        "stroke-width='0.4'><title>%s</title></rect>\n",
        x_of(block.first), top, x_of(block.last + 1) - x_of(block.first), y_of(block.offset) - top,
        kLegend[static_cast<int>(block.kind)].colour, Escaped(BytesText(block.bytes) + ": " + block.label).c_str());
  }
  return svg + "</svg>\n";
}

}  // namespace preheat::cli
