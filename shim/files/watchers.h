// Who else is in this process, or is watching it.
#pragma once

namespace readshim::shim {

struct ProcessState {
  bool has_one_thread = false;
  // A debugger stops the program at each SIGSYS, and valgrind makes system calls of its own from inside it.
  // strace only passes the signal on.
  bool has_debugger = false;
};

// Takes some tens of microseconds.
ProcessState look_at_process();

}  // namespace readshim::shim
