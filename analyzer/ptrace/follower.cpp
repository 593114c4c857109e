#include "analyzer/ptrace/follower.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "analyzer/ptrace/calls.h"
#include "analyzer/ptrace/corrections.h"
#include "analyzer/ptrace/filter.h"

namespace readshim::outside {
namespace {

constexpr int kReturnStop = SIGTRAP | 0x80;

// It fails only for a thread that has been killed, whose end we will hear of.
void resume(pid_t id, __ptrace_request how = PTRACE_CONT, long signal = 0) {
  ptrace(how, id, nullptr, signal);
}

unsigned long message_of(pid_t id) {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, id, nullptr, &message);
  return message;
}

__ptrace_syscall_info syscall_info(pid_t id) {
  __ptrace_syscall_info info{};
  ptrace(PTRACE_GET_SYSCALL_INFO, id, sizeof info, &info);
  return info;
}

pid_t status_field(const std::string& status, std::string_view key) {
  const size_t found = status.find(key);
  return found != std::string::npos
             ? static_cast<pid_t>(std::strtol(&status[found + key.size()], nullptr, 10))
             : 0;
}

// The next stop often comes at once, and to wake a processor that has gone idle takes longer than all our
// work.
pid_t wait_for_a_stop(int& status) {
  constexpr uint64_t kPatienceNs = 150'000;
  for (const uint64_t start = monotonic_ns(); monotonic_ns() - start < kPatienceNs; sched_yield()) {
    if (const pid_t id = waitpid(-1, &status, __WALL | WNOHANG); id != 0) return id;
  }
  return waitpid(-1, &status, __WALL);
}

void note_lost_child(Process& process) {
  ++process.trace.header().lost_children;
  process.trace.save_header();
}

void interrupt_waits_every_second() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  sigprocmask(SIG_UNBLOCK, &alarm, nullptr);
  const itimerval period{{1, 0}, {1, 0}};
  setitimer(ITIMER_REAL, &period, nullptr);
}

}  // namespace

// Without a tracer, every call that the filter stops would fail. So if we die, they are killed.
bool seize(pid_t process) {
  constexpr long kOptions = PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD |
                            PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                            PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
  return ptrace(PTRACE_SEIZE, process, nullptr, kOptions) == 0;
}

void Follower::follow(pid_t command) {
  interrupt_waits_every_second();
  threads_.try_emplace(command);
  for (std::vector<std::pair<pid_t, int>> stops;; stops.clear()) {
    // The kernel always names the same threads first, so all that wait are taken before any goes on.
    int status = 0;
    for (pid_t id = 0;
         (id = stops.empty() ? wait_for_a_stop(status) : waitpid(-1, &status, __WALL | WNOHANG)) > 0;) {
      stops.emplace_back(id, status);
      if (threads_.size() == 1) break;
    }
    if (stops.empty() && errno != EINTR) return;
    for (const auto& stop : stops) {
      whatever_happens(stop.first, [&] { on_status(stop.first, stop.second); });
      while (const auto call = turns_.next())
        whatever_happens(call->thread, [&] { start_call(threads_.at(call->thread), *call); });
    }
    whatever_happens(0, [&] { catch_up(); });
  }
}

// If we run out of memory, the program must go on, and the trace says that it lost a call.
template <class Work>
void Follower::whatever_happens(pid_t id, Work work) {
  try {
    work();
  } catch (const std::exception&) {
    if (const std::shared_ptr<Process> process = process_of(id)) {
      ++process->trace.header().lost_calls;
      end_call(id, threads_.at(id));
    }
    if (id != 0) resume(id);
  }
}

void Follower::catch_up() {
  constexpr uint64_t kPeriodNs = 500'000'000;
  if (monotonic_ns() - caught_up_ns_ < kPeriodNs) return;
  caught_up_ns_ = monotonic_ns();
  for (const auto& [id, thread] : threads_) {
    if (thread.process && thread.process->pid() == id) thread.process->catch_up();
  }
}

void Follower::on_status(pid_t id, int status) {
  if (!WIFSTOPPED(status)) return on_end(id);
  adopt(id, nullptr, false);  // a child may stop before its parent tells of it
  Thread& thread = threads_[id];
  const int signal = WSTOPSIG(status);
  switch (const int event = status >> 16) {
    case PTRACE_EVENT_SECCOMP:
      return on_call(id, thread);
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE: {
      const auto child = static_cast<pid_t>(message_of(id));
      adopt(child, thread.process, event == PTRACE_EVENT_VFORK);
      // If /proc is mounted with hidepid, we cannot even learn whose a hidden child is.
      if (thread.process && !process_of(child)) thread.process->note_if_hidden(id);
      return resume(id);
    }
    case PTRACE_EVENT_EXEC:
      on_exec(id);
      return resume(id);
    case PTRACE_EVENT_EXIT:
      end_call(id, thread);
      if (const auto status = static_cast<int>(message_of(id)); thread.process)
        thread.process->thread_is_ending(id, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
      return resume(id);
    case PTRACE_EVENT_STOP:
      // SIGCONT stops each traced thread once, which interrupts its wait.
      if (signal == SIGTRAP) resume_wait_if_ignored(id, SIGCONT);
      // Any other signal has stopped the whole process, which must stay so until it gets SIGCONT.
      return resume(id, signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN);
    default:
      if (signal == kReturnStop) return on_return(id, thread);
      resume_wait_if_ignored(id, signal);
      return resume(id, PTRACE_CONT, signal);
  }
}

void Follower::on_call(pid_t id, Thread& thread) {
  const __ptrace_syscall_info info = syscall_info(id);
  if (info.op != PTRACE_SYSCALL_INFO_SECCOMP) return;  // it has been killed since, and will stop for that
  Syscall call{id, static_cast<long>(info.seccomp.nr)};
  std::copy_n(info.seccomp.args, call.arguments.size(), call.arguments.begin());
  if (info.seccomp.ret_data != kFilterMark) {
    fail_as_if_untraced(id);
  } else if (info.arch != kOwnArchitecture) {
    if (thread.process) thread.process->trace.note_gap(abi::kGapForeignCalls);
  } else if (call.number == SYS_clone) {
    keep_child_traced(id);
  } else if (call.number == SYS_clone3) {
    // Its flags are in the program's memory, which we do not write. Callers fall back on clone.
    if ((read_value<uint64_t>(id, call.arguments[0]).value_or(0) & CLONE_UNTRACED) != 0)
      fail_as_if_untraced(id);
  } else if (thread.process) {
    call.is_loaders = thread.process->is_in_loader(info.instruction_pointer);
    if (!reads_at_position(call) || !turns_.must_wait(thread.process->pid(), call)) start_call(thread, call);
    return;
  }
  resume(id);
}

void Follower::start_call(Thread& thread, Syscall call) {
  call.start = monotonic_ns();
  Handling handling = handle(*thread.process, call);
  if (handling.holds_position) turns_.begin(thread.process->pid(), call);
  thread.at_return = std::move(handling.at_return);
  resume(call.thread, thread.at_return ? PTRACE_SYSCALL : PTRACE_CONT);
}

void Follower::on_return(pid_t id, Thread& thread) {
  const __ptrace_syscall_info info = syscall_info(id);
  if (info.op != PTRACE_SYSCALL_INFO_EXIT) return;  // as in on_call()
  if (thread.at_return) thread.at_return(info.exit.rval);
  end_call(id, thread);
  resume(id);
}

void Follower::end_call(pid_t id, Thread& thread) {
  thread.at_return = nullptr;
  turns_.end(id);
}

std::shared_ptr<Process> Follower::process_of(pid_t id) const {
  const auto found = threads_.find(id);
  return found != threads_.end() ? found->second.process : nullptr;
}

std::shared_ptr<Process> Follower::start_image(pid_t pid, pid_t parent, abi::Origin origin,
                                               Process* earlier) {
  auto process = std::make_shared<Process>(settings_, systems_, pid, parent, origin);
  if (!process->trace && earlier != nullptr) note_lost_child(*earlier);
  return process;
}

void Follower::adopt(pid_t id, const std::shared_ptr<Process>& maker, bool is_vfork) {
  if (threads_.contains(id)) return;
  const std::string status = read_text(proc_path(id, "status")).value_or("");
  if (status.empty() && (errno == EMFILE || errno == ENFILE)) {
    const auto any =
        std::ranges::find_if(threads_, [](const auto& entry) { return entry.second.process != nullptr; });
    if (any != threads_.end()) note_lost_child(*any->second.process);
  }
  if (status_field(status, "\nTracerPid:") != getpid()) return;
  std::shared_ptr<Process> process;
  if (const pid_t leader = status_field(status, "\nTgid:"); leader != id) {
    process = process_of(leader);
    if (process) process->add_thread(id);
  } else {
    const pid_t parent_id = maker ? maker->pid() : status_field(status, "\nPPid:");
    const std::shared_ptr<Process> parent = process_of(parent_id);
    process = start_image(id, parent_id, abi::Origin::fork, parent.get());
    // What the child of a vfork touches is in its parent's page tables, and is counted there.
    if (parent) process->start_as_child(*parent, !is_vfork);
  }
  threads_[id].process = process;
}

// Whichever thread called exec has taken the id of the first, and the others are gone.
void Follower::on_exec(pid_t id) {
  if (const auto former = static_cast<pid_t>(message_of(id)); former != id) threads_.erase(former);
  Thread& thread = threads_[id];
  end_call(id, thread);
  const std::shared_ptr<Process> before = thread.process;
  const pid_t parent = status_field(read_text(proc_path(id, "status")).value_or(""), "\nPPid:");
  thread.process = start_image(id, parent, abi::Origin::exec, before.get());
  if (before) before->end(abi::Ending::exec);
  thread.process->start_program(before.get());
  if (syscall_info(id).arch != kOwnArchitecture) thread.process->trace.note_gap(abi::kGapForeignCalls);
}

// The kernel reports the first thread of a process after all the others.
void Follower::on_end(pid_t id) {
  const std::shared_ptr<Process> process = process_of(id);
  turns_.end(id);
  threads_.erase(id);
  if (!process) return;
  process->thread_has_ended(id);
  if (process->pid() == id) process->end(abi::Ending::exit);
}

}  // namespace readshim::outside
