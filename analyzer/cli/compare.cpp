#include <algorithm>
#include <utility>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/commands.h"
#include "analyzer/cli/race_options.h"
#include "analyzer/cli/result_format.h"
#include "analyzer/cli/service_options.h"
#include "analyzer/compare/experiment.h"
#include "analyzer/compare/live_workload.h"
#include "analyzer/report/comparison/comparison_json.h"
#include "analyzer/report/comparison/memory_sweep_json.h"
#include "analyzer/run/memory/systemd_scope.h"
#include "analyzer/run/process/preload.h"

namespace readshim {
namespace {

struct Sweep {
  std::string name;
  std::vector<std::string> values;

  std::string placeholder() const { return "{" + name + "}"; }
  bool is_in(const std::string& text) const { return text.find(placeholder()) != std::string::npos; }
  std::string fill(std::string text, const std::string& value) const {
    for (size_t at = 0; (at = text.find(placeholder(), at)) != std::string::npos; at += value.size())
      text.replace(at, placeholder().size(), value);
    return text;
  }
};

Sweep parse_sweep(const std::string& sweep) {
  const size_t equals = sweep.find('=');
  const std::vector<std::string> values = split(sweep.substr(equals + 1), ',');
  if (equals == 0 || equals == std::string::npos || values.empty() || std::ranges::count(values, "") > 0) {
    fail("--sweep takes NAME=V1,V2, not '{}'; try --sweep c=4K,1M --io 'direct:chunk={{c}}'",
         printable(sweep));
  }
  return {sweep.substr(0, equals), values};
}

void apply_sweep(const Sweep& sweep, Plan& plan) {
  const auto has_placeholder = [&](const ArmPlan& arm) { return sweep.is_in(arm.io); };
  if (std::ranges::none_of(plan.arms, has_placeholder)) {
    fail("no --io policy has '{}' in it, nor has --memory; put it where --sweep's values should go",
         printable(sweep.placeholder()));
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

std::optional<Sweep> memory_sweep_of(const CommandLine& line) {
  for (const std::string& text : line.all("sweep")) {
    if (Sweep sweep = parse_sweep(text); sweep.is_in(line.text("memory"))) return sweep;
  }
  return std::nullopt;
}

void make_live(const CommandLine& line, Plan& plan) {
  if (!plan.service.is_server())
    fail("--live is for a server; add --load CMD, which is what puts it to work");
  if (plan.has_metric()) {
    fail(
        "--live runs the load once for all the arms, so a figure that it prints cannot rank them; leave out "
        "--metric or --live");
  }
  plan.slice_seconds = line.seconds("slice").value_or(0.1);
  if (plan.slice_seconds < 0.01 || plan.slice_seconds > 60.0)
    fail("--slice takes a time from 10ms to 60s, not '{}'", shorten(printable(line.text("slice")), 100));
  if (plan.arms.empty()) plan.arms = {{"mmap", Policy::parse("mmap")}, {"direct", Policy::parse("direct")}};
  if (!line.has("warmup")) plan.warmup = 2;
  plan.higher_is_better = true;
  plan.compares_output = false;
  plan.stops_when_settled = false;  // the load goes on anyway
  require_switchable(plan);
}

// With a sweep of --memory, this is the plan for one `size` of it.
Plan plan_of(const CommandLine& line, const std::string& size = "") {
  constexpr size_t kMostArms = 64;

  Plan plan;
  const std::optional<Sweep> sizes = memory_sweep_of(line);
  const auto sized = [&](const std::string& text) { return sizes ? sizes->fill(text, size) : text; };
  if (line.has("memory")) plan.memory_bytes = memory_cap_of(sized(line.text("memory")));
  for (const std::string& policy : line.all("io")) plan.arms.push_back({sized(policy)});
  const auto check_arms = [&] {
    if (plan.arms.size() > kMostArms)
      fail("{} arms are more than the limit of {}; compare fewer at a time", plan.arms.size(), kMostArms);
  };
  check_arms();
  for (const std::string& sweep : line.all("sweep")) {
    if (const Sweep parsed = parse_sweep(sweep); !sizes || parsed.name != sizes->name)
      apply_sweep(parsed, plan);
    check_arms();
  }
  for (ArmPlan& arm : plan.arms) arm.policy = checked_policy(arm.io);
  for (const std::string& command : line.all("vs")) {
    if (command.find_first_not_of(" \t\n") == std::string::npos)
      fail("--vs is empty; give it a shell command");
    plan.arms.push_back({command, {}, {}, true});
  }
  check_arms();
  read_command_options(line, plan);
  if (line.has("slice") && !line.has("live")) fail("--slice is for a live comparison; add --live");
  if (line.has("live")) make_live(line, plan);
  for (ArmPlan& arm : plan.arms) {
    if (arm.policy) arm.policy = arm.policy->with(plan.assurances);
  }
  if (plan.min_speedup && !plan.arms.empty() && std::ranges::all_of(plan.arms, &ArmPlan::is_control))
    fail("--min-speedup does not apply to a control, and there is no other arm; add --io or --vs");
  return plan;
}

std::vector<Plan> plans_of(const CommandLine& line) {
  constexpr size_t kMostSizes = 16;
  const std::optional<Sweep> sizes = memory_sweep_of(line);
  if (!sizes) return {plan_of(line)};
  if (sizes->values.size() > kMostSizes) fail("--sweep takes up to {} sizes of --memory", kMostSizes);
  std::vector<Plan> plans;
  for (const std::string& size : sizes->values) {
    Plan plan = plan_of(line, size);
    if (!plans.empty()) plan.seed = plans[0].seed;
    if (std::ranges::count(plans, plan.memory_bytes, &Plan::memory_bytes) == 0)
      plans.push_back(std::move(plan));
  }
  return plans;
}

int compare(const CommandLine& line) {
  const std::vector<Plan> plans = plans_of(line);
  const auto format = line.choice<Format>("format", kFormatNames);
  if (line.has("memory")) require_memory_groups();
  Output output(line.text("output"), line.has("force"));
  const auto show = [&](const auto& result) {
    show_result(result_of(result), format, output);
    return result.exit_status();
  };
  return plans.size() > 1 ? show(run_memory_sweep(plans)) : show(run_experiment(plans[0]));
}

}  // namespace

Command compare_command() {
  constexpr auto kMany = Option::Times::many;
  return {
      {"compare", "A/B test policies against the untouched program, and give a verdict",
       "[--] COMMAND [ARG...]", true,
       with_command_options(
           {{"io", "POLICY", "an arm; repeat it (default: mmap, direct, and what the profile suggests)",
             kMany},
            {"vs", "CMD", "an arm that is another shell command, with no shim; repeat it", kMany},
            {"sweep", "NAME=V1,V2",
             "one arm for each value of {NAME} in a policy, or one comparison in --memory", kMany},
            {"live", nullptr, "start the server and the load once, and switch the policy while they run"},
            {"slice", "TIME", "how long each policy is in force at a time (default 100ms)"}}),
       R"(The command is run many times. Exits 1 if an arm failed, hung, changed the output or was unsafe, or if no
arm could be applied. A TIME is a number with ms, s or m. `readshim run --help` explains policies.

Examples:
  readshim compare --input lookups.sql -- sqlite3 big.db
  readshim compare --cache cold --io mmap --io mmap:advice=random -- ./search
  readshim compare --sweep c=4K,64K,1M --io 'direct:chunk={c}' -- dd if=big.db of=/dev/null bs=4k
  readshim compare --sweep m=64M,256M,1G --memory {m} --io mmap -- ./search
  readshim compare --metric '([0-9.,]+) ops/sec' --higher-is-better -- ./bench
  readshim compare --vs ./new-build --min-speedup 0.95 -- ./old-build
  readshim compare --live --ready 'pg_isready -q' --load 'pgbench -n -S -T 30' -- postgres -D data
)"},
      compare};
}

}  // namespace readshim
