#include "analyzer/run/server/server.h"

#include <tuple>

#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/units.h"

namespace readshim {

using Until = Child::Until;

Server::~Server() {
  try {
    if (!is_ending_) end();
  } catch (...) {
    return;  // the Child kills what is left
  }
}

bool Server::is_alive() {
  // The keeper may have several events waiting, and each wait takes one.
  constexpr int kEvents = 8;
  for (int i = 0; i < kEvents; ++i) {
    if (child_.wait(Until::all_end, 0)) return false;
  }
  return child_.exit_status().value_or(0) == 0;
}

void Server::require_alive(const std::string& when) {
  if (is_alive()) return;
  const int status = child_.exit_status().value_or(0);
  fail_with({status != 0 ? fmt::format("exited with {} {}", status, when)
                         : fmt::format("ended {}, where a server would go on until it is stopped", when)});
}

void Server::fail_with(Failure failure, bool timed_out) {
  if (!is_ending_) end();
  const Outcome outcome = child_.take_outcome();
  if (outcome.usage.was_killed_by_cap()) throw ServerFailure{outcome.failure()};
  const std::vector<std::string> said = outcome.err.last_lines();
  if (!failure.stderr_end.empty() && !said.empty()) failure.stderr_end.emplace_back("and the server said:");
  append(failure.stderr_end, said);
  throw ServerFailure{failure, timed_out};
}

Failure Server::run_client(const std::string& option, const std::string& command, double timeout_seconds,
                           const std::string& when) {
  Launch launch = shell_launch(command);
  launch.timeout_seconds = timeout_seconds;
  const auto watch = [&](pid_t) {
    if (!when.empty()) require_alive(when);
  };
  return clients_.run(option, launch, [&](const Launch& client) {
    return run_child(client, signals_, watch).failure(option);
  });
}

void Server::get_ready(double timeout_seconds) {
  const Service& service = clients_.service();
  const std::string too_soon = "before it was ready";
  double last_failed_try = 0;
  for (const Stopwatch waited; !service.ready.empty();) {
    const double began = age_.seconds();
    const double left = service.ready_seconds - waited.seconds();
    const Failure failure = run_client("--ready", service.ready, std::max(left, 1.0), too_soon);
    if (!failure) ready_slack_seconds_ = ready_seconds_.emplace(age_.seconds()) - last_failed_try;
    require_alive(too_soon);
    if (!failure) break;
    last_failed_try = began;
    if (waited.seconds() >= service.ready_seconds) {
      fail_with(failure.between(fmt::format("was not ready after {}, which --ready-timeout can raise: ",
                                            units::seconds(service.ready_seconds))),
                true);
    }
    child_.wait(Until::all_end, service.load.empty() ? std::clamp(waited.seconds() / 100, 0.002, 0.5)
                                                     : std::clamp(waited.seconds() / 10, 0.01, 0.5));
  }
  if (service.warm_load.empty()) return;
  const std::string warming = "during --warm-load";
  const Failure failure = run_client("--warm-load", service.warm_load, timeout_seconds, warming);
  require_alive(warming);
  if (failure) fail_with(failure.between("started, but "));
}

Failure Server::end() {
  is_ending_ = true;
  const Service& service = clients_.service();
  const Stopwatch waited;
  const bool has_own_way = !service.stop.empty() && is_alive();
  const Failure failure =
      has_own_way ? run_client("--stop", service.stop, service.stop_seconds, "") : Failure();
  // A command that kills the server may well be killed with it, as `pkill -f` is; so the server's end
  // decides.
  constexpr double kMomentSeconds = 1;
  if (failure && child_.wait(Until::all_end, kMomentSeconds)) return {};
  if (!has_own_way || failure) {
    child_.signal_all(SIGTERM);
    child_.signal_all(SIGCONT);
  }
  const bool has_ended =
      child_.wait(Until::all_end, std::max(service.stop_seconds - waited.seconds(), kMomentSeconds));
  child_.stop(has_own_way ? 3 : 0);
  if (failure) return failure.between("had to be stopped by a signal, because ");
  if (has_ended) return {};
  return {fmt::format("would not stop, and was killed {} after {}; {} --stop-timeout",
                      units::seconds(service.stop_seconds), has_own_way ? "--stop" : "SIGTERM",
                      has_own_way ? "check that command, or raise" : "give --stop, or raise")};
}

Outcome Server::stop() {
  if (const Failure problem = end()) fail_with(problem);
  return child_.take_outcome();
}

Usage Server::usage() {
  std::ignore = is_alive();
  Usage usage = child_.usage();
  usage.ready_seconds = ready_seconds_;
  return usage;
}

}  // namespace readshim
