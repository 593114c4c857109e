// Giving an open file its binding, swapping it, and ending it.
#pragma once

#include "shim/strategies/strategy.h"

namespace readshim::shim {

// Makes `rule` serve a file that no other thread has yet. Null leaves its reads alone. False when memory runs
// out.
bool bind(OpenFile& file, int fd, const abi::Rule* rule);
// The same for a pinned file that other threads may be reading. A read under way ends on the old binding.
// The rule must be one of the policy's, whose needs were met from the start.
bool rebind(OpenFile& file, int fd, const abi::Rule* rule);
// Gives a pinned file the rule that the switchboard has in force. Returns whether its read is to be logged.
// A switchboard comes with a trace, so no read takes the quick path, and none needs to be withdrawn.
bool follow_switchboard(const Entry& entry, OpenFile& file, int fd);

// The file's size or flags have changed, so its binding may now take reads that it declined, or the reverse.
void reconsider(OpenFile& file, int fd);
// The same, if it was declined for its size.
inline void reconsider_size(OpenFile& file, int fd) {
  if (file.current_binding().fallback == abi::Reason::too_small) reconsider(file, fd);
}

// The policy's advice, if its rule takes the file.
abi::Advice advice_for(const OpenFile& file);

// What must be done while `fd` is still the file's: before its last close, and at the end of the process.
void finish_with_file(OpenFile& file, int fd);
// Makes its bindings let go of the file itself, at once. A later read may acquire it again.
void release_file(OpenFile& file);
// Frees a file that is in no table, once no thread uses it.
void discard_file(OpenFile& file);

}  // namespace readshim::shim
