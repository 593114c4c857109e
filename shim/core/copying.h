// Whether `preread` takes a mapping that the program makes, and copying it if so.
//
// The real mapping is made first, so its address and its errors are the kernel's. The copy is filled
// elsewhere, and takes its place only when it is whole.
#pragma once

#include "shim/core/mappings.h"
#include "shim/files/open_file.h"

namespace readshim::shim {

// What the request alone rules out, or Reason::none.
abi::Reason refusal_to_copy(const Access& access, const MapRequest& request);

// `range` is the real mapping, which was made with `request`. Returns why it has to stay, or Reason::none.
abi::Reason copy_mapping(const Access& access, const MapRequest& request, Range range);

void log_refusal(const Access& access, const MapRequest& request, abi::Reason reason);

}  // namespace readshim::shim
