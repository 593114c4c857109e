#include "shim/base/real.h"

#include <sys/auxv.h>

#include <algorithm>

#include "shim/abi/words.h"
#include "shim/base/exports.h"
#include "shim/base/libc.h"
#include "shim/base/modules.h"
#include "shim/base/pool.h"
#include "shim/base/sys.h"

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

void* definition_in(const link_map& module, std::string_view name) {
  const Exports exports(module);
  return address_of(exports, exports.find(name));
}

// The first definition among the initial modules from `module` on, other than in the parts of libc.
void* definition_outside_libc(const link_map* module, const link_map* end, std::string_view name) {
  for (; module != end && module != nullptr; module = libc().next_initial(module)) {
    if (libc().has_part(*module) || is_another_copy(*module)) continue;
    if (void* found = definition_in(*module, name)) return found;
  }
  return nullptr;
}

long not_implemented() { return sys::to_libc(-ENOSYS); }

bool redirect_in(const link_map& part, std::string_view name, const void* wrapper) {
  const Exports exports(part);
  const uint64_t value = reinterpret_cast<uint64_t>(wrapper) - exports.base();
  // A library that was built against an older glibc asks for an older version.
  for (const Exports::Entry* entry = nullptr; (entry = exports.next_version(name, entry)) != nullptr;) {
    if (entry->st_value == value) continue;
    Original* original = ELF64_ST_TYPE(entry->st_info) == STT_FUNC ? originals.take() : nullptr;
    if (original == nullptr) return false;
    original->value = entry->st_value;
    original->entry = entry;
    const auto store = [&] { shared(const_cast<Exports::Entry*>(entry)->st_value).store(value, kRelease); };
    if (!edit_module(part.l_addr, std::as_bytes(std::span(entry, 1)), store)) return false;
  }
  return true;
}

}  // namespace

bool is_another_copy(const link_map& module) {
  return &module != libc().ours && &module != libc().first && Exports(module).own_name() == "libreadshim.so";
}

void* Symbol::resolve(const char* name) {
  void* found = next_definition(name);
  if (found == nullptr) return reinterpret_cast<void*>(not_implemented);
  if (found != libc_function(name)) is_wrapped_further = true;
  cached.store(found, kRelease);
  return found;
}

void* next_definition(std::string_view name) {
  const Libc& known = libc();
  const link_map* after_us = known.ours != nullptr ? known.next_initial(known.ours) : nullptr;
  void* found = known.comes_first ? nullptr : definition_outside_libc(after_us, known.module, name);
  if (found == nullptr) found = libc_function(name);
  // Other libraries supply what musl lacks, such as swapcontext.
  return found != nullptr ? found : definition_outside_libc(after_us, nullptr, name);
}

// libpthread has copies of read, write and others. Those in libc itself do the same, and make their system
// calls from code that the guard trusts.
void* libc_function(std::string_view name) {
  const Libc& known = libc();
  if (known.module == nullptr) return nullptr;
  if (void* found = definition_in(*known.module, name)) return found;
  // From 1.2.4, musl has names such as fstat64 only as a rule in its loader.
  if (known.is_musl() && name.ends_with("64"))
    return definition_in(*known.module, abi::before(name, name.size() - 2));
  for (const link_map* part = known.first; known.is_split && part != nullptr;
       part = known.next_initial(part)) {
    if (void* found = known.has_part(*part) ? definition_in(*part, name) : nullptr) return found;
  }
  return nullptr;
}

void* find_import(std::string_view name) {
  void* found = definition_outside_libc(libc().first, libc().module, name);
  return found != nullptr ? found : libc_function(name);
}

bool redirect_in_libc(std::string_view name, const void* wrapper) {
  const Lock lock;
  for (const link_map* part = libc().first; part != nullptr; part = libc().next_initial(part)) {
    if (libc().has_part(*part) && !redirect_in(*part, name, wrapper)) return false;
  }
  return true;
}

}  // namespace readshim::shim
