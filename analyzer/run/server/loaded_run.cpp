#include "analyzer/run/server/loaded_run.h"

#include "analyzer/base/machine.h"
#include "analyzer/run/server/stretch_meter.h"

namespace readshim {

Failure describe_failed_load(const Service& service, const Failure& failure) {
  return failure.between(service.ready.empty() ? "started, with no --ready to wait for it, and "
                                               : "started, but ");
}

static LoadedRun measure_start(Server& server, const DiskMeter& disks, Tracing* tracing) {
  LoadedRun run;
  run.stretch = {server.start_realtime_ns(), realtime_ns(), server.usage(), {}, server.running_pids()};
  Usage& usage = run.stretch.usage;
  usage.wall_seconds = usage.ready_seconds.value_or(0);
  usage.disk = disks.nearest_to(usage.device_bytes);
  run.ready_slack_seconds = server.ready_slack_seconds();
  if (tracing != nullptr) tracing->sample();
  run.server = server.stop();
  if (tracing != nullptr) tracing->finish(run.server, run.stretch);
  return run;
}

LoadedRun run_under_load(Launch server_launch, const Launch& load, Clients& clients, const SignalGate& gate,
                         Tracing* tracing) {
  if (tracing != nullptr) tracing->prepare(server_launch);
  const DiskMeter disks;
  Server server(server_launch, clients, gate);
  server.get_ready(load.timeout_seconds);
  if (clients.service().load.empty()) return measure_start(server, disks, tracing);
  LoadedRun run;
  const std::string during = "during the load";
  const auto watch = [&](pid_t) {
    server.require_alive(during);
    if (tracing != nullptr) tracing->sample();
  };
  const Failure failure = clients.run("--load", load, [&](const Launch& client) {
    if (tracing != nullptr) tracing->sample();
    const StretchMeter meter(server, tracing != nullptr ? tracing->folder() : "");
    try {
      run.load =
          run_child(client, gate, watch, [&] { return tracing != nullptr ? tracing->sample_seconds() : 1; });
    } catch (const Interrupted& interrupted) {
      run.interrupted_by = interrupted.signal;
      run.load = {};
    }
    constexpr double kSettleSeconds = 0.02;
    run.stretch = meter.finish(kSettleSeconds);
    if (run.load.usage.exit_status != 0 && !run.load.timed_out) server.let_it_end();
    // A server need not survive the loss of a client that we have ended.
    if (run.interrupted_by == 0 && !run.load.timed_out) server.require_alive(during);
    if (tracing != nullptr) tracing->sample();
    return run.load.failure("--load");
  });
  if (failure && load.output != Launch::Output::shared)
    server.fail_with(describe_failed_load(clients.service(), failure), run.load.timed_out);
  if (run.interrupted_by != 0) run.load.usage.exit_status = 128 + run.interrupted_by;
  run.stretch.usage.wall_seconds = run.load.usage.wall_seconds;
  run.stretch.usage.exit_status = run.load.usage.exit_status;
  run.server = server.stop();
  // /proc has no peak of a worker that has ended. It reaches the keeper when the worker's parent ends.
  run.stretch.usage.peak_memory_bytes =
      std::max(run.stretch.usage.peak_memory_bytes, run.server.usage.peak_memory_bytes);
  if (tracing != nullptr) tracing->finish(run.server, run.stretch);
  return run;
}

}  // namespace readshim
