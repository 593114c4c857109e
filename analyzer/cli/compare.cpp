#include <algorithm>
#include <utility>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/commands.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/compare/experiment.h"
#include "analyzer/compare/live_workload.h"
#include "analyzer/report/comparison/result.h"
#include "analyzer/run/process/preload.h"

namespace readshim {
namespace {

struct Placeholder {
  std::string name;
  std::vector<std::string> values;

  std::string braced() const { return "{" + name + "}"; }
  bool is_in(const std::string& text) const { return text.find(braced()) != std::string::npos; }
  std::string fill(std::string text, const std::string& value) const {
    for (size_t at = 0; (at = text.find(braced(), at)) != std::string::npos; at += value.size())
      text.replace(at, braced().size(), value);
    return text;
  }
};

Placeholder parse_sweep(const std::string& sweep) {
  const size_t equals = sweep.find('=');
  const std::vector<std::string> values = split(sweep.substr(equals + 1), ',');
  if (equals == 0 || equals == std::string::npos || values.empty() || std::ranges::count(values, "") > 0) {
    fail("--sweep takes NAME=V1,V2, not '{}'; try --sweep c=4K,1M --io 'direct:chunk={{c}}'",
         printable(sweep));
  }
  return {sweep.substr(0, equals), values};
}

void apply_sweep(const Placeholder& sweep, Plan& plan) {
  const auto has_placeholder = [&](const ArmPlan& arm) { return sweep.is_in(arm.io); };
  if (std::ranges::none_of(plan.arms, has_placeholder)) {
    fail(
        "no --io policy has '{}' in it, nor has --memory, --cache or --device; put it where --sweep's values "
        "should go",
        printable(sweep.braced()));
  }
  plan.sweep_name += (plan.sweep_name.empty() ? "" : ", ") + sweep.name;
  for (const ArmPlan& arm : std::exchange(plan.arms, {})) {
    if (!has_placeholder(arm)) plan.arms.push_back(arm);
    for (const std::string& value : has_placeholder(arm) ? sweep.values : std::vector<std::string>()) {
      ArmPlan& swept = plan.arms.emplace_back(arm);
      swept.io = sweep.fill(arm.io, value);
      swept.sweep_value += (swept.sweep_value.empty() ? "" : ", ") + value;
    }
  }
}

// The condition whose option has a placeholder in it, if any has.
struct SweptCondition {
  const Condition* condition;
  Placeholder sweep;
};

std::optional<SweptCondition> swept_condition(const CommandLine& line) {
  std::optional<SweptCondition> found;
  for (const std::string& text : line.all("sweep")) {
    const Placeholder sweep = parse_sweep(text);
    for (const Condition* condition : kConditions) {
      if (!sweep.is_in(line.text(condition->option))) continue;
      if (found)
        fail("--sweep can vary --{} or --{}, but only one at a time", found->condition->option,
             condition->option);
      found = {condition, sweep};
    }
  }
  return found;
}

void add_command_arms(const CommandLine& line, Plan& plan) {
  bool may_be_named = false;
  for (const auto& [option, value] : line.given()) {
    const bool is_blank = value.find_first_not_of(" \t\n") == std::string::npos;
    if (option == "vs" && is_blank) fail("--vs is empty; give it a shell command");
    if (option == "vs") plan.arms.emplace_back(ArmPlan::Kind::command, value);
    if (option == "name") {
      if (!may_be_named)
        fail("--name '{}' names the --vs before it, and follows none; write --vs CMD --name TEXT",
             excerpt(value, 100));
      if (is_blank) fail("--name is empty; give the arm a name, or leave it out");
      if (value == ArmPlan().io ||
          std::ranges::count(plan.arms, value, &ArmPlan::name) +
                  std::ranges::count(plan.arms.begin(), plan.arms.end() - 1, value, &ArmPlan::io) >
              0)
        fail("--name '{}' is another arm's name already", excerpt(value, 100));
      plan.arms.back().name = value;
    }
    if (option == "vs" || option == "name" || option == "io") may_be_named = option == "vs";
  }
}

// In a sweep of a condition, this is the plan for one `value` of it.
Plan plan_of(const CommandLine& line, const Placeholder* values = nullptr, const std::string& value = "") {
  constexpr size_t kMostArms = 64;
  Plan plan;
  const auto fill = [&](const std::string& text) {
    return values != nullptr ? values->fill(text, value) : text;
  };
  plan.conditions = conditions_of(line, fill);
  for (const std::string& policy : line.all("io")) plan.arms.emplace_back(ArmPlan::Kind::policy, policy);
  add_read_ahead_arms(line, plan);
  for (ArmPlan& arm : plan.arms) arm.io = fill(arm.io);
  const auto check_arms = [&] {
    if (plan.arms.size() > kMostArms)
      fail("{} arms are more than the limit of {}; compare fewer at a time", plan.arms.size(), kMostArms);
  };
  check_arms();
  for (const std::string& sweep : line.all("sweep")) {
    if (const Placeholder parsed = parse_sweep(sweep); values == nullptr || parsed.name != values->name)
      apply_sweep(parsed, plan);
    check_arms();
  }
  for (ArmPlan& arm : plan.arms) {
    if (arm.kind == ArmPlan::Kind::policy) arm.policy = checked_policy(arm.io);
  }
  read_ahead_sizes(line, plan);
  add_command_arms(line, plan);
  check_arms();
  if (line.has("prefetch")) add_prefetch_arm(line, plan);
  read_command_options(line, plan);
  read_live_options(line, plan);
  if (plan.slice_seconds && plan.arms.empty()) plan.arms = default_arms(plan, nullptr);
  if (const std::string why = plan.slice_seconds ? why_not_live(plan) : ""; !why.empty()) fail("{}", why);
  for (ArmPlan& arm : plan.arms) {
    if (arm.policy) arm.policy = arm.policy->with(plan.assurances);
  }
  if (plan.min_speedup && !plan.arms.empty() && std::ranges::all_of(plan.arms, &ArmPlan::is_control))
    fail("--min-speedup does not apply to a control, and there is no other arm; add --io or --vs");
  // A gate far below 1 asks how much slower an arm is.
  plan.cuts_losers_short = !plan.runs && plan.min_speedup.value_or(1) >= 0.5;
  return plan;
}

std::vector<Plan> plans_of(const CommandLine& line, const SweptCondition& swept) {
  constexpr size_t kMostValues = 16;
  if (swept.sweep.values.size() > kMostValues)
    fail("--sweep takes up to {} {}s of --{}", kMostValues, swept.condition->words.value,
         swept.condition->option);
  std::vector<Plan> plans;
  for (const std::string& value : swept.sweep.values) {
    Plan plan = plan_of(line, &swept.sweep, value);
    if (!plans.empty()) plan.seed = plans[0].seed;
    if (std::ranges::count(plans, plan.conditions, &Plan::conditions) == 0) plans.push_back(std::move(plan));
  }
  return plans;
}

int compare(const CommandLine& line) {
  const std::optional<SweptCondition> swept = swept_condition(line);
  const std::vector<Plan> plans = swept ? plans_of(line, *swept) : std::vector{plan_of(line)};
  const auto format = line.choice<Format>("format");
  require_conditions(plans[0].conditions);
  Output output(line.text("output"), line.has("force"));
  const auto finish = [&](const auto& answer) {
    show(result_of(answer), format, output);
    return answer.exit_status();
  };
  return plans.size() > 1 ? finish(run_sweep(*swept->condition, plans)) : finish(run_experiment(plans[0]));
}

}  // namespace

Command compare_command() {
  return {
      {"compare", "A/B test policies against the untouched program, and give a verdict",
       "[--] COMMAND [ARG...]", true,
       with_command_options(
           {{"io",
             "POLICY",
             "an arm; repeat it (default: mmap, direct, and what the profile suggests)",
             {},
             true},
            {"vs", "CMD", "an arm that is another shell command, with no shim; repeat it", {}, true},
            {"name", "TEXT", "what to call the --vs arm before it", {}, true},
            {"sweep",
             "NAME=V1,V2",
             "one arm for each value of {NAME} in a policy, or one comparison in --memory, --cache or "
             "--device",
             {},
             true},
            {"latencies", "FILE",
             "with --live, rank by the latencies in the load's own log: from pgbench -l, or CSV"},
            {"percentile", "N", "of those latencies, to rank by (default 95)"}}),
       R"(The command is run many times. Exits 1 if an arm failed, hung, changed the output or was unsafe, or if no
arm could be applied. A TIME is a number with ms, s or m. `readshim run --help` explains policies.

Examples:
  readshim compare --input lookups.sql -- sqlite3 big.db
  readshim compare --cache cold --io mmap --io mmap:advice=random -- ./search
  readshim compare --prefetch --input lookups.sql -- sqlite3 big.db
  readshim compare --sweep c=4K,64K,1M --io 'direct:chunk={c}' -- dd if=big.db of=/dev/null bs=4k
  readshim compare --sweep m=64M,256M,1G --memory {m} --io mmap -- ./search
  readshim compare --device iops=3000,bandwidth=125M --io native:advice=random -- ./loader
  readshim compare --metric '([0-9.,]+) ops/sec' --higher-is-better -- ./bench
  readshim compare --vs ./new-build --name new --min-speedup 0.95 -- ./old-build
  readshim compare --live --ready 'pg_isready -q' --load 'pgbench -n -S -T 30' -- postgres -D data
  readshim compare --live --pid $(pgrep -o postgres) --latencies pgbench_log
  readshim compare --cache cold --ready 'curl -sf localhost:8080/health' --io preread -- ./model-server
)"},
      compare};
}

}  // namespace readshim
