// The `chunk` option: small sequential reads are served from one large one.
#pragma once

#include "shim/strategies/strategy.h"

namespace readshim::shim {

inline bool wants_read_ahead(const OpenFile& file) { return file.rule->chunk != 0 && !file.writable; }

// Serves the range from the file's buffer, which `read` fills. Other requests go straight to `read`.
Served read_ahead(const Access& access, char* buffer, size_t length, uint64_t offset, ReadRange read);

}  // namespace readshim::shim
