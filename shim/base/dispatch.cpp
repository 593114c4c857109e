#include "shim/base/dispatch.h"

#include "shim/abi/kernel.h"
#include "shim/base/libc.h"
#include "shim/base/lock.h"
#include "shim/base/modules.h"
#include "shim/base/real.h"
#include "shim/base/sys.h"
#include "shim/base/threading.h"

namespace readshim::shim::dispatch {
namespace {

constexpr int kOff = 0, kOn = 1;
constexpr size_t kLastWord = sizeof(sigset_t) / sizeof(uint64_t) - 1;
constexpr uint64_t kMark = 0x6e65'6464'6968'7973;

// How many traps may have been raised while this thread was armed, and not been handled yet.
READSHIM_THREAD_LOCAL uint8_t late_traps = 0;
READSHIM_INHERITED std::atomic<bool> has_stopped_among_threads{false};

// The code from which calls are let through.
READSHIM_INHERITED uint64_t libc_begin = 0;
READSHIM_INHERITED uint64_t libc_length = 0;

bool ask_kernel() {
  return sys::call(SYS_prctl, abi::kDispatchOption, kOn, libc_begin, libc_length, &selector) == 0;
}

}  // namespace

bool is_available() { return sys::call(SYS_prctl, abi::kDispatchOption, kOff) == 0; }

void trust(uint64_t begin, uint64_t length) {
  libc_begin = begin;
  libc_length = length;
}

bool start() {
  void* gate = libc_function("syscall");
  if (gate == nullptr) return false;
  const uint64_t base = libc().module->l_addr;
  const auto* code = segment_at(module_at(base), reinterpret_cast<uint64_t>(gate));
  if (code == nullptr) return false;
  if (libc_length == 0) trust(base + code->p_vaddr, code->p_memsz);
  sys::gate = reinterpret_cast<long (*)(long, ...)>(gate);
  selector = kOn;
  if (!arm_thread(is_hidden())) stop();
  return is_on();
}

void stop() {
  if (selector.exchange(kOff) == kOn && !is_only_thread()) has_stopped_among_threads = true;
}

// Nothing shows that the kernel is about to signal another thread, but that thread is ready to run.
void let_traps_arrive() {
  timespec left{0, 100'000'000};
  if (!has_stopped_among_threads.exchange(false)) return;
  while (sys::call(SYS_nanosleep, &left, &left) == -EINTR) {
  }
}

// The handler of another signal can run first, and disarm the thread. If the trap was the program's own
// after all, it only comes again when the call is repeated.
bool claim_trap() {
  if (is_armed) return true;
  return late_traps > 0 && late_traps-- > 0;
}

bool arm_thread(bool hidden) {
  set_hidden(hidden);
  is_armed = true;
  hide_if_blocked();
  if (is_on() && ask_kernel()) return true;
  disarm_thread();
  return !is_on();
}

void disarm_thread() {
  if (!is_armed) return;
  sys::call(SYS_prctl, abi::kDispatchOption, kOff);
  constexpr uint8_t kDeepestNesting = 8;
  late_traps = kDeepestNesting;
  is_armed = false;
  block_if_hidden();
  set_hidden(false);
}

void hide_if_blocked() {
  if (!must_hide()) return;
  const uint64_t before = hidden_mask & kSigsys;
  sys::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &kSigsys, &hidden_mask, sizeof kSigsys);
  hidden_mask |= before;
}

void block_if_hidden() {
  if (is_hidden()) sys::call(SYS_rt_sigprocmask, SIG_BLOCK, &kSigsys, nullptr, sizeof kSigsys);
}

void set_blocked(bool blocked) {
  if (is_armed) return set_hidden(blocked);
  sys::call(SYS_rt_sigprocmask, blocked ? SIG_BLOCK : SIG_UNBLOCK, &kSigsys, nullptr, sizeof kSigsys);
}

// libc saves the real mask, which lacks a hidden SIGSYS, in the first word of a set. So the last word gets a
// mark. It depends on the mask, and so is void if the program changes that before it is restored.
void before_saving(sigset_t& mask) {
  if (!is_armed) return;
  uint64_t real = 0;
  if (is_hidden()) sys::call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &real, sizeof real);
  mask.__val[kLastWord] = is_hidden() ? real ^ kMark : 0;
}

bool before_restoring(const sigset_t& mask) {
  if (!must_hide()) {
    disarm_thread();
    return false;
  }
  const bool is_named = sigismember(&mask, SIGSYS) == 1;
  set_hidden(is_named || mask.__val[kLastWord] == (mask.__val[0] ^ kMark));
  return is_named;
}

InHandler::InHandler(ucontext_t* interrupted) : interrupted_(interrupted) {
  if (interrupted == nullptr) return;
  if (is_hidden()) sigaddset(&interrupted->uc_sigmask, SIGSYS);
  armed_here_ = is_on() && !is_armed;
  if (armed_here_) {
    arm_thread();
  } else {
    hide_if_blocked();
  }
}

InHandler::~InHandler() {
  if (interrupted_ == nullptr) return;
  if (armed_here_) disarm_thread();
  set_hidden(must_hide() && sigismember(&interrupted_->uc_sigmask, SIGSYS) == 1);
  if (is_hidden()) sigdelset(&interrupted_->uc_sigmask, SIGSYS);
}

READSHIM_IN_CHILD(release, arm_the_child) {
  if (must_hide()) ask_kernel();  // it cannot be refused what its parent was granted
}

}  // namespace readshim::shim::dispatch
