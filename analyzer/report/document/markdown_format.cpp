// A document as GitHub-flavoured Markdown.
#include <fmt/format.h>

#include "analyzer/report/document/document.h"

namespace readshim {
namespace {

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (c == '<' || c == '>' || c == '&') {
      safe += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
      continue;
    }
    if (std::string_view("\\`*_[]|~$!#@").find(c) != std::string_view::npos) safe += '\\';
    safe += c;
  }
  return safe;
}

// Indented, since a fence could be closed by the text itself.
std::string code_block(const std::string& text) { return "    " + text + "\n"; }

std::string markdown_table(const Table& table) {
  std::string text = "|";
  std::string rule = "|";
  for (const Table::Column& column : table.columns) {
    text += " " + escaped(column.title) + " |";
    rule += column.is_number ? "---:|" : "---|";
  }
  text += "\n" + rule + "\n";
  for (const auto& row : table.rows) {
    text += "|";
    for (const Cell& cell : row) text += " " + escaped(cell.text) + " |";
    text += "\n";
  }
  return text;
}

std::string markdown_findings(const FindingList& list) {
  std::string text;
  for (const Remark& finding : list.findings) {
    text += fmt::format("{}**{}: {}.** {}\n", text.empty() ? "" : "\n", name_of(finding.severity), finding.id,
                        escaped(finding.message));
    if (!finding.command.empty()) text += "\n" + code_block(finding.command);
  }
  return text;
}

}  // namespace

std::string render_markdown(const Document& document) {
  const Overloaded writer{
      [](const Heading& heading) { return "## " + escaped(heading.text) + "\n"; },
      [](const Paragraph& paragraph) {
        return fmt::format("{0}{1}{0}\n", paragraph.is_verdict ? "**" : "", escaped(paragraph.text));
      },
      [](const Code& code) { return code_block(code.text); },
      [](const Facts& facts) {
        std::string text;
        for (const auto& [name, value] : facts.entries)
          text += fmt::format("- **{}:** {}\n", escaped(name), escaped(value));
        return text;
      },
      [](const FindingList& list) { return markdown_findings(list); },
      [](const Table& table) { return markdown_table(table); },
      [](const auto& /*chart*/) { return std::string(); },
  };
  std::string text = fmt::format("# readshim {}: {}\n", document.kind, escaped(document.subject));
  for (const Block& block : document.blocks) {
    if (const std::string part = std::visit(writer, block); !part.empty()) text += "\n" + part;
  }
  return text;
}

}  // namespace readshim
