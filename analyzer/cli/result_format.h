#pragma once

#include "analyzer/base/output.h"
#include "analyzer/cli/commands.h"
#include "analyzer/report/data/json_values.h"
#include "analyzer/report/document/document.h"

namespace readshim {

// For the formats that are made from a Document.
inline std::string render(const Document& document, Format format, const Output& output) {
  if (format == Format::html) return render_html(document);
  return format == Format::markdown ? render_markdown(document)
                                    : render_text(document, output.wants_colour());
}

// Writes a Result or a Diff, and commits the output.
template <class Answer>
void show(const Answer& answer, Format format, Output& output) {
  output.write(format == Format::json  ? dump(json_of(answer), 2) + "\n"
               : format == Format::csv ? csv_of(answer)
                                       : render(document_of(answer, format == Format::html), format, output));
  output.commit();
}

}  // namespace readshim
