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
// For the only thread, once SIGSYS has its handler.
bool start();
// At once, in all threads.
void stop();

// A thread that is armed from now on inherits a hidden SIGSYS if `hidden`. False if the kernel refuses.
bool arm_thread(bool hidden = false);
// Makes the thread's mask what the program takes it to be. From a handler, give its context.
void disarm_thread(ucontext_t* interrupted = nullptr);
// SIGSYS may have been blocked in a way that we could not prevent.
void hide_if_blocked();
// For the child of vfork, which is not armed and has its parent's variables.
void block_if_hidden();

// Call before libc sets a mask that it saved earlier. Returns whether SIGSYS must be taken out of it.
bool before_restoring(const sigset_t& mask);

// Around a call that passes the thread's mask on to another program.
class TrueMask {
 public:
  explicit TrueMask(bool may_change_state) : was_hidden_(may_change_state && is_hidden()) {
    if (was_hidden_) disarm_thread();
  }
  ~TrueMask() {
    if (was_hidden_ && is_on()) arm_thread();
  }
  TrueMask(const TrueMask&) = delete;
  TrueMask& operator=(const TrueMask&) = delete;

 private:
  bool was_hidden_;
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
