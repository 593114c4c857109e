// What a file is called: in the trace, and for the policy's globs.
#pragma once

#include "shim/files/identify.h"

namespace readshim::shim {

// Gives an identified file its fact and id in the trace. Returns the rule that takes it, or null.
const abi::Rule* name_file(const Entry& entry, int fd, const Opening* opening, OpenFile& file);

// The id in the trace of a path that could not be opened.
uint32_t name_missing_file(const Entry& entry, const Opening& opening);

// The trace keeps the largest size that a file was seen to have.
void record_size(const OpenFile& file);

// A fact that names the file by itself, without reference to its folder's.
abi::FileFact* self_contained_fact(const Entry& entry, int fd, const OpenFile& file);
// Copies a self-contained fact from the parent's trace into a forked child's.
abi::FileFact* inherit_fact(const abi::FileFact& fact, uint64_t birth_ns);

// For a new session on standby. A file that is open then is named when it is first read.
void start_naming_afresh();

}  // namespace readshim::shim
