// Running one command and measuring it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include "analyzer/base/file.h"
#include "analyzer/run/capture.h"
#include "analyzer/trace/run_notes.h"

namespace readshim {

struct Interrupted {
  int signal;
};

// While this lives, signals to readshim are queued for run_child() instead of acting.
class SignalGate {
 public:
  enum class Mode : uint8_t {
    forward,    // the child has our terminal and streams, and gets our signals
    interrupt,  // the child's output is captured; Ctrl-C ends it and throws Interrupted
  };
  explicit SignalGate(Mode mode);
  ~SignalGate();
  SignalGate(const SignalGate&) = delete;
  SignalGate& operator=(const SignalGate&) = delete;

  bool forwards() const { return mode_ == Mode::forward; }
  int fd() const { return queue_.fd(); }
  // The next signal that the child has not had already, or 0.
  int take() const;
  void restore() const;

 private:
  Mode mode_;
  sigset_t previous_mask_{};
  struct sigaction previous_child_action_ {};
  File queue_;
};

struct Launch {
  std::string program;  // from find_program()
  std::vector<std::string> command;
  std::vector<std::string> environment;
  std::string input = "/dev/null";  // used only where output is captured
};

struct Outcome {
  pid_t pid = 0;
  uint64_t start_realtime_ns = 0;
  Usage usage;
  Capture out;
  Capture err;
};

// The file that a shell would run. Throws Error with status 127 or 126.
std::string find_program(const std::string& name);

// Calls watch(pid) about once a second, and before passing on a signal.
Outcome run_child(const Launch& launch, const SignalGate& gate, const std::function<void(pid_t)>& watch = {});

}  // namespace readshim
