#include "analyzer/report/document/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"
#include "analyzer/report/document/scale.h"

namespace readshim {
namespace {

constexpr double kWidth = 1000;
constexpr double kRight = kWidth - 36;

class Canvas {
 public:
  void text(double x, double y, const char* anchor, const std::string& text) {
    svg_ += fmt::format("<text x={:.0f} y={:.0f} text-anchor={}>{}</text>", x, y, anchor, escape_html(text));
  }
  void line(double x1, double y1, double x2, double y2, const char* style) {
    svg_ += fmt::format("<path class={} d='M{:.1f} {:.1f}L{:.1f} {:.1f}'/>", style, x1, y1, x2, y2);
  }
  void box(double x, double y, double width, double height, const char* style, const std::string& tip = "") {
    svg_ += fmt::format("<rect class={} x={:.1f} y={:.1f} width={:.1f} height={:.1f}>{}</rect>", style, x, y,
                        width, height, tip.empty() ? "" : "<title>" + escape_html(tip) + "</title>");
  }
  void dot(double x, double y, double radius, const char* style) {
    svg_ += fmt::format("<circle class={} cx={:.1f} cy={:.0f} r='{}'/>", style, x, y, radius);
  }
  void raw(const std::string& svg) { svg_ += svg; }

  // Cells shaded by strength, from 0 to 1, as one path for each of a few shades.
  void shade(const std::vector<double>& strengths, size_t columns, Scale x, Scale y, const char* style) {
    constexpr size_t kShades = 6;
    std::array<std::string, kShades> paths;
    const size_t rows = strengths.size() / columns;
    for (size_t i = 0; i < strengths.size(); ++i) {
      const auto shade = std::min(kShades - 1, static_cast<size_t>(strengths[i] * kShades));
      if (strengths[i] > 0) paths[shade] += fmt::format("M{} {}h1v1h-1z", i % columns, i / columns);
    }
    svg_ += fmt::format("<g class={} transform='translate({} {}) scale({} {})' shape-rendering=crispEdges>",
                        style, x.from, y.from, (x.to - x.from) / static_cast<double>(columns),
                        (y.to - y.from) / static_cast<double>(rows));
    for (size_t shade = 0; shade < kShades; ++shade) {
      svg_ += fmt::format("<path opacity={:.2f} d='{}'/>", 0.25 + 0.75 * units::ratio(shade, kShades - 1),
                          paths[shade]);
    }
    svg_ += "</g>";
  }

  void x_axis(Scale x, Unit unit, double top, double bottom, const std::string& title) {
    for (const double value : x.ticks(unit, 8)) {
      line(x(value), top, x(value), bottom + 4, "grid");
      text(x(value), bottom + 17, "middle", tick_label(unit, value));
    }
    x_title(x, bottom, title);
  }
  void x_title(Scale x, double bottom, const std::string& title) {
    text((x.from + x.to) / 2, bottom + 34, "middle", title);
  }
  void y_axis(Scale y, Unit unit, double left, const std::string& title) {
    for (const double value : y.ticks(unit, 4)) {
      line(left - 4, y(value), kRight, y(value), "grid");
      text(left - 8, y(value) + 4, "end", tick_label(unit, value));
    }
    svg_ += fmt::format("<text transform='translate(14 {:.0f}) rotate(-90)' text-anchor=middle>{}</text>",
                        (y.from + y.to) / 2, escape_html(title));
  }

  std::string finish(double height, const std::string& title) const {
    return fmt::format("<svg viewBox='0 0 {} {:.0f}' role=img aria-label=\"{}\">{}</svg>", kWidth, height,
                       escape_html(shorten(title, 200)), svg_);
  }

 private:
  std::string svg_;
};

constexpr double kLeft = 100;
constexpr double kTop = 12;
constexpr double kAxisRoom = 42;

double largest_of(const std::vector<double>& values) { return values.empty() ? 0 : std::ranges::max(values); }

// An interval from few rounds can be far wider than the data, so it widens the axis only so much.
double extent_of(const std::vector<DotChart::Row>& rows) {
  double largest = 0;
  for (const DotChart::Row& row : rows) {
    const double centre = row.centre.value_or(0);
    largest = std::max({largest, largest_of(row.dots), centre, std::min(row.high.value_or(0), 2 * centre)});
  }
  return largest * 1.05;
}

// An axis for ratios that takes in 1, with the same care for wide intervals.
Scale ratio_scale(const std::vector<DotChart::Row>& rows, double from, double to) {
  constexpr double kFarthest = 1e6;
  double low = 1;
  double high = 1;
  for (const DotChart::Row& row : rows) {
    const double centre = row.centre.value_or(1);
    std::vector<double> values = row.dots;
    append(values, {centre, std::max(row.low.value_or(centre), centre / 2),
                    std::min(row.high.value_or(centre), centre * 2)});
    low = std::min(low, std::max(std::ranges::min(values), 1 / kFarthest));
    high = std::max(high, std::min(std::ranges::max(values), kFarthest));
  }
  const double margin = std::max(1.03, std::pow(high / low, 0.04));
  return {low / margin, high * margin, from, to, true};
}

const char* style_of_range(double low, double high, const Scale& axis) {
  return low < axis.low || high > axis.high ? "'range reference'" : "range";
}

struct FlamePainter {
  static constexpr double kRow = 19;
  const FlameGraph& chart;
  Canvas canvas{};
  size_t boxes = 0;
  size_t deepest = 0;

  void paint(const FlameGraph::Node& node, double x, size_t depth) {
    constexpr size_t kMostBoxes = 500;
    constexpr double kLetter = 6.6;
    const double width = kWidth * units::ratio(node.weight, chart.root.weight);
    if (width < 2 || ++boxes > kMostBoxes) return;
    deepest = std::max(deepest, depth);
    const double y = static_cast<double>(depth) * kRow;
    canvas.raw(depth % 2 == 0 ? "<g class=flame>" : "<g class='flame odd'>");
    canvas.box(x, y, width, kRow, "frame",
               fmt::format("{}: {} ({})", shorten(node.name, 160), chart.unit(node.weight),
                           units::percent(width / kWidth)));
    if (width > 7 * kLetter)
      canvas.text(x + 4, y + 14, "start", shorten(node.name, static_cast<size_t>(width / kLetter) - 4));
    canvas.raw("</g>");
    for (const FlameGraph::Node& child : node.children) {
      paint(child, x, depth + 1);
      x += kWidth * units::ratio(child.weight, chart.root.weight);
    }
  }
};

}  // namespace

std::string escape_html(std::string_view text) {
  static const std::map<char, std::string> kEntities{
      {'<', "&lt;"}, {'>', "&gt;"}, {'&', "&amp;"}, {'"', "&#34;"}, {'\'', "&#39;"}};
  std::string html;
  for (const char c : text) html += kEntities.contains(c) ? kEntities.at(c) : std::string(1, c);
  return html;
}

std::string draw(const BarChart& chart) {
  constexpr double kBottom = 140;
  const Scale x{chart.edges.front(), chart.edges.back(), kLeft, kRight, chart.is_logarithmic};
  std::vector<double> sums = chart.values;
  for (size_t i = 0; i < chart.on_top.size(); ++i) sums[i] += chart.on_top[i];
  const Scale y{0, largest_of(sums) * 1.05, kBottom, kTop};
  Canvas canvas;
  canvas.y_axis(y, chart.y_unit, kLeft, chart.y_title);
  canvas.x_axis(x, chart.x_unit, kBottom, kBottom, chart.x_title);
  const auto bar = [&](size_t i, double from, double to, const char* style) {
    if (to <= from) return;
    const double left = x(chart.edges[i]);
    const double height = std::max(1.0, y(from) - y(to));
    canvas.box(left + 0.5, y(from) - height, x(chart.edges[i + 1]) - left - 1, height, style,
               fmt::format("{} to {}: {}", chart.x_unit(chart.edges[i]), chart.x_unit(chart.edges[i + 1]),
                           chart.y_unit(to - from)));
  };
  for (size_t i = 0; i < sums.size(); ++i) {
    bar(i, 0, chart.values[i], "main");
    bar(i, chart.values[i], sums[i], "'main line1'");
  }
  return canvas.finish(kBottom + kAxisRoom, chart.title);
}

std::string draw(const HeatMap& chart) {
  constexpr double kBottom = 192;
  const Scale x{0, chart.seconds, kLeft, kRight};
  const Scale y{0, chart.bytes, kBottom, kTop};
  const double busiest = largest_of(chart.cells);
  std::vector<double> strengths(chart.cells.size());
  std::ranges::transform(chart.cells, strengths.begin(),
                         [&](double reads) { return std::sqrt(units::ratio(reads, busiest)); });
  Canvas canvas;
  canvas.box(kLeft, kTop, kRight - kLeft, kBottom - kTop, "panel");
  canvas.x_axis(
      x, units::seconds, kTop, kBottom,
      fmt::format("time (the strongest colour is {})",
                  chart.counts_bytes ? "about " + units::bytes(busiest) : units::number(busiest) + " reads"));
  canvas.y_axis(y, units::bytes, kLeft, "offset in the file");
  canvas.shade(strengths, chart.columns, x, y, chart.counts_bytes ? "'main line1'" : "main");
  return canvas.finish(kBottom + kAxisRoom, chart.title);
}

std::string draw(const Strip& chart) {
  constexpr double kBand = 24;
  const Scale x{0, chart.bytes, kLeft, kRight};
  Canvas canvas;
  double top = 6;
  for (const auto& [name, shares] : chart.bands) {
    canvas.text(kLeft - 8, top + 14, "end", name);
    canvas.box(kLeft, top, kRight - kLeft, kBand - 4, "panel");
    canvas.shade(shares, shares.size(), x, {0, 1, top, top + kBand - 4},
                 &name == &chart.bands[0].first ? "second" : "main");
    top += kBand;
  }
  canvas.x_axis(x, units::bytes, top - 4, top - 4, "offset in the file");
  return canvas.finish(top + kAxisRoom, chart.title);
}

std::string draw(const DotChart& chart) {
  constexpr double kRow = 30;
  constexpr size_t kMostDots = 20'000;
  constexpr double kLabels = 220;
  const Scale x = chart.is_ratio ? ratio_scale(chart.rows, kLabels, kRight)
                                 : Scale{0, extent_of(chart.rows), kLabels, kRight};
  const double bottom = kTop + kRow * static_cast<double>(chart.rows.size());
  Canvas canvas;
  canvas.x_axis(x, chart.unit, kTop, bottom, chart.axis_title);
  if (chart.is_ratio) canvas.line(x(1), kTop, x(1), bottom, "reference");
  double middle = kTop + kRow / 2;
  for (const DotChart::Row& row : chart.rows) {
    canvas.text(x.from - 10, middle + 4, "end", shorten(row.label, 30));
    for (size_t i = 0; i < std::min(row.dots.size(), kMostDots / chart.rows.size()); ++i) {
      canvas.dot(x(row.dots[i]), middle + static_cast<double>(i * 7 % 17) - 8, 3, "dot");
    }
    if (row.low && row.high)
      canvas.line(x(*row.low), middle, x(std::min(*row.high, x.high)), middle,
                  style_of_range(*row.low, *row.high, x));
    if (row.centre) canvas.line(x(*row.centre), middle - 9, x(*row.centre), middle + 9, "range");
    middle += kRow;
  }
  return canvas.finish(bottom + kAxisRoom, chart.title);
}

std::string draw(const Curve& chart) {
  constexpr double kBottom = 200;
  const Scale x{-0.5, static_cast<double>(chart.points.size()) - 0.5, kLeft, kRight};
  const Scale y = ratio_scale(chart.points, kBottom, kTop);
  Canvas canvas;
  canvas.y_axis(y, units::times, kLeft, "speed-up (logarithmic)");
  canvas.line(kLeft, y(1), kRight, y(1), "reference");
  std::string path;
  for (size_t i = 0; i < chart.points.size(); ++i) {
    const DotChart::Row& point = chart.points[i];
    const double at = x(static_cast<double>(i));
    canvas.text(at, kBottom + 17, "middle", shorten(point.label, 20));
    if (!point.centre) continue;
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? "M" : "L", at, y(*point.centre));
    if (point.low && point.high)
      canvas.line(at, y(*point.low), at, y(std::min(*point.high, y.high)),
                  style_of_range(*point.low, *point.high, y));
    canvas.dot(at, y(*point.centre), 4, "main");
  }
  canvas.raw(fmt::format("<path class=curve d='{}'/>", path));
  canvas.x_title(x, kBottom, shorten(chart.x_title, 40));
  return canvas.finish(kBottom + kAxisRoom, chart.title);
}

std::string draw(const SizeChart& chart) {
  constexpr double kBottom = 200;
  constexpr size_t kMostDots = 16;
  constexpr size_t kColours = 6;
  std::vector<DotChart::Row> rows;
  std::set<double> sizes;
  for (const SizeChart::Line& line : chart.lines) {
    for (const auto& [size, row] : line.points) {
      sizes.insert(std::max(size, 1.0));
      rows.push_back(row);
    }
  }
  if (sizes.empty()) return "";
  const Scale x{*sizes.begin() / 1.15, *sizes.rbegin() * 1.15, kLeft, kRight, true};
  const Scale y =
      chart.is_ratio ? ratio_scale(rows, kBottom, kTop) : Scale{0, extent_of(rows), kBottom, kTop};
  Canvas canvas;
  canvas.y_axis(y, chart.is_ratio ? units::times : units::bytes, kLeft, chart.y_title);
  const bool has_dots = sizes.size() <= kMostDots;
  if (has_dots && !chart.marked_size) {
    for (const double size : sizes)
      canvas.text(x(size), kBottom + 17, "middle", tick_label(units::bytes, size));
    canvas.x_title(x, kBottom, chart.x_title);
  } else {
    canvas.x_axis(x, units::bytes, kTop, kBottom, chart.x_title);
  }
  if (chart.is_ratio) canvas.line(kLeft, y(1), kRight, y(1), "reference");
  if (const auto size = chart.marked_size) canvas.line(x(*size), kTop, x(*size), kBottom, "reference");
  double bottom = kBottom + kAxisRoom;
  for (size_t i = 0; i < chart.lines.size(); ++i) {
    canvas.raw(fmt::format("<g class=line{}>", i % kColours));
    std::string path;
    for (const auto& [size, point] : chart.lines[i].points) {
      if (!point.centre) continue;
      path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? "M" : "L", x(size), y(*point.centre));
      if (point.low && point.high)
        canvas.line(x(size), y(*point.low), x(size), y(std::min(*point.high, y.high)),
                    *point.low < y.low || *point.high > y.high ? "'curve reference'" : "curve");
      if (has_dots) canvas.dot(x(size), y(*point.centre), 4, "main");
    }
    canvas.raw(fmt::format("<path class=curve d='{}'/>", path));
    if (!chart.lines[i].label.empty()) {
      bottom += 18;
      canvas.line(kLeft, bottom - 10, kLeft + 24, bottom - 10, "curve");
      canvas.text(kLeft + 32, bottom - 6, "start", shorten(chart.lines[i].label, 100));
    }
    canvas.raw("</g>");
  }
  return canvas.finish(bottom, chart.title);
}

std::string draw(const FlameGraph& chart) {
  FlamePainter painter{chart};
  painter.paint(chart.root, 0, 0);
  return painter.canvas.finish(static_cast<double>(painter.deepest + 1) * FlamePainter::kRow, chart.title);
}

}  // namespace readshim
