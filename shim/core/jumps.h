// Long jumps and switches of context. They can change the signal mask, and a signal handler that interrupted
// the shim can leave by one, which runs no destructors.
#pragma once

#include <ucontext.h>

#include <csetjmp>

#include "shim/base/function_ref.h"

namespace readshim::shim {

// Gives up what the frames that the jump leaves behind were holding, and calls jump(target, value), perhaps
// with a copy.
void handle_long_jump(__jmp_buf_tag* target, int value, void (*jump)(__jmp_buf_tag*, int));

// setcontext and swapcontext. The frames that they leave may be resumed, and so keep what they hold.
int handle_switch(const ucontext_t* target, FunctionRef<int(const ucontext_t*)> real);

// Call before setjmp, getcontext and makecontext.
void before_saving_place(sigset_t* mask_to_fill = nullptr);
void before_saving_context(ucontext_t& context);
void before_making_context(const ucontext_t& context);

}  // namespace readshim::shim
