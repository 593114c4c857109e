// Signal actions, and everything that can change a thread's signal mask.
#include "shim/base/dispatch.h"
#include "shim/base/dispositions.h"
#include "shim/core/jumps.h"
#include "shim/core/signals.h"
#include "shim/intercept/intercept.h"

namespace readshim::shim {

INTERCEPT(int, sigaction, (int signal, const struct sigaction* action, struct sigaction* previous)) {
  return static_cast<int>(
      handle_sigaction(signal, action, previous, [&] { return real_sigaction()(signal, action, previous); }));
}
INTERCEPT_ALIAS(sigaction, __sigaction)

INTERCEPT(sighandler_t, signal, (int signal, sighandler_t handler)) {
  return handle_signal(signal, handler, SA_RESTART, [&] { return real_signal()(signal, handler); });
}
INTERCEPT_ALIAS(signal, bsd_signal)
INTERCEPT_ALIAS(signal, ssignal)

INTERCEPT(sighandler_t, __sysv_signal, (int signal, sighandler_t handler)) {
  return handle_signal(signal, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER),
                       [&] { return real___sysv_signal()(signal, handler); });
}
INTERCEPT_ALIAS(__sysv_signal, sysv_signal)

INTERCEPT(sighandler_t, sigset, (int signal, sighandler_t handler)) {
  before_foreign_disposition(signal);
  if (signal == SIGSYS) dispatch::disarm_thread();
  return handle_simple_disposition(signal, handler, [&] {
    const sighandler_t previous = real_sigset()(signal, handler);
    forget_bus_mask();  // it also blocks or unblocks the signal
    return previous;
  });
}

INTERCEPT(int, sigignore, (int signal)) {
  before_foreign_disposition(signal);
  return real_sigignore()(signal);
}

#define INTERCEPT_MASK_CHANGE(name)                                                                       \
  INTERCEPT(int, name, (int how, const uint64_t* set, uint64_t* previous)) {                              \
    return static_cast<int>(handle_mask_change(                                                           \
        how, set, previous, [&](const uint64_t* given) { return real_##name()(how, given, previous); })); \
  }
INTERCEPT_MASK_CHANGE(sigprocmask)
INTERCEPT_MASK_CHANGE(pthread_sigmask)

// These take and return the first 32 signals of a mask.
#define INTERCEPT_OLD_MASK_CHANGE(name, how)                                          \
  INTERCEPT(int, name, (unsigned mask)) {                                             \
    const uint64_t set = mask;                                                        \
    uint64_t previous = 0;                                                            \
    handle_mask_change(how, &set, &previous, [&](const uint64_t* given) {             \
      previous = static_cast<unsigned>(real_##name()(static_cast<unsigned>(*given))); \
      return 0;                                                                       \
    });                                                                               \
    return static_cast<int>(previous);                                                \
  }
INTERCEPT_OLD_MASK_CHANGE(sigblock, SIG_BLOCK)
INTERCEPT_OLD_MASK_CHANGE(sigsetmask, SIG_SETMASK)

#define INTERCEPT_ONE_SIGNAL(name, how)                                                         \
  INTERCEPT(int, name, (int signal)) {                                                          \
    const uint64_t set = signal == SIGSYS ? dispatch::kSigsys : 0;                              \
    return static_cast<int>(handle_mask_change(how, &set, nullptr, [&](const uint64_t* given) { \
      return *given == set ? real_##name()(signal) : 0;                                         \
    }));                                                                                        \
  }
INTERCEPT_ONE_SIGNAL(sighold, SIG_BLOCK)
INTERCEPT_ONE_SIGNAL(sigrelse, SIG_UNBLOCK)

INTERCEPT(int, sigsuspend, (long mask)) {
  return static_cast<int>(handle_masked_wait(mask, [](long given) { return real_sigsuspend()(given); }));
}
INTERCEPT_ALIAS(sigsuspend, __sigsuspend)

INTERCEPT(void, siglongjmp, (__jmp_buf_tag * target, int value)) {
  handle_long_jump(target, value, real_siglongjmp());
}
INTERCEPT_ALIAS(siglongjmp, longjmp)
INTERCEPT_ALIAS(siglongjmp, _longjmp)

INTERCEPT(void, __longjmp_chk, (__jmp_buf_tag * target, int value)) {
  handle_long_jump(target, value, real___longjmp_chk());
}

INTERCEPT_BEFORE(setjmp) { before_saving_place(&reinterpret_cast<__jmp_buf_tag*>(a)->__saved_mask); }
INTERCEPT_BEFORE(_setjmp) { before_saving_place(); }
INTERCEPT_BEFORE(__sigsetjmp) {
  before_saving_place(static_cast<int>(b) != 0 ? &reinterpret_cast<__jmp_buf_tag*>(a)->__saved_mask
                                               : nullptr);
}
READSHIM_FRAMELESS_WRAPPER(sigsetjmp, readshim_enter___sigsetjmp);  // musl's name

INTERCEPT_BEFORE(getcontext) { before_saving_context(*reinterpret_cast<ucontext_t*>(a)); }
INTERCEPT_BEFORE(makecontext) { before_making_context(*reinterpret_cast<const ucontext_t*>(a)); }

INTERCEPT(int, setcontext, (const ucontext_t* target)) {
  return handle_switch(target, [](const ucontext_t* given) { return real_setcontext()(given); });
}

INTERCEPT(int, swapcontext, (ucontext_t * saved, const ucontext_t* target)) {
  return handle_switch(target, [&](const ucontext_t* given) { return real_swapcontext()(saved, given); });
}

}  // namespace readshim::shim
