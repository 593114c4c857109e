#include "analyzer/advice/next_steps.h"

#include <filesystem>
#include <utility>

#include "analyzer/advice/effect.h"
#include "analyzer/advice/engines.h"
#include "analyzer/base/installation.h"
#include "analyzer/base/text.h"

namespace readshim {
namespace {

using Words = std::vector<std::string>;

// The options that the run was given for its conditions, and --cache if it was cold without being made so.
Words conditions_of(const Summary& summary) {
  Words words;
  const Words& given = summary.run.options;
  for (size_t i = 0; i + 1 < given.size(); i += 2) {
    const auto is_it = [&](const Condition* condition) { return given[i].substr(2) == condition->option; };
    if (std::ranges::any_of(kConditions, is_it)) add_option(words, given[i], given[i + 1]);
  }
  if (summary.was_cold() && std::ranges::count(words, "--cache") + std::ranges::count(words, "--device") == 0)
    words.insert(words.begin(), {"--cache", "cold"});
  return words;
}

// `options` and `redirection` must give the command its input.
std::string command_line(const Summary& summary, const char* verb, const Words& options,
                         const std::string& redirection = "") {
  const Invocation& run = summary.run;
  // A service that we found running is not ours to start again.
  if (run.attachment || !run.container.client.empty() || run.command.empty() || !run.command_is_whole ||
      run.had_nameless_input)
    return "";
  Words words = conditions_of(summary);
  Words others;
  for (size_t i = 0; i + 1 < run.options.size(); i += 2) {
    if (std::ranges::count(words, run.options[i]) == 0)
      add_option(others, run.options[i], run.options[i + 1]);
  }
  for (const Words& more : {options, others, {"--"}}) append(words, more);
  return fmt::format("{}{} {} {}{}", run.folder.empty() ? "" : "cd " + shell_word(run.folder) + " && ",
                     own_line(verb), shell_command(words), shell_command(run.command), redirection);
}

// The arms of a comparison or a replay, with what the user would be vouching for.
struct Arms {
  Words options;
  Words of_replay;
  Assurances assurances;
  std::vector<Fix> fixes;
};

Arms arms_for(const Summary& summary, const FileSet& files, const std::vector<Idea>& ideas) {
  Arms arms;
  for (const Idea idea : ideas) {
    if (const Port* port = port_for(idea)) {
      const bool in_compare =
          port->in_compare != nullptr && !summary.run.needs_replay() && files.sum.direct_bytes == 0;
      if (const char* words = in_compare ? port->in_compare : port->in_replay)
        append(in_compare ? arms.options : arms.of_replay, split(words, ' '));
      arms.fixes.push_back(port->fix);
    } else if (const auto policy = fit_to(Policy::parse(suggestion_for(idea).policy), files, summary);
               policy && *policy != summary.run.policy) {
      add_option(arms.options, "--io", policy->text());
      arms.assurances |= policy->assurances();
      arms.fixes.push_back(fix_of(policy->rules()[0]));
    }
  }
  return arms;
}

// What one slice fetches is cached for the next, so a live comparison is only for reads that are mostly
// cached.
bool can_be_tried_live(const Summary& summary, const Words& options) {
  if (!summary.run.is_on_standby() || options.empty() || summary.was_cold()) return false;
  for (size_t i = 0; i < options.size(); i += 2) {
    if (options[i] != "--io" ||
        !std::ranges::all_of(Policy::parse(options.at(i + 1)).rules(), abi::suits_standby))
      return false;
  }
  return true;
}

}  // namespace

void offer(Finding& finding, const Summary& summary, const FileSet& files, const std::vector<Idea>& ideas) {
  // A replay, which is all that such a trace allows, knows a mapping only by its first touches.
  if (summary.run.needs_replay() && files.sum.first_touches == 0 && files.sum.is_mapped()) return;
  // Nor can it read a file that has no name.
  if (summary.run.needs_replay() && !files.files.empty() && !files.files[0]->path.starts_with('/')) return;
  Arms arms = arms_for(summary, files, ideas);
  if (summary.run.needs_replay() && !can_be_tried_live(summary, arms.options))
    append(arms.options, std::exchange(arms.of_replay, {}));
  // Only the first idea is sure to be what the message has described.
  std::optional<Fix> fix = arms.fixes.empty() ? std::nullopt : std::optional(arms.fixes[0]);
  if (fix == Fix::direct && files.sum.own_direct_calls > 0) fix.reset();
  const auto setting = own_setting(recognize_engine(summary, files), fix, summary.run.command, files.size);
  if (setting) finding.message += " " + setting->sentence;
  if (setting && !setting->command.empty() && !summary.run.needs_replay())
    append(arms.options, {"--vs", setting->command, "--name", setting->name});
  finding.command = !arms.options.empty()     ? compare_line(summary, arms.options)
                    : !arms.of_replay.empty() ? replay_line(summary, arms.of_replay)
                                              : "";
  if (arms.assurances && !finding.command.empty())
    finding.message += fmt::format(" The command says {}, which is your word that {}.",
                                   join(arms.assurances.names(), " and "), arms.assurances.meaning());
}

std::string attach_line(const Summary& summary, Words options) {
  append(options, {"--for", fmt::format("{:.0f}s", std::max(1.0, summary.wall_seconds)),
                   fmt::to_string(summary.run.attachment.value_or(Attachment{}).pid)});
  return own_line("attach ") + shell_command(options);
}

std::string run_line(const Summary& summary, const Words& options) {
  if (summary.run.is_on_standby() && options == Words{"--stacks"}) return attach_line(summary, options);
  const std::string& input = summary.run.input;
  return command_line(summary, "run", options, input.empty() ? "" : " < " + shell_word(input));
}

std::string compare_line(const Summary& summary, Words options) {
  if (can_be_tried_live(summary, options))
    return fmt::format("{} --live --pid {} {}", own_line("compare"),
                       summary.run.attachment.value_or(Attachment{}).pid, shell_command(options));
  if (summary.run.needs_replay()) return replay_line(summary, options);
  const std::string& input = summary.run.input;
  append(options, summary.scope.data.options());
  add_option(options, "--input", input.starts_with('-') ? "./" + input : input);
  return command_line(summary, "compare", options);
}

std::string replay_line(const Summary& summary, const Words& options) {
  const auto copies = summary.totals.fallback_bytes.find(abi::Reason::kernel_copy);
  if (!summary.trace || summary.run.log != abi::LogMode::calls ||
      (copies != summary.totals.fallback_bytes.end() && copies->second > summary.totals.read_bytes / 3))
    return "";
  Words words = conditions_of(summary);
  append(words, options);
  if (summary.run.attachment) words.emplace_back("--changed-files");  // a service goes on writing to them
  append(words, summary.scope.data.options());
  if (const auto& window = summary.scope.window; window && summary.scope.is_cut_by_hand)
    append(words, {"--from", fmt::format("{:g}s", window->from_ns / 1e9), "--to",
                   fmt::format("{:g}s", window->to_ns / 1e9)});
  std::error_code ignored;
  words.push_back(std::filesystem::proximate(summary.trace->folder, ignored));
  return own_line("replay ") + shell_command(words);
}

std::string container_line(const Summary& summary) {
  const Invocation& run = summary.run;
  if (run.container.start.empty()) return "";
  Words words = run.policy.is_control() ? Words{"run"} : Words{"run", "--io", run.policy.spelling()};
  // The container may have no folder of its own to write to.
  append(words, {"-o", "/dev/shm/readshim.trace", "--"});
  append(words, run.container.command);
  return fmt::format("{}{} {}{}", run.folder.empty() ? "" : "cd " + shell_word(run.folder) + " && ",
                     run.container.start, shell_command(words),
                     run.input.empty() ? "" : " < " + shell_word(run.input));
}

std::string ptrace_commands(const Summary& summary) {
  const std::string run = summary.run.is_by_ptrace ? "" : run_line(summary, {"--via", "ptrace"});
  const std::string conditions = shell_command(conditions_of(summary));
  return run.empty() ? "" : run + " && " + own_line("replay") + (conditions.empty() ? "" : " " + conditions);
}

}  // namespace readshim
