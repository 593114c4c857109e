#include "analyzer/cli/commands.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/compare/live_workload.h"
#include "analyzer/report/comparison/result.h"

namespace readshim {
namespace {

int tune(const CommandLine& line) {
  Plan plan;
  plan.conditions = conditions_of(line);
  add_read_ahead_arms(line, plan);
  read_ahead_sizes(line, plan);
  if (line.has("prefetch")) add_prefetch_arm(line, plan);
  read_command_options(line, plan);
  read_live_options(line, plan);
  if (plan.slice_seconds) {
    plan.verb = "tune";
    plan.may_shorten_slices = false;
    if (const std::string why = why_not_live(plan); !why.empty()) fail("{}", why);
  }
  const auto format = line.choice<Format>("format");
  require_conditions(plan.conditions);
  Output output(line.text("output"), line.has("force"));
  const Tuning tuning = run_tuning(plan);
  show(result_of(tuning), format, output);
  return tuning.exit_status();
}

}  // namespace

Command tune_command() {
  return {
      {"tune",
       "Search for the best policy, file by file, and confirm it",
       "[--] COMMAND [ARG...]",
       true,
       with_command_options({}),
       R"(The command is run many times. Half of the budget goes to the search, and half to confirming its pick. By
default a slow command gets more: the time of 80 runs, up to 10m. --runs is for the confirmation, and
--min-speedup for the winner. Ctrl-C gives the best so far, unconfirmed.

Examples:
  readshim tune --input lookups.sql -- sqlite3 big.db
  readshim tune --cache cold --memory 512M -- ./search
  readshim tune --ready 'pg_isready -q' --load 'pgbench -n -S -T 3' \
      --metric 'tps = ([0-9.]+)' --higher-is-better -- postgres -D data
  readshim tune --live --pid $(pgrep -o postgres)
)",
       {{"latencies",
         "a search needs each score at once, and a log lags; give its winner to compare --live "
         "--latencies"}}},
      tune};
}

}  // namespace readshim
