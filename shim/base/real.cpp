#include "shim/base/real.h"

#include <sys/auxv.h>

#include <algorithm>

#include "shim/base/exports.h"
#include "shim/base/modules.h"
#include "shim/base/pool.h"

namespace readshim::shim {
namespace {

// What an entry of libc's table held before it was redirected.
struct Original {
  std::atomic<const Exports::Entry*> entry{nullptr};
  uint64_t value = 0;
};
READSHIM_INHERITED Pool<Original> originals;

void* address_of(const Exports& exports, const Exports::Entry* entry) {
  if (entry == nullptr) return nullptr;
  uint64_t value = shared(const_cast<Exports::Entry*>(entry)->st_value).load(kAcquire);
  originals.for_each(
      [&](const Original& original) { value = original.entry == entry ? original.value : value; });
  auto* address = reinterpret_cast<void*>(exports.base() + value);
  if (ELF64_ST_TYPE(entry->st_info) != STT_GNU_IFUNC) return address;
  return reinterpret_cast<void* (*)(uint64_t)>(address)(getauxval(AT_HWCAP));
}

}  // namespace

void* Symbol::resolve(const char* name) {
  bool past_us = false;
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    const Exports exports(*module);
    void* found = past_us || exports.is_libc() ? address_of(exports, exports.find(name)) : nullptr;
    if (found != nullptr || exports.is_libc()) {
      if (!exports.is_libc()) is_wrapped_further = true;
      cached.store(found, kRelease);
      return found;
    }
    past_us = past_us || module->l_ld == _DYNAMIC;
  }
  return nullptr;
}

void* libc_function(std::string_view name) {
  const link_map* libc = libc_module();
  if (libc == nullptr) return nullptr;
  const Exports exports(*libc);
  return address_of(exports, exports.find(name));
}

bool redirect_in_libc(std::string_view name, const void* wrapper) {
  const link_map& libc = *libc_module();
  const Exports exports(libc);
  const uint64_t value = reinterpret_cast<uint64_t>(wrapper) - exports.base();
  const Lock lock;
  // A library that was built against an older glibc asks for an older version.
  for (const Exports::Entry* entry = nullptr; (entry = exports.next_version(name, entry)) != nullptr;) {
    if (entry->st_value == value) continue;
    Original* original = ELF64_ST_TYPE(entry->st_info) == STT_FUNC ? originals.take() : nullptr;
    if (original == nullptr) return false;
    original->value = entry->st_value;
    original->entry = entry;
    if (!store_in_module(libc.l_addr, &entry->st_value, value)) return false;
  }
  return true;
}

}  // namespace readshim::shim
