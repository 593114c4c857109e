#include "analyzer/run/process/signal_gate.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "analyzer/base/error.h"

#include "analyzer/base/progress.h"

namespace readshim {

SignalGate::SignalGate(Mode mode) : mode_(mode) {
  sigset_t queued;
  if (forwards()) {
    sigfillset(&queued);
    for (const int own : {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGILL, SIGFPE})
      sigdelset(&queued, own);
  } else {
    sigemptyset(&queued);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT}) sigaddset(&queued, signal);
    struct sigaction on_hangup {};
    if (sigaction(SIGHUP, nullptr, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
      sigaddset(&queued, SIGHUP);
  }
  const struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &previous_child_action_);  // if it were ignored, wait would fail
  sigprocmask(SIG_BLOCK, &queued, &previous_mask_);
  queue_ = File(signalfd(-1, &queued, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!queue_) fail("cannot watch for signals: {}; raise ulimit -n", describe_errno());
}

SignalGate::~SignalGate() {
  while (take() != 0) {
  }
  restore();
}

int SignalGate::take() const {
  for (signalfd_siginfo info{}; read(queue_.fd(), &info, sizeof info) == sizeof info;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    // The terminal signals the whole foreground group.
    const bool had_it = forwards() && info.ssi_code == SI_KERNEL && signal != SIGHUP;
    if (signal != SIGCHLD && !had_it) return signal;
  }
  return 0;
}

void SignalGate::sleep(double seconds) const {
  for (const Stopwatch slept; slept.seconds() < seconds;) {
    const auto left = static_cast<long>(1e9 * std::clamp(seconds - slept.seconds(), 0.0, 0.5));
    const timespec limit{0, left};
    pollfd queue{fd(), POLLIN, 0};
    ppoll(&queue, 1, &limit, nullptr);
    if (const int signal = take()) throw Interrupted{signal};
  }
}

void SignalGate::restore() const {
  sigaction(SIGCHLD, &previous_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &previous_mask_, nullptr);
}

}  // namespace readshim
