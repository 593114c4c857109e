// Syscall user dispatch: the kernel raises SIGSYS in place of any system call that is made outside libc.
//
// Each thread must ask for that itself, and is then *armed*. One byte, which all threads share, turns it off
// again. While it is on, the shim's own calls go through libc's syscall().
//
// The kernel kills a thread that has SIGSYS blocked when it raises one. So an armed thread never really
// blocks it. If the program asks to, the shim only notes that, and shows it in every mask that the program
// reads. The signal is then *hidden*.
#pragma once

#include <csignal>
#include <cstdint>

#include "shim/base/atomics.h"
#include "shim/base/fork.h"

namespace readshim::shim::dispatch {

inline constexpr int kSignalCode = 2;  // SYS_USER_DISPATCH
inline constexpr uint64_t kSigsys = uint64_t{1} << (SIGSYS - 1);

inline READSHIM_INHERITED std::atomic<char> selector{0};
inline READSHIM_THREAD_LOCAL bool is_armed = false;
// Only its SIGSYS bit counts. It is a whole mask, so that the kernel can fill it in as it unblocks the
// signal.
inline READSHIM_THREAD_LOCAL uint64_t hidden_mask = 0;

inline bool is_on() { return selector.load(kRelaxed) != 0; }
inline bool must_hide() { return is_armed && is_on(); }
inline bool is_hidden() { return (hidden_mask & kSigsys) != 0; }
inline void set_hidden(bool hidden) { hidden_mask = hidden ? kSigsys : 0; }

// Whether this kernel has it.
bool is_available();
// Sets the one range of addresses that counts as libc. It must hold libc's own code, which is the default.
void trust(uint64_t begin, uint64_t length);
// For the only thread, once SIGSYS has its handler.
bool start();
// At once, in all threads.
void stop();
// Call after stop(), before SIGSYS loses our handler.
void let_traps_arrive();
// Whether a SIGSYS that dispatch has raised in this thread is ours, and not for a program that uses it too.
bool claim_trap();

// A thread that is armed from now on inherits a hidden SIGSYS if `hidden`. False if the kernel refuses.
bool arm_thread(bool hidden = false);
// Makes the thread's mask what the program takes it to be.
void disarm_thread();
// SIGSYS may have been blocked in a way that we could not prevent.
void hide_if_blocked();
// For the child of vfork, which is not armed and has its parent's variables.
void block_if_hidden();

// Sets whether the program has SIGSYS blocked, in whichever way is now in force.
void set_blocked(bool blocked);

// Call before libc saves the thread's mask in this set.
void before_saving(sigset_t& mask);
// Call before libc sets a mask that it saved earlier. Returns whether SIGSYS must be taken out of it.
bool before_restoring(const sigset_t& mask);

// Around a call for which the thread's real mask must be the program's own: one that passes the mask on to
// another program, or in which libc blocks every signal.
class Disarmed {
 public:
  explicit Disarmed(bool wanted = true) : was_armed_(wanted && is_armed) {
    if (was_armed_) disarm_thread();
  }
  ~Disarmed() {
    if (was_armed_ && is_on()) arm_thread();
  }
  Disarmed(const Disarmed&) = delete;
  Disarmed& operator=(const Disarmed&) = delete;

 private:
  bool was_armed_;
};

// Around one of the program's signal handlers, for which the kernel changes the mask and changes it back.
class InHandler {
 public:
  explicit InHandler(ucontext_t* interrupted);
  ~InHandler();
  InHandler(const InHandler&) = delete;
  InHandler& operator=(const InHandler&) = delete;

 private:
  ucontext_t* interrupted_;
  bool armed_here_ = false;
};

}  // namespace readshim::shim::dispatch
