#pragma once

#include <csignal>

#include "analyzer/base/file.h"

namespace readshim {

struct Interrupted {
  int signal;
};

// While this lives, signals to readshim are queued for Child::wait() instead of acting.
class SignalGate {
 public:
  enum class Mode : uint8_t {
    forward,    // the child has our terminal and streams, and gets our signals
    interrupt,  // the child has a process group and streams of its own; Ctrl-C throws Interrupted
  };
  explicit SignalGate(Mode mode);
  ~SignalGate();
  SignalGate(const SignalGate&) = delete;
  SignalGate& operator=(const SignalGate&) = delete;

  bool forwards() const { return mode_ == Mode::forward; }
  int fd() const { return queue_.fd(); }
  // The next signal that the child has not had already, or 0.
  int take() const;
  // Throws Interrupted.
  void sleep(double seconds) const;
  void restore() const;

 private:
  Mode mode_;
  sigset_t previous_mask_{};
  struct sigaction previous_child_action_ {};
  File queue_;
};

}  // namespace readshim
