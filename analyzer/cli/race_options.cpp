#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>

#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/commands.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/compare/statistics.h"
#include "analyzer/run/memory/read_ahead.h"
#include "analyzer/run/process/container_client.h"
#include "analyzer/run/process/standard_input.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

std::optional<double> gate_of(const CommandLine& line) {
  if (!line.has("min-speedup")) return std::nullopt;
  const std::string given = line.text("min-speedup");
  char* end = nullptr;
  const double least = std::strtod(given.c_str(), &end);
  if ((*end != '\0' && std::string_view(end) != "x") || !std::isfinite(least) || least <= 0)
    fail("--min-speedup takes a ratio such as 1.2 or 0.95, not '{}'", excerpt(given, 100));
  return least;
}

double margin_of(const CommandLine& line) {
  if (!line.has("margin")) return kDefaultMargin;
  const std::string given = line.text("margin");
  char* end = nullptr;
  const double percent = std::strtod(given.c_str(), &end);
  const std::string_view unit = abi::trim(end);
  if ((!unit.empty() && unit != "%") || !(percent > 0 && percent <= 50))
    fail("--margin takes a percentage above 0 and up to 50, such as 5 or 2.5%, not '{}'",
         excerpt(given, 100));
  if (unit.empty() && percent < 0.5)
    fail("--margin {0} could be a share or a percentage; write {1:g}% or {0}%", excerpt(given, 100),
         100 * percent);
  return percent / 100;
}

void require_lasting_inputs(const Plan& plan) {
  std::vector<std::string> words = plan.command;
  append(words, {plan.prepare, plan.check});
  append(words, plan.service.options);
  append(words, map_to(plan.arms, &ArmPlan::io));
  if (const std::string name = find_one_time_input(words); !name.empty())
    fail(
        "only the first run could read {}, as with any pipe from <(...), and the command is run many times; "
        "save that input to a file, and name the file",
        name);
}

// No policy would reach the program. An arm that has none, such as another command, can still be timed.
void refuse_container_client(const CommandLine& line, const Plan& plan) {
  if (std::ranges::any_of(plan.arms, [](const ArmPlan& arm) { return !arm.policy; })) return;
  constexpr const char* kInputInside = "/readshim-input";
  Arguments mount;
  Arguments words{line.verb()};
  if (!plan.input.name.empty()) {
    add_option(mount, "-v",
               fmt::format("{}:{}:ro", std::filesystem::absolute(plan.input.name).string(), kInputInside));
  }
  const ContainerWay way = find_way_into_container(plan.command, mount);
  if (way.client.empty()) return;
  const bool mounts_input = way.start.find(kInputInside) != std::string::npos;
  if (mounts_input) add_option(words, "--input", kInputInside);
  for (const auto& [name, value] : line.given()) {
    if (name != "input" || !mounts_input)
      append(words, value.empty() ? Arguments{"--" + name} : Arguments{"--" + name, value});
  }
  words.emplace_back("--");
  append(words, way.command);
  throw Error(
      Failure{fmt::format("{} is only a client, so no policy would reach the program in the container. {}{}",
                          printable(way.client), way.advice,
                          way.start.empty() ? "" : " Paths are then the container's. Run:"),
              way.start.empty() ? Arguments{} : Arguments{way.start + " " + shell_command(words)}});
}

}  // namespace

std::vector<Option> with_race_options(std::vector<Option> options) {
  for (const Condition* condition : kConditions) options.push_back(option_for(*condition));
  append(options, {{"runs", "N", "time each arm exactly N times"},
                   {"warmup", "N", "untimed rounds before the timed ones (default 0)"},
                   {"budget", "TIME",
                    "time to spend after profiling (default: until the answer is clear, at most 60s)"},
                   {"timeout", "TIME",
                    "end a run that takes longer; 0 is no limit (default: 10s + 100 times the baseline's)"},
                   {"margin", "PERCENT", "what counts as no difference (default 2)"},
                   {"seed", "N", "for the order of runs (default: random)"},
                   kFormatOption,
                   kOutputOption,
                   kForceOption});
  return options;
}

std::vector<Option> with_command_options(std::vector<Option> options) {
  options = with_race_options(options);
  options.insert(
      options.end(),
      {{"prefetch", nullptr,
        "an arm whose pages are loaded ahead of it: the most that a port to asynchronous reads could "
        "gain (makes cold the default of --cache)"},
       {"read-ahead",
        "SIZE",
        "an arm: the untouched program, with this read-ahead on its disks; needs root; repeat it",
        {},
        true},
       {"path",
        "GLOB",
        "only the files that match are the program's data, which is evicted, warmed and tuned; repeat it",
        {},
        true},
       {"exclude", "GLOB", "the files that match are not its data; repeat it", {}, true},
       {"input", "FILE",
        "standard input of every run (default: readshim's own if that is a file, or else empty)"},
       {"prepare", "CMD", "a shell command to run before each run, untimed"},
       {"check", "CMD", "compare this shell command's output after each run, not the program's"},
       {"metric",
        "REGEX",
        "rank by the number that this matches in the output; repeat it to show more",
        {},
        true},
       {"higher-is-better", nullptr, "the metric is a rate, not a time"},
       {"live", nullptr, "start the server and the load once, and switch the policy while they run"},
       {"pid", "PID",
        "with --live, and in place of a command: a process on standby, under the traffic that it has"},
       {"slice", "TIME",
        "how long each policy is in force at a time (default 100ms, or 20ms for a busy server)"},
       {"min-speedup", "X", "exit 2 unless every arm's interval lies at or above X"}});
  for (const abi::RuleOption& word : kAssurances)
    options.push_back({word.name.data(), nullptr, fmt::format("your word that {}", word.help)});
  return with_service_options(options);
}

void read_race_options(const CommandLine& line, Plan& plan) {
  plan.runs = line.count("runs", 1, kMostRuns);
  plan.warmup = line.count("warmup", 0, kMostRuns).value_or(0);
  plan.budget_seconds = line.seconds("budget");
  if (plan.budget_seconds == 0.0)
    fail("--budget takes a number of seconds above 0, not '{}'", line.text("budget"));
  plan.timeout_seconds = line.limit("timeout");
  plan.margin = margin_of(line);
  plan.seed = line.count("seed", 0, UINT32_MAX).value_or(std::random_device()());
}

void add_read_ahead_arms(const CommandLine& line, Plan& plan) {
  for (const std::string& size : line.all("read-ahead"))
    plan.arms.emplace_back(ArmPlan::Kind::read_ahead, std::string(kReadAheadArm) + size);
}

void add_prefetch_arm(const CommandLine& line, Plan& plan) {
  if (line.has("live")) {
    fail(
        "--live cannot take --prefetch, since what is loaded in one slice stays cached for the other arms; "
        "leave out --live, and the server is restarted for each run");
  }
  if (!line.has("cache")) plan.conditions.cache = CacheState::cold;
  plan.arms.emplace_back(ArmPlan::Kind::prefetch, "prefetch");
}

void read_ahead_sizes(const CommandLine& line, Plan& plan) {
  if (!line.has("read-ahead")) return;
  for (ArmPlan& arm : plan.arms) {
    if (arm.kind == ArmPlan::Kind::read_ahead)
      arm.read_ahead_bytes = parse_read_ahead(arm.io.substr(kReadAheadArm.size()), "--read-ahead");
  }
  Conditions& conditions = plan.conditions;
  if (!conditions.memory_bytes && !line.has("cache")) conditions.cache = CacheState::cold;
  if (!conditions.memory_bytes && conditions.cache == CacheState::warm)
    fail("--read-ahead makes no difference to a warm cache; use --cache cold, or add --memory");
  require_right_to_read_ahead();
}

void read_command_options(const CommandLine& line, Plan& plan) {
  read_race_options(line, plan);
  plan.command = line.operands();
  plan.operands = {"--"};
  append(plan.operands, plan.command);
  plan.service = service_of(line, plan.timeout_seconds);
  plan.data = selection_of(line).filter;
  plan.input = choose_input(line.text("input"));
  plan.prepare = line.text("prepare");
  plan.check = line.text("check");
  require_lasting_inputs(plan);
  refuse_container_client(line, plan);
  plan.metrics = line.all("metric");
  std::erase(plan.metrics, "");
  if (const Device& device = plan.conditions.device; device.is_estimated() && !plan.metrics.empty())
    fail("--device can estimate a run's time, but not what it would print, so leave out --metric{}",
         device.why_not_capped.empty() ? "" : ". It cannot cap the runs here: " + device.why_not_capped);
  const bool times_start = plan.service.is_server() && plan.service.load.empty();
  if (times_start && !plan.metrics.empty())
    fail(
        "--metric reads what a server's load prints; add --load CMD, or leave it out to rank by the time "
        "until ready");
  plan.compares_output = (plan.metrics.empty() && !times_start) || !plan.check.empty();
  plan.higher_is_better = line.has("higher-is-better");
  if (plan.higher_is_better && plan.metrics.empty() && !line.has("live"))
    fail("--higher-is-better describes a metric; add --metric REGEX");
  plan.min_speedup = gate_of(line);
  if (plan.min_speedup && !line.has("input") && StandardInput::has_waiting_data())
    fail(
        "standard input is a pipe with data that no run would get, so the gate might judge runs that did "
        "nothing; save it to a file and give --input, or add </dev/null");
  for (size_t i = 0; i < kAssurances.size(); ++i) {
    if (line.has(std::string(kAssurances[i].name))) plan.assurances |= Assurances::only(i);
  }
}

}  // namespace readshim
