#pragma once

#include <array>
#include <string>
#include <vector>

#include "analyzer/base/output.h"
#include "analyzer/cli/command_line.h"
#include "analyzer/report/data/json_values.h"
#include "analyzer/report/document/document.h"

namespace readshim {

struct Command {
  CommandSpec spec;
  int (*run)(const CommandLine& line);  // returns the exit status
};

Command run_command();
Command attach_command();
Command compare_command();
Command tune_command();
Command replay_command();
Command prefetch_command();
Command report_command();
Command diff_command();
Command export_command();
Command doctor_command();

// For the commands that write a trace.
inline const Option kMaxTraceOption{"max-trace", "SIZE", "cap on each process's call records (default 1G)"};
std::optional<uint64_t> max_trace_of(const CommandLine& line);
// To stderr. `given` is the folder as the user named it, and `running` names the processes that are still
// traced.
void print_summary(const std::string& folder, const std::string& given,
                   const std::vector<std::string>& running = {});

// For the commands that write a result.
enum class Format : uint8_t { text, json, csv, markdown, html };
inline constexpr std::array<std::string_view, 5> kFormatNames{"text", "json", "csv", "markdown", "html"};
inline const Option kOutputOption{"output,o", "FILE", "write to a file instead of standard output"};
inline const Option kForceOption{"force", nullptr, "replace FILE even if readshim did not write it"};
inline const Option kFormatOption{"format", "FORMAT", "text (default), json, csv, markdown or html",
                                  kFormatNames};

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

// Completion for shells, whose scripts in scripts/package only pass on what this says.
// `words` follow "readshim", and the last is the one being typed. Returns a line for each way to complete it:
// the word, and perhaps a tab and its meaning. The one line ":command" asks the shell for the name of a
// program.
std::string complete(const std::vector<Command>& commands, const Arguments& words);

std::string policy_help();
// What the policy could become, if it is completed to the end of its last word.
std::vector<std::string> complete_policy(const std::string& start);

}  // namespace readshim
