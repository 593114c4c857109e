// A document for a terminal.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/report/document/document.h"

namespace readshim {
namespace {

constexpr size_t kLineWidth = 100;

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
}

std::string wrap(const std::string& text, const std::string& indent, size_t used = 0) {
  std::string wrapped;
  for (const std::string& word : split(text, ' ')) {
    const bool breaks = used > indent.size() && used + 1 + width_of(word) > kLineWidth;
    if (breaks) used = 0;
    const std::string lead = breaks ? "\n" + indent : wrapped.empty() ? "" : " ";
    wrapped += lead + word;
    used += (breaks ? indent.size() : lead.size()) + width_of(word);
  }
  return wrapped + "\n";
}

class TextWriter {
 public:
  explicit TextWriter(bool colour) : colour_(colour) {}

  std::string styled(const char* code, const std::string& text) const {
    return colour_ ? fmt::format("\033[{}m{}\033[0m", code, text) : text;
  }

  std::string operator()(const Heading& heading) const { return styled("1", heading.text) + "\n"; }
  std::string operator()(const Code& code) const { return "    " + code.text + "\n"; }

  std::string operator()(const Paragraph& paragraph) const {
    std::string text = wrap(paragraph.text, "");
    text.pop_back();
    return (paragraph.is_verdict ? styled("1", text) : text) + "\n";
  }

  std::string operator()(const Facts& facts) const {
    size_t width = 0;
    for (const auto& [name, value] : facts.entries) width = std::max(width, name.size());
    std::string text;
    for (const auto& [name, value] : facts.entries) {
      text += fmt::format("  {:<{}}  {}", name, width, wrap(value, std::string(width + 4, ' '), width + 4));
    }
    return text;
  }

  std::string operator()(const FindingList& list) const {
    std::string text;
    for (const Remark& finding : list.findings) {
      const std::string label = fmt::format("{} [{}]", name_of(finding.severity), finding.id);
      const char* code = std::array{"1;31", "33", "36"}[static_cast<size_t>(finding.severity)];
      text += styled(code, label) + " " + wrap(finding.message, "  ", label.size() + 1);
      if (!finding.command.empty()) text += "  try: " + finding.command + "\n";
    }
    return text;
  }

  std::string operator()(const Table& table) const {
    std::vector<Cell> titles;
    std::vector<size_t> widths;
    for (const Table::Column& column : table.columns) {
      titles.push_back({column.title});
      widths.push_back(width_of(column.title));
    }
    for (const auto& row : table.rows) {
      for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i].text));
    }
    const auto line = [&](const std::vector<Cell>& row) {
      std::string text;
      for (size_t i = 0; i < row.size(); ++i) {
        const std::string padding(widths[i] - width_of(row[i].text), ' ');
        const bool is_last = i + 1 == row.size();
        text += "  " +
                (table.columns[i].is_number ? padding + row[i].text : row[i].text + (is_last ? "" : padding));
      }
      return text;
    };
    std::string text = styled("2", line(titles)) + "\n";
    for (const auto& row : table.rows) text += line(row) + "\n";
    return text;
  }

  template <class Chart>
  std::string operator()(const Chart& /*chart*/) const {
    return "";
  }

 private:
  bool colour_;
};

}  // namespace

std::string render_text(const Document& document, bool colour) {
  const TextWriter writer(colour);
  std::string text =
      writer.styled("1", "readshim " + document.kind + ":") + " " + shorten(document.subject, 200) + "\n";
  bool after_heading = false;
  for (const Block& block : document.blocks) {
    const std::string part = std::visit(writer, block);
    if (!part.empty()) text += (after_heading ? "" : "\n") + part;
    after_heading = std::holds_alternative<Heading>(block);
  }
  return text;
}

}  // namespace readshim
