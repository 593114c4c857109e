#include "shim/core/lookups.h"

#include <dlfcn.h>

#include <algorithm>

#include "shim/base/exports.h"
#include "shim/base/real.h"
#include "shim/core/guard.h"
#include "shim/core/session.h"

namespace readshim::shim {
namespace {

// Whether `module` defines the function by any of the names that our one wrapper has.
bool also_wraps(const link_map& module, const Exports& ours, const Exports::Entry& wrapper) {
  const Exports theirs(module);
  return std::ranges::any_of(ours.all(), [&](const Exports::Entry& alias) {
    return alias.st_value == wrapper.st_value && theirs.find(ours.name_of(alias)) != nullptr;
  });
}

bool redirect(const Exports& ours, const Exports::Entry& wrapper) {
  const link_map* libc = libc_module();
  for (const link_map* module = own_module()->l_next; module != libc; module = module->l_next) {
    if (module == nullptr || also_wraps(*module, ours, wrapper)) return false;
  }
  return redirect_in_libc(ours.name_of(wrapper), reinterpret_cast<void*>(ours.base() + wrapper.st_value));
}

const link_map* module_of(const void* code) {
  Dl_info ignored{};
  void* module = nullptr;
  return dladdr1(code, &ignored, &module, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(module) : nullptr;
}

}  // namespace

void before_lookup(const void* handle, const char* name, const void* caller) {
  if (name == nullptr || !active()) return;
  const Exports ours(*own_module());
  const Exports::Entry* wrapper = ours.find(name);
  const bool searches_us = handle == RTLD_DEFAULT || handle == _r_debug.r_map;
  if (wrapper == nullptr || (searches_us && !ours.is_old(*wrapper)) || redirect(ours, *wrapper)) return;
  // A library that wraps the function itself passes on only calls that we have seen, or will see.
  const link_map* module = module_of(caller);
  if (module == nullptr || !also_wraps(*module, ours, *wrapper)) end_guard(abi::Reason::bound_to_libc);
}

void before_loading(int flags, bool has_own_libc) {
  if (!active()) return;
  before_new_code();
  if (has_own_libc) return end_guard(abi::Reason::bound_to_libc);
  static READSHIM_INHERITED std::atomic<bool> has_redirected_all{false};
  if ((flags & RTLD_DEEPBIND) == 0 || has_redirected_all) return;
  const Exports ours(*own_module());
  for (const Exports::Entry& wrapper : ours.all()) {
    const bool is_ours = ELF64_ST_TYPE(wrapper.st_info) == STT_FUNC && wrapper.st_shndx != SHN_UNDEF;
    if (is_ours && libc_function(ours.name_of(wrapper)) != nullptr && !redirect(ours, wrapper))
      end_guard(abi::Reason::bound_to_libc);
  }
  has_redirected_all = true;
}

}  // namespace readshim::shim
