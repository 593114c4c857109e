#include "shim/core/session.h"

#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "shim/base/clock.h"
#include "shim/base/dispatch.h"
#include "shim/base/dispositions.h"
#include "shim/base/libc.h"
#include "shim/base/own_fd.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/core/bindings.h"
#include "shim/core/standby.h"
#include "shim/core/threads.h"
#include "shim/core/tracking.h"
#include "shim/files/code_scan.h"
#include "shim/files/copies.h"
#include "shim/files/descriptors.h"
#include "shim/files/sharing.h"
#include "shim/files/touch.h"
#include "shim/strategies/view.h"
#include "shim/trace/facts.h"
#include "shim/trace/trace_file.h"
#include "shim/trace/unwinder.h"

namespace readshim::shim {
namespace {

enum class Phase : uint8_t { unstarted, starting, running, off };
enum class Vfork : uint8_t { none, expected, child_ran };

constexpr uint64_t kRestarting = UINT64_MAX - 1;

READSHIM_INHERITED std::atomic<Phase> phase{Phase::unstarted};
READSHIM_INHERITED uint64_t last_generation = 0;
READSHIM_INHERITED uint32_t own_pid = 0;
READSHIM_THREAD_LOCAL Vfork vfork_state = Vfork::none;
READSHIM_THREAD_LOCAL bool exits_after_fork = false;

std::atomic<uint64_t>& generation() { return *live_generation.load(); }

// Unlike active(), it does not restart the shim in a new child.
bool is_running_here() { return phase == Phase::running && sys::pid() == own_pid; }

void restart_in_child() {
  run_child_steps(ChildStage::unlock);
  const Lock lock;
  own_pid = sys::pid();
  vfork_state = Vfork::none;
  for (const auto stage : {ChildStage::release, ChildStage::forget, ChildStage::start, ChildStage::resume})
    run_child_steps(stage);
  generation() = ++last_generation;
}

// Also covers emulators that accept MADV_WIPEONFORK and ignore it.
void after_fork_in_child() {
  if (phase == Phase::running && sys::pid() != own_pid) generation() = 0;
  active();
}

// Two copies, from two paths, would each log and rewrite every call.
bool follows_another_copy() {
  for (const link_map* module = libc().first; module != libc().ours && module != nullptr;
       module = libc().next_initial(module)) {
    if (is_another_copy(*module)) return true;
  }
  return false;
}

bool start() {
  if (libc().kind == Libc::Kind::unknown || follows_another_copy() || !read_settings()) return false;
  find_policy_needs(*settings.policy);
  if (settings.standby) prepare_for_any_policy();
  if (!settings.logging() && !settings.uses_advice && !policy_needs.takes_files()) return false;
  if (settings.logging()) {
    // Under the launcher, a child that cannot reach the folder is reported later, not on its stderr.
    const std::string_view problem = prepare_trace_folder();
    if (!problem.empty() && !settings.follow) {
      complain(abi::kEnvTrace, problem, settings.trace_folder);
      return false;
    }
  }
  char* page = sys::allocate(1);
  if (page == nullptr || sys::call(SYS_madvise, page, 1, MADV_WIPEONFORK) != 0) return false;
  own_pid = sys::pid();
  ticks_are_cycles = arch::cycle_counter_is_steady(imported<arch::CpuidCopy>(arch::kCpuidCopy));
  start_lanes();
  prepare_for_threads();
  if (settings.logging()) start_facts(abi::Origin::exec);
  if (policy_needs.guard || settings.standby) trust_thread_library();
  if (settings.standby && !start_standby()) return false;
  // musl's takes no fourth argument, which names the library that the handlers go away with.
  using Handler = void();
  imported<int(Handler*, Handler*, Handler*, void*)>(libc().is_glibc() ? "__register_atfork"
                                                                       : "pthread_atfork")(
      before_fork, after_fork, after_fork_in_child, nullptr);
  live_generation = new (page) std::atomic<uint64_t>(++last_generation);
  return true;
}

// liburing makes its system calls inline, so being loaded is all that can be seen of it.
void look_for_liburing() {
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void*) {
        if (abi::glob_matches("liburing*", module->dlpi_name)) note_gap(abi::kGapLiburingLoaded);
        return 0;
      },
      nullptr);
}

}  // namespace

bool activate() {
  // The environment is not there yet for a sanitizer's earliest calls.
  if (Phase expected = Phase::unstarted;
      phase == expected && environ != nullptr && phase.compare_exchange_strong(expected, Phase::starting)) {
    const int saved_errno = errno;
    sys::may_map_near = true;
    const bool started = start();
    sys::may_map_near = false;
    phase = started ? Phase::running : Phase::off;
    errno = saved_errno;
  }
  if (phase != Phase::running) return false;
  if (uint64_t wiped = 0; generation() == 0 && generation().compare_exchange_strong(wiped, kRestarting)) {
    restart_in_child();
  }
  const uint64_t now = generation();
  if (now == kRestarting) return false;
  if (vfork_state != Vfork::none) {
    if (sys::pid() != own_pid) {
      if (std::exchange(vfork_state, Vfork::child_ran) == Vfork::expected) dispatch::block_if_hidden();
      return false;
    }
    if (vfork_state == Vfork::expected) return true;  // a signal handler, just ahead of the vfork
    vfork_state = Vfork::none;
    Sharing::end();
  }
  thread_generation = now;
  return true;
}

void finish_starting() {
  const int saved_errno = errno;
  if (active()) {
    if ((settings.stacks || settings.standby) && !load_unwinder()) note_gap(abi::kGapNoUnwinder);
    if (settings.logging()) look_for_liburing();
    // Tied to no library and registered before main, so it runs after every destructor. For musl, see
    // intercept/musl_exit.cpp.
    if (libc().is_glibc())
      imported<decltype(on_exit)>("on_exit")([](int status, void*) { before_exit(status); }, nullptr);
    imported<int(void (*)(), void*)>(libc().is_glibc() ? "__cxa_at_quick_exit" : "at_quick_exit")(
        [] { end_image(abi::Ending::exit); }, nullptr);
  }
  errno = saved_errno;
}

void before_new_process() {
  if (active()) Sharing::begin();
}

void after_new_process() {
  if (is_running_here()) Sharing::end();
}

void before_fork() {
  if (!active()) return;
  look_after_standby();  // so that the child of a server that only accepts and forks is in the session at
                         // once
  ++forks_under_way;
  if (policy_needs.takes_files() && !is_only_thread()) const Lock wait_for_attaching;
  Sharing::begin();
}

void after_fork() {
  if (!is_running_here()) return;
  if (forks_under_way > 0) --forks_under_way;
  Sharing::end();
  if (exits_after_fork) end_image(abi::Ending::exit);
}

long handle_daemon(RealCall real) {
  if (!active()) return real();
  const uint32_t parent = own_pid;
  exits_after_fork = true;
  const long result = real();
  exits_after_fork = false;
  if (sys::pid() == parent) end_image(abi::Ending::none);  // the fork failed
  return result;
}

void before_vfork() {
  if (!active()) return;
  if (vfork_state == Vfork::none) Sharing::begin();
  vfork_state = Vfork::expected;
  compiler_fence();
  thread_generation = UINT64_MAX;
}

bool in_vfork_child() { return !active() && phase == Phase::running && vfork_state == Vfork::child_ran; }

void end_image(abi::Ending ending) {
  if (!active()) return;
  if (ending == abi::Ending::none) {
    Sharing::end();
    resume_counting();
    resume_checking_copied_files();
  } else {
    Sharing::begin();  // exec passes the positions on; at exit this only checks them
    Descriptors::for_each(
        0, INT_MAX, [](int fd) { with_known_file(fd, [&](OpenFile& file) { finish_with_file(file, fd); }); });
    count_all_pages();
    check_copied_files();
  }
  const TraceWrite write;
  if (trace_header != nullptr) trace_header->peak_descriptors = OwnFds::highest_of_program + 1;
  end_trace(ending);
}

void before_exit(int status) {
  if (const auto seen = static_cast<uint8_t>(status); seen != 0 && active() && trace_header != nullptr)
    writer.append_fact(abi::FailureFact{{}, seen, 0});
  end_image(abi::Ending::exit);
}

static void let_go_of_everything(abi::Gap reason) {
  const Lock lock;
  is_standing_down = true;
  Descriptors::for_each(0, INT_MAX, [](int fd) { with_known_file(fd, release_file); });
  note_gap(reason);
  restore_mappings_for_good(abi::Reason::mapping_changed);
  end_image(abi::Ending::stopped);
  phase = Phase::off;
  generation() = kRestarting;
  drop_all_views(abi::Reason::busy);
  dispatch::stop();
  release_signal(SIGBUS);
  OwnFds::close_all();
}

void wait_for_reads_under_way() {
  if (is_only_thread()) return;
  // One that is blocked in sendfile holds its file too, so the wait is bounded for all files together.
  const uint64_t deadline = nanoseconds(CLOCK_MONOTONIC) + 1'000'000'000;
  Descriptors::for_each(0, INT_MAX, [&](int fd) {
    const OpenFile* file = Descriptors::get(fd).file();
    if (file != nullptr && nanoseconds(CLOCK_MONOTONIC) < deadline) wait_for_other_users(file);
  });
}

void stand_down(abi::Gap reason) {
  if (!active()) return;
  let_go_of_everything(reason);
  dispatch::disarm_thread();  // not under the Lock, whose end restores the mask
  // A seccomp filter may be about to bind the other threads too, and their reads may need the Lock.
  wait_for_reads_under_way();
  release_signal(SIGSYS);
}

}  // namespace readshim::shim
