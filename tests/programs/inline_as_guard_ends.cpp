// The guard is ended by a timer's handler, by another thread, or by an inline call's own filter, while traps
// are on their way.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include <atomic>
#include <thread>

#include "tests/programs/inline.h"

static std::atomic<bool> is_over{false};

static void call_until_over() {
  for (const long pid = getpid(); !is_over;) {
    if (inline_call(SYS_getpid) != pid) _exit(1);
  }
}

static void by_a_handler() {
  signal(SIGALRM, [](int) {
    stack_t unused{};
    inline_call(SYS_sigaltstack, nullptr, &unused);
    is_over = true;
  });
  const itimerval soon{{0, 0}, {0, 300}};
  setitimer(ITIMER_REAL, &soon, nullptr);
  call_until_over();
}

static void by_another_thread() {
  std::thread caller(call_until_over);
  usleep(500);
  const std::array<long, 4> by_default{};
  syscall(SYS_rt_sigaction, SIGSYS, by_default.data(), nullptr, 8);
  is_over = true;
  caller.join();
}

static void by_a_filter() {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                         BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 0, 1),
                         BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{4, steps};
  sigset_t mask;
  sigfillset(&mask);
  sigprocmask(SIG_BLOCK, &mask, nullptr);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  SHOW(inline_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
  sigprocmask(SIG_BLOCK, nullptr, &mask);
  SHOW(sigismember(&mask, SIGSYS));
}

int main() {
  show_read(open_data(), 1000);
  for (int i = 0; i < 40; ++i) SHOW(in_child(by_a_handler));
  for (int i = 0; i < 10; ++i) SHOW(in_child(by_another_thread));
  SHOW(in_child(by_a_filter));
}
