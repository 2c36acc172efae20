#include "fuzzers/nightly/drawing.h"

#include <algorithm>
#include <cmath>

namespace stridefuzz::fuzzers {
namespace {

// In pixels.
constexpr double kRow = 26;
constexpr double kGap = 14;
constexpr double kLetter = 7.3;

/// Both sides get one scale, so that the eye can go from one to the other.
struct Scale {
  explicit Scale(const Json& picture) {
    for (const char* side : {"eager", "compiled"}) {
      for (const Json& strip : picture.at(side)) {
        cells = std::max(cells, strip.value("shown", 0.0));
        if (strip.at("shown") < strip.at("cells"))
          facts = std::max(facts, width_of("cells 1000 to 1000 of 1000"));
        for (const Json& row : strip.at("rows")) {
          label = std::max(label, width_of(row.at("name")) + 12);
          facts = std::max(facts, width_of(row.at("facts")));
          for (const Json& mark : row.at("marks")) cell = std::max(cell, width_of(mark.at("text")) + 10);
        }
      }
    }
  }

  static double width_of(const Json& text) {
    return std::ceil(kLetter * static_cast<double>(text.get<std::string>().size()));
  }

  double label = 0;
  double cell = 32;
  double cells = 1;
  double facts = 40;
};

Html draw_row(const Json& strip, const Json& row, bool is_memory, const Scale& scale, double y) {
  const double first = strip.at("first");
  const double shown = strip.at("shown");
  const double baseline = y + 16;
  Html svg = html(R"(<text class="{}" x="{}" y="{}">{}</text>)", is_memory ? "name memory" : "name",
                  scale.label - 8, baseline, row.at("name"));
  for (int cell = 0; cell < shown; ++cell) {
    svg += html(R"(<rect class="{}" x="{}" y="{}" width="{}" height="{}"/>)", is_memory ? "memory" : "gap",
                scale.label + cell * scale.cell, y, scale.cell, kRow - 3);
  }
  for (const Json& mark : row.at("marks")) {
    const double x = scale.label + (mark.value("at", 0.0) - first) * scale.cell;
    const double width = mark.value("width", 1.0) * scale.cell;
    const char* style = mark.value("differs", false) ? "differs" : is_memory ? "memory" : "element";
    svg += html(
        R"(<rect class="{0}" x="{1}" y="{2}" width="{3}" height="{4}"/><text class="value {0}" x="{5}" y="{6}">{7}</text>)",
        style, x, y, width, kRow - 3, x + width / 2, baseline, width < scale.cell ? Json() : mark.at("text"));
  }
  std::string facts = row.at("facts");
  if (is_memory && facts.empty() && shown < strip.value("cells", 0.0))
    facts = fmt::format("cells {} to {} of {}", first, first + shown - 1, strip.value("cells", 0));
  if (is_memory && facts.empty() && shown == 0) facts = "empty";
  svg += html(R"(<text class="{}" x="{}" y="{}">{}</text>)",
              row.value("differs", false) ? "facts differs" : "facts", scale.label + shown * scale.cell + 8,
              baseline, facts);
  return svg;
}

Html draw_side(const Json& strips, const Scale& scale) {
  Html rows;
  double y = 2;
  for (const Json& strip : strips) {
    for (const Json& row : strip.at("rows")) {
      rows += draw_row(strip, row, &row == &strip.at("rows").front(), scale, y);
      y += kRow;
    }
    y += kGap;
  }
  return html(R"(<svg class="picture" role="img" width="{}" height="{}">{}</svg>)",
              scale.label + scale.cells * scale.cell + scale.facts + 12, std::max(y - kGap, 0.0), rows);
}

std::string duration(double seconds) {
  return seconds < 120    ? fmt::format("{:.0f} s", seconds)
         : seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                          : fmt::format("{:.0f} h", seconds / 3600);
}

}  // namespace

Html draw_picture(const Json& picture) {
  const Scale scale(picture);
  const Html instead = picture.value("instead", "").empty()
                           ? Html()
                           : html(R"(<p class="raises">{}</p>)", picture.at("instead"));
  return html(
      R"(<div class="sides"><figure><figcaption>Eager</figcaption>{}</figure><figure><figcaption>Compiled</figcaption>{}{}</figure></div>)",
      draw_side(picture.at("eager"), scale),
      picture.at("compiled").empty() ? Html() : draw_side(picture.at("compiled"), scale), instead);
}

Html draw_plot(const Json& progress, const char* column) {
  constexpr double kLeft = 56;
  constexpr double kTop = 10;
  constexpr double kWidth = 300;
  constexpr double kHeight = 90;
  if (progress.empty()) return {};
  const double end = std::max(progress.back().value("seconds", 0.0), 1.0);
  double highest = 1;
  for (const Json& point : progress) highest = std::max(highest, point.value(column, 0.0));

  std::string line = fmt::format("M{} {}", kLeft, kTop + kHeight);
  Html nights;
  for (auto point = progress.begin(); point != progress.end(); ++point) {
    const double x = std::round(kLeft + kWidth * point->value("seconds", 0.0) / end);
    line += fmt::format("H{}V{:.1f}", x, kTop + kHeight * (1 - point->value(column, 0.0) / highest));
    if (point + 1 != progress.end() && point[1].at("run") != point->at("run"))
      nights += html(R"(<path class="night" d="M{} {}v{}"/>)", x, kTop, kHeight);
  }
  return html(
      R"(<figure><figcaption>{0}: {1}</figcaption><svg class="plot" role="img" width="370" height="122">{2})"
      R"(<path class="axis" d="M{3} {4}v{5}h{6}"/><path class="line" d="{7}"/><text x="{8}" y="{9}">{10}</text>)"
      R"(<text x="{8}" y="{11}">0</text><text x="{12}" y="{13}">{14}</text></svg></figure>)",
      column, progress.back().at(column), nights, kLeft, kTop, kHeight, kWidth, line, kLeft - 6, kTop + 6,
      highest, kTop + kHeight, kLeft + kWidth, kTop + kHeight + 16, duration(end) + " of fuzzing");
}

}  // namespace stridefuzz::fuzzers
