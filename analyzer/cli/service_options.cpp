#include "analyzer/base/error.h"
#include "analyzer/base/text.h"
#include "analyzer/cli/shared_options.h"
#include "analyzer/run/memory/cgroup_place.h"
#include "analyzer/run/memory/read_ahead.h"
#include "shim/abi/words.h"

namespace readshim {
namespace {

const std::array<Option, 7> kOptions{{
    {"user", "NAME", "run the command as this user; needs root"},
    {"load", "CMD", "the command is a server: measure it while this shell command runs"},
    {"ready", "CMD",
     "repeat this until it succeeds, before the load (default: no wait); with no --load, time the server's "
     "start"},
    {"warm-load", "CMD", "run this once on a server that is ready, unmeasured"},
    {"stop", "CMD", "how to stop the server (default: SIGTERM)"},
    {"ready-timeout", "TIME", "give up on a server that is not ready by then (default 60s)"},
    {"stop-timeout", "TIME", "kill a server that has not stopped by then (default 30s)"},
}};

}  // namespace

Conditions conditions_of(const CommandLine& line, const std::function<std::string(std::string)>& fill) {
  Conditions conditions;
  for (const Condition* condition : kConditions) {
    if (line.has(condition->option)) condition->parse(fill(line.text(condition->option)), conditions);
  }
  if (!line.has("cache")) conditions.cache = conditions.default_cache();
  conditions.check();
  choose_how(conditions.device, conditions.memory_bytes.has_value());
  return conditions;
}

void require_conditions(const Conditions& conditions) {
  if (conditions.device.read_ahead_bytes) require_right_to_read_ahead();
  require_groups({conditions.memory_bytes, conditions.device});
}

std::vector<Option> with_service_options(std::vector<Option> options) {
  append(options, kOptions);
  return options;
}

Service service_of(const CommandLine& line, std::optional<double> timeout_seconds) {
  Service service;
  for (const Option& option : kOptions) {
    const std::string name = option.names;
    if (!line.has(name)) continue;
    if (line.text(name).find_first_not_of(" \t\n") == std::string::npos)
      fail("--{} is empty; give it a {}", name, option.value);
    if (name != "user" && !line.has("load") && (name == "warm-load" || !line.has("ready")))
      fail("--{} is for a server; add --load CMD, which is what puts it to work", name);
    add_option(service.options, "--" + name, line.text(name));
  }
  if (line.has("user")) service.user = find_user(line.text("user"));
  service.load = line.text("load");
  service.ready = line.text("ready");
  service.warm_load = line.text("warm-load");
  service.stop = line.text("stop");
  service.ready_seconds =
      line.limit("ready-timeout").value_or(timeout_seconds.value_or(service.ready_seconds));
  service.stop_seconds =
      line.limit("stop-timeout").value_or(std::min(timeout_seconds.value_or(INFINITY), service.stop_seconds));
  return service;
}

}  // namespace readshim
