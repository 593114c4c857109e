// Checks what `stable` promises: that a file has the same size and time of change when it is closed as it
// had when it was opened. Only a logged run has anywhere to say that it had not.
#pragma once

#include "shim/files/open_file.h"

namespace readshim::shim {

// A read of the file was served under a rule that says `stable`.
void rely_on_stability(OpenFile& file);

// Call before the file is closed, and at the end of the process.
void check_stability(OpenFile& file, int fd);

// Marks the file as needing one more check for changes: a copy of a mapping outlives the descriptor.
void rely_once_more(abi::VouchedFact& fact);
void end_reliance(abi::VouchedFact& fact, bool changed);
void check_by_name(const Lock& lock, abi::VouchedFact& fact, const abi::FileFact& file, uint64_t inode);

}  // namespace readshim::shim
