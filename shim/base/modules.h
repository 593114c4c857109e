// The program and the libraries that the loader has mapped.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "shim/base/fork.h"
#include "shim/base/function_ref.h"

namespace readshim::shim {

inline std::span<const ElfW(Phdr)> segments_of(const dl_phdr_info& module) {
  return {module.dlpi_phdr, module.dlpi_phnum};
}

// The module whose ELF header is mapped at `base`, as those of libc, the loader and the vDSO are.
dl_phdr_info module_at(uint64_t base);
// The segment that holds `address`, or null.
const ElfW(Phdr) * segment_at(const dl_phdr_info& module, uint64_t address);
inline READSHIM_INHERITED std::atomic<bool> may_write_to_code{true};
// Lets `edit` store to bytes that the module at `base` has mapped read-only. False if the kernel refuses.
bool edit_module(uint64_t base, std::span<const std::byte> bytes, FunctionRef<void()> edit);
// The value of an entry of the dynamic section, or 0.
uint64_t dynamic_value(const dl_phdr_info& module, int64_t tag);

// False on musl and before glibc 2.35, and then no module is ever found.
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
// Makes null each of the module's weak references that the loader has bound, if `is_missing` says so of its
// name and address.
void clear_weak_imports(const dl_phdr_info& module, FunctionRef<bool(std::string_view, uint64_t)> is_missing);

}  // namespace readshim::shim
