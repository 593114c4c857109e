#pragma once

#include <termios.h>
#include <unistd.h>

#include <csignal>

#include "analyzer/base/error.h"
#include "analyzer/base/file.h"
#include "analyzer/base/text.h"

namespace readshim {

// The kernel stops a process that uses the terminal from outside the foreground group, as a password prompt
// in a child of ours does. While this lives, the child's group is the foreground, as a shell would make it.
class TerminalLoan {
 public:
  // Throws Error if the terminal is not ours to lend.
  TerminalLoan(pid_t group, const std::string& name) {
    if (tcgetpgrp(terminal_.fd()) != getpgrp() || tcgetattr(terminal_.fd(), &modes_) != 0 ||
        tcsetpgrp(terminal_.fd(), group) != 0) {
      fail("'{}' wants the terminal, and readshim is not in the foreground; run it there, or stop the prompt",
           printable(name));
    }
  }

  ~TerminalLoan() {
    const auto previous = std::signal(SIGTTOU, SIG_IGN);  // we are in the background until this is done
    tcsetpgrp(terminal_.fd(), getpgrp());
    tcsetattr(terminal_.fd(), TCSANOW, &modes_);
    std::signal(SIGTTOU, previous);
  }

  TerminalLoan(const TerminalLoan&) = delete;
  TerminalLoan& operator=(const TerminalLoan&) = delete;

 private:
  File terminal_{"/dev/tty", O_RDWR};
  termios modes_{};
};

}  // namespace readshim
