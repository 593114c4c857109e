// The program and the libraries that the loader has mapped.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "shim/base/fork.h"

namespace readshim::shim {

inline std::span<const ElfW(Phdr)> segments_of(const dl_phdr_info& module) {
  return {module.dlpi_phdr, module.dlpi_phnum};
}

// The module whose ELF header is mapped at `base`, as those of libc, the loader and the vDSO are.
dl_phdr_info module_at(uint64_t base);
// The segment that holds `address`, or null.
const ElfW(Phdr) * segment_at(const dl_phdr_info& module, uint64_t address);
inline READSHIM_INHERITED std::atomic<bool> may_write_to_code{true};
// Stores to a page that the module at `base` has mapped read-only. False if the kernel refuses.
bool store_in_module(uint64_t base, const uint64_t* place, uint64_t value);

// Calls dlsym: only from a constructor. False before glibc 2.35, and then no module is ever found.
bool start_finding_modules();

// These two take no lock. The loader's would deadlock with a thread that waits for the program while it holds
// it, and would stay taken in a forked child.
// The module at an address. It must stay loaded, as one does that is on the caller's stack.
std::optional<dl_phdr_info> find_module(const void* address);
// A number that changes when the module at an address is unloaded.
uint64_t module_fingerprint(const void* address);

std::string_view build_id(const dl_phdr_info& module);

// Whether the loader made the page read-only, as it must be left. Takes the loader's lock.
bool is_protected(uint64_t page);

// Makes one module's calls of a function go to another. True also if it makes no such call.
bool redirect_import(const dl_phdr_info& module, std::string_view name, void* replacement);

}  // namespace readshim::shim
