#include "analyzer/run/server/service.h"

#include "analyzer/base/error.h"
#include "analyzer/base/progress.h"

namespace readshim {

Failure Clients::run(const std::string& option, Launch launch,
                     const std::function<Failure(const Launch&)>& attempt) {
  if (const auto known = needs_user_.find(option); known != needs_user_.end()) {
    if (known->second) launch.user = service_.user;
    return attempt(launch);
  }
  constexpr double kAtOnceSeconds = 2;
  const Stopwatch running;
  Failure failure = attempt(launch);
  if (!failure) needs_user_[option] = false;
  if (!failure || !service_.user || running.seconds() > std::min(kAtOnceSeconds, launch.timeout_seconds))
    return failure;
  launch.user = service_.user;
  const std::string name = printable(service_.user->name);
  if (const Failure again = attempt(launch)) {
    if (again == failure) return failure;
    failure.stderr_end.push_back(fmt::format("and as {}: {}", name, again.what));
    append(failure.stderr_end, again.stderr_end);
    return failure;
  }
  // A server that was not ready at the first try may be by the second, which says nothing about the user.
  if (option == "--ready") return {};
  needs_user_[option] = true;
  say_(fmt::format("{} failed as root, and runs as {}", option, name));
  return {};
}

Clients& Clients::with_none_ready(const SignalGate& gate) {
  if (service_.ready.empty() || ready_waits_) return *this;
  constexpr double kPatienceSeconds = 2;
  Launch launch = shell_launch(service_.ready);
  launch.timeout_seconds = kPatienceSeconds;
  const Failure failure = run("--ready", launch, [&](const Launch& client) {
    const Outcome outcome = run_child(client, gate);
    ready_waits_ = outcome.timed_out;
    return outcome.failure("--ready");
  });
  if (failure) return *this;
  fail(
      "--ready succeeds before the server has been started, so the load could go to another server or start "
      "too soon. "
      "Stop a server that is running already, remove a file that the last one left in --stop or --prepare, "
      "or for a fixed wait use --warm-load 'sleep 2'");
}

}  // namespace readshim
