// A folder with a server that readshim has not started.
#pragma once

#include "tests/support/server_sandbox.h"

class RunningSandbox : public ServerSandbox {
 protected:
  inline static const std::string kStandby = "LD_PRELOAD=$SHIM READSHIM_STANDBY=1 ";
  inline static const std::string kPid = " $(cat server.pid) ";

  void start(const std::string& environment, const std::string& options = "") const {
    ok(environment + "file_server serve " + options +
       " >/dev/null 2>&1 & until file_server ask 0 2>/dev/null; do sleep 0.01; done");
  }
  void start_traffic(const std::string& environment = "") const {
    ok(environment + "file_server ask-for 200000 100 >/dev/null 2>&1 & echo $! > client.pid");
  }

  // Attaches while `command` runs, which starts once readshim has come to wait.
  Json attached_during(const std::string& command, const std::string& options = "",
                       const std::string& launcher = "") const {
    ok("set -m; " + launcher + " readshim attach -q " + options + kPid +
       "& a=$!; until grep -q poll /proc/$a/wchan || test $((++n)) = 200; do sleep 0.01; done; sleep 0.2; " +
       command + " && kill -INT $a && wait $a");
    return report();
  }

  void TearDown() override {
    run("p=$(cat server.pid); kill $p $(cat client.pid) $(pgrep -P $p); while grep -qs file_server "
        "/proc/$p/cmdline; do sleep 0.01; done");
    ServerSandbox::TearDown();
  }
};
