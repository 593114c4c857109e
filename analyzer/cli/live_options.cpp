#include <cmath>

#include "analyzer/base/error.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/run/process/running.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

double percentile_of(const std::string& given) {
  const std::string number = given.starts_with('p') || given.starts_with('P') ? given.substr(1) : given;
  char* end = nullptr;
  const double percentile = std::strtod(number.c_str(), &end);
  const std::string_view unit = abi::trim(end);
  if ((!unit.empty() && unit != "%" && unit != "th") || !(percentile >= 1 && percentile < 100))
    fail("--percentile takes a number from 1 to under 100, such as 95 or 99.9, not '{}'",
         excerpt(given, 100));
  return percentile;
}

void take_process(const CommandLine& line, Plan& plan) {
  if (!line.operands().empty()) fail("--pid is for a process that is running, so leave out the command");
  for (const char* option : {"load", "ready", "user", "input"}) {
    if (line.has(option))
      fail(
          "--pid compares under the traffic that the process has; leave out --{}, and start any load "
          "yourself",
          option);
  }
  plan.pid = RunningProcess::parse(line.text("pid"));
  plan.command = RunningProcess(*plan.pid).command();
  plan.operands.clear();
  plan.input = {};
  // Loading its files would push other pages out of a cache that is in use.
  if (!line.has("cache")) plan.conditions.cache = CacheState::keep;
}

}  // namespace

void read_live_options(const CommandLine& line, Plan& plan) {
  for (const char* option : {"slice", "pid", "latencies"}) {
    if (line.has(option) && !line.has("live")) fail("--{} is for a live comparison; add --live", option);
  }
  if (line.has("percentile") && !line.has("latencies"))
    fail("--percentile is of the requests in a log; add --live --latencies FILE");
  if (!line.has("live")) return;
  if (line.has("pid")) {
    take_process(line, plan);
  } else if (plan.service.load.empty()) {
    fail(
        "--live is for a server; add --load CMD, which is what puts it to work, or name one that is running "
        "with --pid");
  }
  if (!plan.metrics.empty())
    fail(
        "--live runs the load once for all the arms, so a figure that it prints cannot rank them; leave out "
        "--metric or --live");
  plan.slice_seconds = line.seconds("slice").value_or(kDefaultSliceSeconds);
  if (plan.slice_seconds < 0.01 || plan.slice_seconds > 60.0)
    fail("--slice takes a time from 10ms to 60s, not '{}'", excerpt(line.text("slice"), 100));
  plan.latencies = line.text("latencies");
  if (line.has("latencies") && plan.latencies.empty())
    fail("--latencies is empty; give it the file that the load logs its requests to");
  // Requests must fit within a slice, and real traffic may be sparse.
  plan.may_shorten_slices = !line.has("slice") && !plan.runs && !plan.pid && plan.latencies.empty();
  if (line.has("percentile")) plan.ranking_percentile = percentile_of(line.text("percentile"));
  if (!line.has("warmup")) plan.warmup = 2;
  plan.higher_is_better = true;
  plan.compares_output = false;
  // Our own load goes on anyway, and latencies are known only at the end.
  plan.stops_when_settled = plan.pid && plan.latencies.empty();
}

}  // namespace readshim
