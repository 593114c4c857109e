#include "analyzer/ptrace/corrections.h"

#include <elf.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <cerrno>
#include <csignal>

#include "analyzer/base/file.h"

namespace readshim::outside {
namespace {

// `change` returns whether it changed them.
template <class Change>
void change_registers(pid_t thread, Change change) {
  user_regs_struct registers{};
  iovec space{&registers, sizeof registers};
  // Those of a 32-bit program take less room.
  if (ptrace(PTRACE_GETREGSET, thread, long{NT_PRSTATUS}, &space) == 0 && space.iov_len == sizeof registers &&
      change(registers))
    ptrace(PTRACE_SETREGSET, thread, long{NT_PRSTATUS}, &space);
}

void set_count_and_flags(pid_t thread, uint64_t count, uint64_t flags) {
  change_registers(thread, [&](user_regs_struct& registers) {
#ifdef __x86_64__
    registers.rsi = count;
    registers.r10 = flags;
#else
    registers.regs[1] = count;
    registers.regs[3] = flags;
#endif
    return true;
  });
}

}  // namespace

AtReturn submit_only(const Syscall& call, uint32_t waiting, AtReturn then) {
  // This allocates, and so may throw. It comes first, so that the registers are then still as they were.
  AtReturn restore = [call, then = std::move(then)](int64_t result) {
    set_count_and_flags(call.thread, call.arguments[1], call.arguments[3]);
    if (then) then(result);
  };
  set_count_and_flags(call.thread, waiting, call.arguments[3] & ~uint64_t{IORING_ENTER_GETEVENTS});
  return restore;
}

#ifdef __x86_64__

namespace {

bool is_ignored(pid_t thread, int signal) {
  const std::string status = read_text(proc_path(thread, "status")).value_or("");
  const auto is_in = [&](std::string_view set) {
    const size_t found = status.find(set);
    return found != std::string::npos &&
           (std::strtoull(&status[found + set.size()], nullptr, 16) >> (signal - 1) & 1) != 0;
  };
  const bool by_default = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
  return is_in("\nSigIgn:") || (by_default && !is_in("\nSigCgt:"));
}

bool waits_for_ever(const user_regs_struct& registers) {
  constexpr long kSysEpollPwait2 = 441;
  switch (registers.orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
      return static_cast<int>(registers.r10) < 0;
    case kSysEpollPwait2:
    case SYS_semtimedop:
      return registers.r10 == 0;
    case SYS_rt_sigtimedwait:
      return registers.rdx == 0;
    case SYS_io_getevents:
      return registers.r8 == 0;
    case SYS_io_uring_enter:
      return (registers.r10 & IORING_ENTER_EXT_ARG) == 0;
    default:
      return registers.orig_rax == SYS_semop;
  }
}

}  // namespace

void fail_as_if_untraced(pid_t thread) {
  ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, orig_rax), -1L);
}

void keep_child_traced(pid_t thread) {
  change_registers(thread, [](user_regs_struct& registers) {
    registers.rdi &= ~uint64_t{CLONE_UNTRACED};
    return true;
  });
}

void resume_wait_if_ignored(pid_t thread, int signal) {
  constexpr int64_t kRestartUnlessHandled = -514;  // ERESTARTNOHAND
  change_registers(thread, [&](user_regs_struct& registers) {
    if (static_cast<int64_t>(registers.rax) != -EINTR || !waits_for_ever(registers) ||
        !is_ignored(thread, signal))
      return false;
    registers.rax = kRestartUnlessHandled;
    return true;
  });
}

#else

void fail_as_if_untraced(pid_t thread) {
  int no_call = -1;
  iovec space{&no_call, sizeof no_call};
  ptrace(PTRACE_SETREGSET, thread, long{NT_ARM_SYSTEM_CALL}, &space);
  change_registers(thread, [](user_regs_struct& registers) {
    registers.regs[0] = static_cast<uint64_t>(-ENOSYS);
    return true;
  });
}

void keep_child_traced(pid_t thread) {
  change_registers(thread, [](user_regs_struct& registers) {
    registers.regs[0] &= ~uint64_t{CLONE_UNTRACED};
    return true;
  });
}

// By the time of the stop, aarch64 has put the result in place of the call's first argument.
void resume_wait_if_ignored(pid_t /*thread*/, int /*signal*/) {}

#endif

}  // namespace readshim::outside
