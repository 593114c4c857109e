#include "shim/base/libc.h"

#include <sys/auxv.h>

#include <algorithm>
#include <array>

#include "shim/abi/words.h"
#include "shim/base/atomics.h"
#include "shim/base/exports.h"
#include "shim/base/modules.h"

// Both are the loader's. A strong reference would make this library need glibc's loader by name.
#pragma GCC visibility push(default)
[[gnu::weak]] extern r_debug glibc_modules asm("_r_debug");
[[gnu::weak]] extern r_debug* musl_modules asm("_dl_debug_addr");
#pragma GCC visibility pop

namespace readshim::shim {
namespace {

READSHIM_INHERITED Libc found;
READSHIM_INHERITED std::atomic<bool> has_looked{false};

const r_debug* list_of_modules() {
  if (&glibc_modules != nullptr) return &glibc_modules;
  if (&musl_modules != nullptr) return musl_modules;
  // Any other loader still leaves its list where debuggers look: in the program, which it visits first.
  uint64_t list = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* program, size_t, void* result) {
        *static_cast<uint64_t*>(result) = dynamic_value(*program, DT_DEBUG);
        return 1;
      },
      &list);
  return reinterpret_cast<const r_debug*>(list);
}

Libc::Kind kind_of(const link_map& module, uint64_t loader_base) {
  const Exports exports(module);
  if (&glibc_modules != nullptr && exports.own_name() == "libc.so.6" &&
      exports.find("gnu_get_libc_version") != nullptr)
    return Libc::Kind::glibc;
  // musl is its own loader.
  const bool is_musl = &musl_modules != nullptr && module.l_addr == loader_base &&
                       exports.find("__libc_start_main") != nullptr;
  return is_musl ? Libc::Kind::musl : Libc::Kind::unknown;
}

Libc look() {
  Libc seen;
  const r_debug* list = list_of_modules();
  if (list == nullptr) return seen;
  seen.loader_base = list->r_ldbase;
  seen.first = list->r_map;
  for (const link_map* module = seen.first; module != nullptr; module = module->l_next) {
    seen.last_initial = module;
    if (module->l_ld == _DYNAMIC) {
      seen.ours = module;
      seen.comes_first = seen.module != nullptr;
    }
    if (seen.module != nullptr) continue;
    seen.kind = kind_of(*module, seen.loader_base);
    if (seen.kind != Libc::Kind::unknown) seen.module = module;
  }
  seen.is_split = seen.is_glibc() && Exports(*seen.module).find("pthread_create") == nullptr;
  return seen;
}

}  // namespace

// The first wrapper that is called comes here, and so before the program has loaded a library or started a
// thread.
const Libc& libc() {
  if (rarely(!has_looked.load(kAcquire))) {
    found = look();
    has_looked.store(true, kRelease);
  }
  return found;
}

bool Libc::has_part(const link_map& other) const {
  if (&other == module) return true;
  if (!is_split) return false;
  const std::string_view name = Exports(other).own_name();
  return name == "libpthread.so.0" || name == "librt.so.1" || name == "libdl.so.2" ||
         name == "libutil.so.1" || name == "libanl.so.1";
}

bool Libc::has_code_at(uint64_t address) const {
  const auto holds_it = [&](uint64_t base) { return segment_at(module_at(base), address) != nullptr; };
  if (std::ranges::any_of(std::array{module->l_addr, loader_base, getauxval(AT_SYSINFO_EHDR), ours->l_addr},
                          holds_it))
    return true;
  for (const link_map* other = first; is_split && other != nullptr; other = next_initial(other)) {
    if (has_part(*other) && holds_it(other->l_addr)) return true;
  }
  return false;
}

const link_map* Libc::thread_library() const {
  for (const link_map* other = first; is_split && other != nullptr; other = next_initial(other)) {
    if (Exports(*other).own_name() == "libpthread.so.0") return other;
  }
  return nullptr;
}

}  // namespace readshim::shim
