#include "shim/core/lookups.h"

#include <dlfcn.h>

#include <algorithm>

#include "shim/abi/glob.h"
#include "shim/base/exports.h"
#include "shim/base/libc.h"
#include "shim/base/modules.h"
#include "shim/base/real.h"
#include "shim/core/guard.h"
#include "shim/core/session.h"
#include "shim/core/threads.h"
#include "shim/files/inode_notes.h"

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
  for (const link_map* module = libc().ours->l_next; module != libc().module; module = module->l_next) {
    if (module == nullptr ||
        (!libc().has_part(*module) && !is_another_copy(*module) && also_wraps(*module, ours, wrapper)))
      return false;
  }
  return redirect_in_libc(ours.name_of(wrapper), reinterpret_cast<void*>(ours.base() + wrapper.st_value));
}

// Enough of it for its Exports.
std::optional<link_map> module_of(const void* code) {
  struct Search {
    uint64_t address;
    std::optional<link_map> found;
  } search{reinterpret_cast<uint64_t>(code), std::nullopt};
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* given) {
        auto& [address, found] = *static_cast<Search*>(given);
        if (segment_at(*module, address) == nullptr) return 0;
        for (const auto& segment : segments_of(*module)) {
          if (segment.p_type != PT_DYNAMIC) continue;
          found.emplace().l_addr = module->dlpi_addr;
          found->l_ld = reinterpret_cast<ElfW(Dyn)*>(module->dlpi_addr + segment.p_vaddr);
        }
        return 1;
      },
      &search);
  return search.found;
}

// Any function may now be called past its wrapper, one that starts a thread included.
void give_up() {
  end_guard(abi::Reason::bound_to_libc);
  before_helper_thread(nullptr);
}

bool is_wrapper(const Exports& ours, const Exports::Entry& entry) {
  return ELF64_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_shndx != SHN_UNDEF && entry.st_value != 0 &&
         ours.name_of(entry) != "__asan_default_options";
}

bool has_nothing_behind(const Exports& ours, const Exports::Entry& wrapper) {
  const auto is_defined = [&](const Exports::Entry& alias) {
    return alias.st_value == wrapper.st_value && next_definition(ours.name_of(alias)) != nullptr;
  };
  return is_wrapper(ours, wrapper) && libc_function(ours.name_of(wrapper)) == nullptr &&
         std::ranges::none_of(ours.all(), is_defined);
}

}  // namespace

// The program reaches the functions of a part of glibc that it has loaded late past the wrappers.
static void look_for_late_parts() {
  if (!libc().is_split || (libc().thread_library() != nullptr && libc_function("aio_write") != nullptr))
    return;
  bool has_threads = false;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* found) {
        const std::string_view name = abi::base_name(module->dlpi_name);
        // Its threads write files for aio_write, whose wrapper was withdrawn.
        if (name == "librt.so.1" && libc_function("aio_write") == nullptr) any_file_written_unseen = true;
        if (name == "libpthread.so.0") *static_cast<bool*>(found) = true;
        return 0;
      },
      &has_threads);
  if (has_threads && libc().thread_library() == nullptr) give_up();
}

void before_lookup(const void* handle, const char* name, const void* caller) {
  if (name == nullptr || !active()) return;
  look_for_late_parts();
  const Exports ours(*libc().ours);
  const Exports::Entry* wrapper = ours.find(name);
  const bool searches_us = handle == RTLD_DEFAULT || handle == libc().first;
  if (wrapper == nullptr || (searches_us && !ours.is_old(*wrapper)) || redirect(ours, *wrapper)) return;
  // A library that wraps the function itself passes on only calls that we have seen, or will see.
  const auto module = module_of(caller);
  if (!module || !also_wraps(*module, ours, *wrapper)) give_up();
}

void before_thread_of_libpthread() {
  libc().thread_library() != nullptr ? before_helper_thread(nullptr) : give_up();
}

void before_loading(int flags, bool has_own_libc) {
  if (!active()) return;
  before_new_code();
  if (has_own_libc) return give_up();
  static READSHIM_INHERITED std::atomic<bool> has_redirected_all{false};
  if ((flags & RTLD_DEEPBIND) == 0 || !libc().is_glibc() || has_redirected_all) return;
  // It may bring libpthread with it, which has functions such as read of its own.
  if (libc().is_split && libc().thread_library() == nullptr) give_up();
  const Exports ours(*libc().ours);
  for (const Exports::Entry& wrapper : ours.all()) {
    if (is_wrapper(ours, wrapper) && libc_function(ours.name_of(wrapper)) != nullptr &&
        !redirect(ours, wrapper))
      give_up();
  }
  has_redirected_all = true;
}

void withdraw_wrappers_of_missing_functions() {
  if (libc().ours == nullptr || (libc().is_glibc() && !libc().is_split)) return;
  Exports ours(*libc().ours);
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* given) {
        const auto& exports = *static_cast<const Exports*>(given);
        clear_weak_imports(*module, [&](std::string_view name, uint64_t address) {
          const Exports::Entry* wrapper = exports.find(name);
          return wrapper != nullptr && address == exports.base() + wrapper->st_value &&
                 has_nothing_behind(exports, *wrapper);
        });
        return 0;
      },
      &ours);
  // Every loader passes over an entry that has no value.
  edit_module(ours.base(), std::as_bytes(ours.all()), [&] {
    for (const Exports::Entry& wrapper : ours.all()) {
      if (has_nothing_behind(ours, wrapper)) const_cast<Exports::Entry&>(wrapper).st_value = 0;
    }
  });
}

}  // namespace readshim::shim
