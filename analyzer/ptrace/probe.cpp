// Tries on a child of our own all that tracing needs.
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "analyzer/base/container.h"
#include "analyzer/base/error.h"
#include "analyzer/ptrace/filter.h"
#include "analyzer/ptrace/follower.h"
#include "analyzer/ptrace/tracer.h"

namespace readshim {
namespace {

std::string why_not_seized() {
  const std::string error = describe_errno();
  if (read_number("/proc/self/status", "TracerPid:") > 0U) return "readshim is itself being traced";
  if (const auto scope = read_number("/proc/sys/kernel/yama/ptrace_scope"); scope > 1U)
    return fmt::format("kernel.yama.ptrace_scope is {}, and it needs 1 or less", scope.value_or(0));
  return "ptrace: " + error + granted_by("--cap-add SYS_PTRACE");
}

// Nothing if all is well. The child dies with us.
std::string try_tracing() {
  std::signal(SIGCHLD, SIG_DFL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  File go;
  File release = make_pipe(go);
  const pid_t child = fork();
  if (child < 0) return "fork: " + describe_errno();
  if (child == 0) {
    release = File();
    if (char byte = 0; read(go.fd(), &byte, 1) != 1) _exit(0);
    if (!outside::install_filter()) _exit(errno);
    _exit(close(-1));
  }
  if (!outside::seize(child)) return why_not_seized();
  release.write_all("!");
  int status = 0;
  waitpid(child, &status, __WALL);
  std::string problem;
  __ptrace_syscall_info info{};
  if (status >> 16 != PTRACE_EVENT_SECCOMP) {
    unsigned long ending = 0;
    ptrace(PTRACE_GETEVENTMSG, child, nullptr, &ending);
    problem = ending >> 8 != 0 ? "seccomp: " + describe_errno(static_cast<int>(ending >> 8))
                               : "a seccomp filter kills whoever adds another";
  } else if (ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof info, &info) < 0) {
    problem = "it needs Linux 5.3";
  } else if (!outside::read_value<int>(child, reinterpret_cast<uint64_t>(&status))) {
    problem = "process_vm_readv: " + describe_errno();
  }
  kill(child, SIGKILL);
  do {
    ptrace(PTRACE_CONT, child, nullptr, nullptr);
  } while (waitpid(child, &status, __WALL) == child && WIFSTOPPED(status));
  return problem;
}

}  // namespace

Probe probe_ptrace() {
  std::error_code ignored;
  if (std::filesystem::read_symlink("/proc/self", ignored) != std::to_string(getpid()))
    return {false, "/proc is missing, or is of another pid namespace"};
  const std::string problem = ask_a_child(try_tracing).value_or("a seccomp filter kills whoever tries");
  return {problem.empty(), problem};
}

}  // namespace readshim
