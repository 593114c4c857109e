#include "analyzer/compare/plan.h"

#include <algorithm>
#include <cmath>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/installation.h"
#include "analyzer/run/process/standard_input.h"

namespace readshim {
namespace {

std::string with_plan(std::vector<std::string> words, const Plan& plan) {
  if (plan.input.is_given() && plan.input.name.empty()) return "";
  const auto add = [&](const std::string& option, const auto& value) {
    add_option(words, option, fmt::to_string(value));
  };
  append(words, plan.assurances.options());
  append(words, plan.conditions.options());
  if (plan.conditions.cache == CacheState::warm && std::ranges::count(words, "--prefetch") > 0)
    add("--cache", "warm");
  append(words, plan.data.options());
  if (plan.runs) add("--runs", *plan.runs);
  if (plan.margin != kDefaultMargin) add("--margin", fmt::format("{:g}%", 100 * plan.margin));
  if (plan.warmup > 0) add("--warmup", plan.warmup);
  if (plan.budget_seconds) add("--budget", *plan.budget_seconds);
  if (plan.timeout_seconds) add("--timeout", std::isinf(*plan.timeout_seconds) ? 0 : *plan.timeout_seconds);
  add("--input", plan.input.name);
  add("--prepare", plan.prepare);
  add("--check", plan.check);
  for (const std::string& metric : plan.metrics) add("--metric", metric);
  append(words, plan.service.options);
  if (plan.slice_seconds) words.emplace_back("--live");
  if (plan.slice_seconds && !plan.may_shorten_slices) add("--slice", *plan.slice_seconds);
  if (plan.pid) add("--pid", *plan.pid);
  add("--latencies", plan.latencies);
  if (plan.ranking_percentile != Plan().ranking_percentile) add("--percentile", plan.ranking_percentile);
  if (plan.higher_is_better && !plan.metrics.empty()) words.emplace_back("--higher-is-better");
  append(words, plan.operands);
  return shell_command(words);
}

}  // namespace

Input choose_input(const std::string& option) {
  if (option == "/dev/null") return {};
  if (option.empty()) {
    const StandardInput own;
    // Opened again for each run, so that the position of the caller's descriptor never moves.
    return own.is_file() ? Input{"/proc/self/fd/0", own.offset(), own.name()} : Input{};
  }
  if (!File::regular(option))
    fail("cannot use '{}' as --input: {}; it must be an ordinary file, since every run reads it",
         printable(option), describe_errno());
  return {option, 0, option};
}

std::string command_for(const Plan& plan, const std::vector<ArmPlan>& arms) {
  std::vector<std::string> words{own_command(), plan.verb};
  for (const ArmPlan& arm : arms) {
    if (arm.policy || arm.is_command()) add_option(words, arm.policy ? "--io" : "--vs", arm.io);
    add_option(words, "--name", arm.name);
    if (arm.read_ahead_bytes) add_option(words, "--read-ahead", arm.io.substr(kReadAheadArm.size()));
    if (arm.is_prefetch()) words.emplace_back("--prefetch");
    // The arms of a replay that have a value are named as their option is.
    if (arm.kind == ArmPlan::Kind::port && arm.io.find('=') != std::string::npos)
      words.push_back("--" + arm.io);
  }
  return with_plan(words, plan);
}

std::string tune_command_for(const Plan& plan) {
  Plan tuning = plan;
  tuning.verb = "tune";
  return command_for(tuning, plan.arms);
}

std::string with_next_step(const std::string& message, const std::string& command) {
  return command.empty() ? message : message + "\n  " + command;
}

std::string replay_commands_for(const Plan& plan, const std::vector<std::string>& options) {
  if (plan.input.is_given() && plan.input.name.empty()) return "";
  if (plan.pid)
    return fmt::format("{} {} && {}", own_line("attach --for 10s"), *plan.pid,
                       own_line("replay --changed-files"));
  std::vector<std::string> run{own_command(), "run"};
  for (const auto& words : {options, plan.service.options, plan.operands}) append(run, words);
  std::vector<std::string> replay{own_command(), "replay"};
  append(replay, plan.conditions.options());
  return fmt::format("{}{}{} && {}",
                     plan.prepare.empty() ? "" : shell_command({"sh", "-c", plan.prepare}) + " && ",
                     shell_command(run), plan.input.is_given() ? " < " + shell_word(plan.input.name) : "",
                     shell_command(replay));
}

}  // namespace readshim
