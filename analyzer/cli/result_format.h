#pragma once

#include <array>

#include "analyzer/base/output.h"
#include "analyzer/report/comparison/comparison_document.h"
#include "analyzer/report/data/json_rows.h"
#include "analyzer/report/data/saved_result.h"
#include "analyzer/report/diff/diff_document.h"
#include "analyzer/report/summary/data_formats.h"

namespace readshim {

enum class Format : uint8_t { text, json, csv, markdown, html };
inline constexpr std::array<std::string_view, 5> kFormatNames{"text", "json", "csv", "markdown", "html"};

// For the formats that are made from a Document.
inline std::string render(const Document& document, Format format, const Output& output) {
  if (format == Format::html) return render_html(document);
  return format == Format::markdown ? render_markdown(document)
                                    : render_text(document, output.wants_colour());
}

// Writes it, and commits the output.
inline void show_result(const Json& result, Format format, Output& output) {
  const auto document = kind_of(result) == "diff" ? diff_document : comparison_document;
  output.write(format == Format::json  ? dump(result, 2) + "\n"
               : format == Format::csv ? render_csv(result)
                                       : render(document(result, format == Format::html), format, output));
  output.commit();
}

}  // namespace readshim
