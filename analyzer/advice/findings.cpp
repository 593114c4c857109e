#include "analyzer/advice/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/text.h"

namespace readshim {

std::vector<Finding> find_findings(const Summary& summary) {
  std::vector<Finding> findings;
  find_gaps(summary, findings);
  const size_t gaps = findings.size();
  if (summary.traced) find_patterns(summary, findings);
  if (summary.had_nameless_input && findings.size() > gaps) {
    findings.push_back(
        {"piped-input", Severity::info,
         "No command is suggested, because the program's input came from a pipe or from part of a "
         "file. Save it to a file of its own, and give that to `readshim compare --input`."});
  }
  find_small_helpers(summary, findings);
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  return findings;
}

std::string command_line(const Summary& summary, const std::string& verb, std::vector<std::string> options) {
  // No policy reaches a program that needed ptrace, but its reads can be replayed under one.
  if (verb == "compare" && summary.is_by_ptrace()) {
    const auto copies = summary.totals.fallback_bytes.find(abi::Reason::kernel_copy);
    if (copies != summary.totals.fallback_bytes.end() && copies->second > summary.totals.read_bytes / 3)
      return "";
    if (summary.is_cut_by_hand && summary.window) {
      options.insert(options.end(), {"--from", fmt::format("{:g}s", summary.window->from_ns / 1e9), "--to",
                                     fmt::format("{:g}s", summary.window->to_ns / 1e9)});
    }
    std::error_code ignored;
    options.push_back(std::filesystem::proximate(summary.trace->folder, ignored));
    return "readshim replay " + shell_command(options);
  }
  if (summary.command.empty() || !summary.command_is_whole || summary.had_nameless_input) return "";
  const bool redirects = !summary.input.empty() && verb != "compare";
  if (!summary.input.empty() && !redirects)
    options.insert(options.end(),
                   {"--input", summary.input.starts_with('-') ? "./" + summary.input : summary.input});
  options.insert(options.end(), summary.options.begin(), summary.options.end());
  options.emplace_back("--");
  return fmt::format("{}readshim {} {} {}{}",
                     summary.folder.empty() ? "" : "cd " + shell_word(summary.folder) + " && ", verb,
                     shell_command(options), shell_command(summary.command),
                     redirects ? " < " + shell_word(summary.input) : "");
}

std::string ptrace_commands(const Summary& summary) {
  const std::string run = summary.is_by_ptrace() ? "" : command_line(summary, "run", {"--via", "ptrace"});
  return run.empty() ? "" : run + " && readshim replay";
}

}  // namespace readshim
