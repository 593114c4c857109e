#include "analyzer/run/server/service.h"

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

}  // namespace readshim
