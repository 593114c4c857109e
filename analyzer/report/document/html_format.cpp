// A document as one HTML page that needs nothing else.
#include <fmt/format.h>

#include "analyzer/report/document/charts.h"
#include "analyzer/report/document/html_assets.h"

namespace readshim {
namespace {

// With the limits on charts, these keep any page under 5 MB.
constexpr size_t kLargestTable = 700'000;
constexpr size_t kLongestText = 4200;

std::string text_of(const std::string& text) { return escape_html(shorten(text, kLongestText)); }

std::string table_of(const Table& table) {
  std::string html =
      fmt::format("<div class=scroll><table{}><thead><tr>", table.is_sortable ? " class=sortable" : "");
  for (const Table::Column& column : table.columns) {
    html += fmt::format(fmt::runtime(table.is_sortable ? "<th{}><button>{}</button></th>" : "<th{}>{}</th>"),
                        column.is_number ? " class=n" : "", text_of(column.title));
  }
  html += "</tr></thead><tbody>";
  size_t shown = 0;
  for (; shown < table.rows.size() && html.size() < kLargestTable; ++shown) {
    html += "<tr>";
    for (size_t i = 0; i < table.rows[shown].size(); ++i) {
      const Cell& cell = table.rows[shown][i];
      html += fmt::format("<td{}{}>{}</td>",
                          table.columns[i].is_number ? " class=n"
                          : cell.text.size() > 24    ? " class=long"
                                                     : "",
                          cell.value && table.is_sortable ? fmt::format(" data-v={:.9g}", *cell.value) : "",
                          text_of(cell.text));
    }
    html += "</tr>";
  }
  html += "</tbody></table></div>";
  if (shown < table.rows.size())
    html += fmt::format("<p>{} more rows are in the JSON and CSV.</p>", table.rows.size() - shown);
  return html;
}

std::string findings_of(const FindingList& list) {
  constexpr size_t kMostFindings = 30;
  std::string html;
  for (const Remark& finding :
       std::span(list.findings).first(std::min(kMostFindings, list.findings.size()))) {
    html +=
        fmt::format("<div class='finding {}'><b>{}</b> {}{}</div>", name_of(finding.severity),
                    text_of(finding.id), text_of(finding.message),
                    finding.command.empty() ? "" : fmt::format("<pre>{}</pre>", text_of(finding.command)));
  }
  return html;
}

}  // namespace

std::string render_html(const Document& document) {
  const Overloaded writer{
      [](const Heading& heading) { return fmt::format("<h2>{}</h2>", text_of(heading.text)); },
      [](const Paragraph& paragraph) {
        return fmt::format("<p{}>{}</p>", paragraph.is_verdict ? " class=verdict" : "",
                           text_of(paragraph.text));
      },
      [](const Code& code) { return fmt::format("<pre>{}</pre>", text_of(code.text)); },
      [](const Facts& facts) {
        std::string html = "<dl>";
        for (const auto& [name, value] : facts.entries)
          html += fmt::format("<dt>{}</dt><dd>{}</dd>", text_of(name), text_of(value));
        return html + "</dl>";
      },
      [](const FindingList& list) { return findings_of(list); },
      [](const Table& table) { return table_of(table); },
      [](const auto& chart) {
        return fmt::format("<figure><figcaption>{}</figcaption>{}</figure>", text_of(chart.title),
                           draw(chart));
      },
  };
  std::string html = fmt::format(
      "<!doctype html><!--readshim-->\n<html lang=en><head><meta charset=utf-8>"
      "<meta name=viewport content='width=device-width,initial-scale=1'>"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'; "
      "script-src 'unsafe-inline'\">"
      "<title>readshim {0}: {1}</title><style>{2}</style></head>\n<body><main><h1>readshim {0}</h1><pre "
      "class=subject>{3}</pre>\n",
      document.kind, escape_html(shorten(document.subject, 80)), kPageStyle, text_of(document.subject));
  for (const Block& block : document.blocks) html += std::visit(writer, block) + "\n";
  return html + fmt::format("</main><script>{}</script></body></html>\n", kPageScript);
}

}  // namespace readshim
