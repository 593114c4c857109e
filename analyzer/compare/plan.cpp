#include "analyzer/compare/plan.h"

#include <fmt/format.h>

#include <cmath>

#include "analyzer/base/text.h"
#include "analyzer/base/units.h"

namespace readshim {

namespace {

std::string size_word(uint64_t bytes) {
  return bytes % units::kMiB == 0 ? fmt::format("{}M", bytes / units::kMiB) : std::to_string(bytes);
}

void add_conditions(const Plan& plan, std::vector<std::string>& words) {
  if (plan.cache != CacheState::warm)
    add_option(words, "--cache", std::string(kCacheStateNames[static_cast<size_t>(plan.cache)]));
  if (plan.memory_bytes) add_option(words, "--memory", size_word(*plan.memory_bytes));
}

std::string with_plan(std::vector<std::string> words, const Plan& plan) {
  if (plan.input.is_given() && plan.input.name.empty()) return "";
  const auto add = [&](const std::string& option, const std::string& value) {
    add_option(words, option, value);
  };
  for (const std::string& option : plan.assurances.options()) words.push_back(option);
  add_conditions(plan, words);
  if (plan.runs) add("--runs", std::to_string(*plan.runs));
  if (plan.warmup > 0) add("--warmup", std::to_string(plan.warmup));
  if (plan.budget_seconds) add("--budget", fmt::format("{}", *plan.budget_seconds));
  if (plan.timeout_seconds)
    add("--timeout", fmt::format("{}", std::isinf(*plan.timeout_seconds) ? 0 : *plan.timeout_seconds));
  add("--input", plan.input.name);
  add("--prepare", plan.prepare);
  add("--check", plan.check);
  for (const std::string& metric : plan.metrics) add("--metric", metric);
  words.insert(words.end(), plan.service.options.begin(), plan.service.options.end());
  if (plan.slice_seconds)
    words.insert(words.end(), {"--live", "--slice", fmt::format("{}", *plan.slice_seconds)});
  if (plan.higher_is_better && plan.has_metric()) words.emplace_back("--higher-is-better");
  if (!plan.is_replay()) words.emplace_back("--");
  const std::vector<std::string>& operands = plan.is_replay() ? plan.replay_words : plan.command;
  words.insert(words.end(), operands.begin(), operands.end());
  return shell_command(words);
}

}  // namespace

std::string command_for(const Plan& plan, const std::vector<std::string>& policies,
                        const std::vector<std::string>& commands) {
  std::vector<std::string> words{"readshim", plan.is_replay() ? "replay" : "compare"};
  for (const std::string& policy : policies) add_option(words, "--io", policy);
  for (const std::string& command : commands) add_option(words, "--vs", command);
  return with_plan(words, plan);
}

std::string tune_command_for(const Plan& plan) { return with_plan({"readshim", "tune"}, plan); }

std::string with_next_step(const std::string& message, const std::string& command) {
  return command.empty() ? message : message + "\n  " + command;
}

std::string replay_commands_for(const Plan& plan, const std::vector<std::string>& options) {
  if (plan.is_replay() || (plan.input.is_given() && plan.input.name.empty())) return "";
  std::vector<std::string> run{"readshim", "run"};
  run.insert(run.end(), options.begin(), options.end());
  run.insert(run.end(), plan.service.options.begin(), plan.service.options.end());
  run.emplace_back("--");
  run.insert(run.end(), plan.command.begin(), plan.command.end());
  std::vector<std::string> replay{"readshim", "replay"};
  add_conditions(plan, replay);
  return fmt::format("{}{} && {}", shell_command(run),
                     plan.input.is_given() ? " < " + shell_word(plan.input.name) : "", shell_command(replay));
}

}  // namespace readshim
