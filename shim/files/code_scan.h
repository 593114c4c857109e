// Looking for system call instructions in the code that the process has mapped. That is sound only where
// instructions have one length and are aligned: see arch::kCanScanCode.
#pragma once

namespace readshim::shim {

// Whether any code but libc's could make a system call, now or after it has been rewritten. For the only
// thread.
bool has_inline_calls();

}  // namespace readshim::shim
