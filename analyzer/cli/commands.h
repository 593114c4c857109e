#pragma once

#include <array>

#include "analyzer/cli/command_line.h"

namespace readshim {

struct Command {
  CommandSpec spec;
  int (*run)(const CommandLine& line);  // returns the exit status
};

Command run_command();
Command compare_command();
Command tune_command();
Command replay_command();
Command report_command();
Command diff_command();
Command export_command();
Command doctor_command();

// For the commands that write a result.
enum class Format : uint8_t { text, json, csv, markdown, html };
inline constexpr std::array<std::string_view, 5> kFormatNames{"text", "json", "csv", "markdown", "html"};
inline const Option kOutputOption{"output,o", "FILE", "write to a file instead of standard output"};
inline const Option kForceOption{"force", nullptr, "replace FILE even if readshim did not write it"};
inline const Option kFormatOption{"format", "FORMAT", "text (default), json, csv, markdown or html",
                                  kFormatNames};

}  // namespace readshim
