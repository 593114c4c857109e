// Charts as inline SVG, coloured by the page's style sheet. Each has a bounded size whatever its data.
#pragma once

#include <string>

#include "analyzer/report/document/document.h"

namespace readshim {

std::string escape_html(std::string_view text);

std::string draw(const BarChart& chart);
std::string draw(const HeatMap& chart);
std::string draw(const Strip& chart);
std::string draw(const DotChart& chart);
std::string draw(const Curve& chart);
std::string draw(const SizeChart& chart);
std::string draw(const FlameGraph& chart);

}  // namespace readshim
