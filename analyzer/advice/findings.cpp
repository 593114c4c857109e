#include "analyzer/advice/findings.h"

#include <filesystem>

#include "analyzer/advice/effect.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

// `options` and `redirection` must give the command its input.
std::string command_line(const Invocation& run, const char* verb, std::vector<std::string> options,
                         const std::string& redirection = "") {
  if (run.command.empty() || !run.command_is_whole || run.had_nameless_input) return "";
  append(options, run.options);
  options.emplace_back("--");
  return fmt::format("{}readshim {} {} {}{}",
                     run.folder.empty() ? "" : "cd " + shell_word(run.folder) + " && ", verb,
                     shell_command(options), shell_command(run.command), redirection);
}

std::string replay_line(const Summary& summary, std::vector<std::string> options) {
  const auto copies = summary.totals.fallback_bytes.find(abi::Reason::kernel_copy);
  if (copies != summary.totals.fallback_bytes.end() && copies->second > summary.totals.read_bytes / 3)
    return "";
  if (const auto& window = summary.scope.window; window && summary.scope.is_cut_by_hand)
    append(options, {"--from", fmt::format("{:g}s", window->from_ns / 1e9), "--to",
                     fmt::format("{:g}s", window->to_ns / 1e9)});
  if (summary.used.device.is_given()) add_option(options, "--device", summary.used.device.word());
  std::error_code ignored;
  options.push_back(std::filesystem::proximate(summary.trace->folder, ignored));
  return "readshim replay " + shell_command(options);
}

}  // namespace

Findings find_findings(const Summary& summary) {
  Findings findings;
  find_gaps(summary, findings);
  find_failed_assumptions(summary, findings);
  const size_t before_advice = findings.size();
  if (summary.coverage.traced) {
    // Those about most of the work come first.
    (summary.uses_mappings() ? find_mapping_patterns : find_read_patterns)(summary, findings);
    (summary.uses_mappings() ? find_read_patterns : find_mapping_patterns)(summary, findings);
  }
  if (summary.run.had_nameless_input && findings.size() > before_advice) {
    findings.add(FindingId::piped_input,
                 "No command is suggested, because the program's input came from a pipe or from part of a "
                 "file. Save it to a file of its own, and give that to `readshim compare --input`.");
  }
  find_small_helpers(summary, findings);
  findings.put_gravest_first();
  return findings;
}

void offer(Finding& finding, const Summary& summary, const FileSet& files, std::initializer_list<Idea> ideas,
           CacheState cache) {
  // A replay, which is all that such a trace allows, knows a mapping only by its first touches.
  if (summary.run.is_by_ptrace && files.sum.first_touches == 0 &&
      files.sum.mapping_touched_bytes.value_or(files.sum.mapped_bytes) > files.sum.read_bytes)
    return;
  std::vector<std::string> options = Conditions{cache}.options();
  std::optional<Assurances> given;
  for (const Idea idea : ideas) {
    const auto policy = fit_to(Policy::parse(suggestion_for(idea).policy), files, summary);
    if (!policy) continue;
    add_option(options, "--io", policy->text());
    given = policy->assurances() | given.value_or(Assurances());
  }
  if (!given) return;
  finding.command = compare_line(summary, options);
  if (*given && !finding.command.empty())
    finding.message += fmt::format(" The command says {}, which is your word that {}.",
                                   join(given->names(), " and "), given->meaning());
}

std::string run_line(const Summary& summary, std::vector<std::string> options) {
  const std::string& input = summary.run.input;
  return command_line(summary.run, "run", std::move(options), input.empty() ? "" : " < " + shell_word(input));
}

std::string compare_line(const Summary& summary, std::vector<std::string> options) {
  // No policy reaches a program that needed ptrace, but its reads can be replayed under one.
  if (summary.run.is_by_ptrace) return replay_line(summary, options);
  const std::string& input = summary.run.input;
  add_option(options, "--input", input.starts_with('-') ? "./" + input : input);
  return command_line(summary.run, "compare", options);
}

std::string ptrace_commands(const Summary& summary) {
  const std::string run = summary.run.is_by_ptrace ? "" : run_line(summary, {"--via", "ptrace"});
  const Device& device = summary.used.device;
  return run.empty() ? ""
                     : run + " && readshim replay" +
                           (device.is_given() ? " --device " + shell_word(device.word()) : "");
}

}  // namespace readshim
