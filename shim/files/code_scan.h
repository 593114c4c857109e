// Looking for system call instructions in the code that the process has mapped. That is sound only where
// instructions have one length and are aligned: see arch::kCanScanCode.
#pragma once

namespace readshim::shim {

// Whether any code but libc's could make a system call, now or after it has been rewritten. For the only
// thread.
bool has_inline_calls();

// The kernel lets system calls through from one range of addresses, and before glibc 2.34 libpthread makes
// calls of its own at every wait. This makes the range span both libraries, if no code between them can make
// one. Call it at the start, while every gap between them is still the loader's.
void trust_thread_library();

}  // namespace readshim::shim
