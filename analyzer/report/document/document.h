// One neutral description of a report, which each format renders. All text in it is already printable.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analyzer/advice/finding.h"
#include "analyzer/base/figure.h"
#include "analyzer/base/text.h"

namespace readshim {

struct Heading {
  std::string text;
};
struct Paragraph {
  std::string text;
  bool is_verdict = false;
};
struct Code {
  std::string text;
};
struct Facts {
  std::vector<std::pair<std::string, std::string>> entries;

  void add(const std::string& name, const std::string& text) {
    if (!text.empty()) entries.emplace_back(name, text);
  }
};
// A finding in words. One from a saved result may have an id that the catalog lacks.
struct Remark {
  std::string id;
  Severity severity = Severity::warning;
  std::string message;
  std::string command;
  std::optional<double> saving_seconds = {};
};
inline Remark remark_of(const Finding& finding) {
  return {std::string(finding.entry().id), finding.severity(),
          join(finding.context, ": ") + (finding.context.empty() ? "" : ": ") + finding.message,
          finding.command, finding.saving_seconds};
}
struct FindingList {
  std::vector<Remark> findings;
};

struct Cell {
  std::string text;
  std::optional<double> value = {};  // to sort by
};
struct Table {
  struct Column {
    std::string title;
    bool is_number = true;
    bool is_shown = true;  // for the maker of the table, who takes the others out
  };
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  bool is_sortable = false;
};

// Charts. Only HTML draws them.
struct BarChart {
  std::string title;
  std::string x_title;
  std::string y_title;
  Unit x_unit;
  Unit y_unit;
  std::vector<double> values;
  std::vector<double> edges;        // one more than values
  bool is_logarithmic = false;      // in x
  std::vector<double> on_top = {};  // if any, stacked on the values in a second colour
};
struct HeatMap {
  std::string title;
  double seconds;
  double bytes;
  size_t columns;
  std::vector<double> cells;  // by rows, the lowest offsets first
  bool counts_bytes = false;  // and not reads
};
struct Strip {
  std::string title;
  double bytes;
  std::vector<std::pair<std::string, std::vector<double>>>
      bands;  // the share of each slice of the file; the first is the backdrop
};
struct DotChart {
  struct Row {
    std::string label;
    std::vector<double> dots;
    std::optional<double> centre = {};
    std::optional<double> low = {};
    std::optional<double> high = {};
  };
  std::string title;
  std::string axis_title;
  Unit unit;
  std::vector<Row> rows;
  bool is_ratio = false;  // drawn on a logarithmic axis, so that half and double are equally far from 1
};
struct Curve {
  std::string title;
  std::string x_title;
  std::vector<DotChart::Row> points;  // speed-ups
};
// Bytes, or speed-ups, against a size of memory on a logarithmic axis.
struct SizeChart {
  struct Line {
    std::string label;
    std::vector<std::pair<double, DotChart::Row>> points;  // by size
  };
  std::string title;
  std::string x_title;
  std::string y_title;
  std::vector<Line> lines;
  bool is_ratio = false;
  std::optional<double> marked_size = {};
};
struct FlameGraph {
  struct Node {
    std::string name;
    double weight = 0;
    std::vector<Node> children;
  };
  std::string title;
  Unit unit;
  Node root;
};

using Block = std::variant<Heading, Paragraph, Code, Facts, FindingList, Table, BarChart, HeatMap, Strip,
                           DotChart, Curve, SizeChart, FlameGraph>;

struct Document {
  std::string kind;  // "report", "compare", "doctor"
  std::string subject;
  std::vector<Block> blocks;
};

// Takes the folder out of every path that is shown, but for commands, and says so at the top.
void name_folder_once(const std::string& folder, Document& document);

std::string render_text(const Document& document, bool colour);
std::string render_markdown(const Document& document);
std::string render_html(const Document& document);

// For std::visit.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

inline Cell cell(const Quantity& figure, Unit unit) { return {figure.in_brief(unit), figure.value}; }

}  // namespace readshim
