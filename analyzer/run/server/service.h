// How a command is run: by whom, and if it is a server, how it is loaded and stopped.
#pragma once

#include <functional>
#include <map>

#include "analyzer/run/process/child.h"

namespace readshim {

struct Service {
  std::optional<User> user;
  // Shell commands. With neither a load nor a test of readiness, the command is no server. With only the
  // test, its start is what is measured.
  std::string load;
  std::string ready;
  std::string warm_load;
  std::string stop;
  double ready_seconds = 60;
  double stop_seconds = 30;
  std::vector<std::string> options;  // that ask for all this on a command line

  bool is_server() const { return !load.empty() || !ready.empty(); }
  bool waits_for_start() const { return !ready.empty() || !warm_load.empty(); }
};

// Prints a line about the work in hand.
using Say = std::function<void(const std::string&)>;

// Starts the shell commands that talk to a server. They run as we do. But a database often admits only its
// own user, and pg_ctl refuses root, so one that fails at once is tried as the server's user, and from then
// on runs as whichever worked.
class Clients {
 public:
  Clients(const Service& service, Say say) : service_(service), say_(std::move(say)) {}

  // `attempt` returns why it failed, or nothing; and so does this.
  Failure run(const std::string& option, Launch launch, const std::function<Failure(const Launch&)>& attempt);
  // For before a server starts. Throws Error if --ready succeeds now, since the load would then not wait for
  // the new server, and might go to another.
  Clients& with_none_ready(const SignalGate& gate);
  const Service& service() const { return service_; }

 private:
  const Service& service_;
  Say say_;
  std::map<std::string, bool> needs_user_;  // by option, once it has worked
  bool ready_waits_ = false;                // it does not fail while there is no server, but waits for one
};

}  // namespace readshim
