#pragma once

#include <cstdint>

namespace readshim::shim {

// See shim/abi/spare_memory.h. Asking takes about 0.1 ms.
uint64_t spare_memory();

}  // namespace readshim::shim
