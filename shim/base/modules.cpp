#include "shim/base/modules.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "shim/base/hash.h"
#include "shim/base/libc.h"
#include "shim/base/real.h"
#include "shim/base/sys.h"

namespace readshim::shim {
namespace {

// glibc's struct dl_find_object, which older headers lack.
struct FoundObject {
  uint64_t flags;
  uint64_t begin;
  uint64_t end;
  const link_map* map;
  uint64_t unwind_table;
  std::array<uint64_t, 7> reserved;
};
using FindObject = int (*)(const void*, FoundObject*);
READSHIM_INHERITED FindObject find_object = nullptr;

std::optional<FoundObject> object_at(const void* address) {
  FoundObject found{};
  if (find_object == nullptr || find_object(address, &found) != 0) return std::nullopt;
  return found;
}

// The loader adds the base to these, unless the section is read-only.
template <class T>
const T* dynamic_table(const dl_phdr_info& module, int64_t tag) {
  const uint64_t value = dynamic_value(module, tag);
  return reinterpret_cast<const T*>(value < module.dlpi_addr ? module.dlpi_addr + value : value);
}

bool store_in_slot(uint64_t slot, void* value) {
  const uint64_t page = round_down(slot, sys::page_size());
  if (sys::call(SYS_mprotect, page, 1, PROT_READ | PROT_WRITE) != 0) return false;
  *reinterpret_cast<void**>(slot) = value;
  if (is_protected(page)) sys::call(SYS_mprotect, page, 1, PROT_READ);
  return true;
}

}  // namespace

uint64_t dynamic_value(const dl_phdr_info& module, int64_t tag) {
  for (const auto& segment : segments_of(module)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(module.dlpi_addr + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

dl_phdr_info module_at(uint64_t base) {
  dl_phdr_info module{};
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(base);
  if (header == nullptr || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return module;
  module.dlpi_addr = base;
  module.dlpi_phdr = reinterpret_cast<const ElfW(Phdr)*>(base + header->e_phoff);
  module.dlpi_phnum = header->e_phnum;
  return module;
}

const ElfW(Phdr) * segment_at(const dl_phdr_info& module, uint64_t address) {
  for (const auto& segment : segments_of(module)) {
    if (segment.p_type == PT_LOAD && address - module.dlpi_addr - segment.p_vaddr < segment.p_memsz)
      return &segment;
  }
  return nullptr;
}

bool edit_module(uint64_t base, std::span<const std::byte> bytes, FunctionRef<void()> edit) {
  const auto address = reinterpret_cast<uint64_t>(bytes.data());
  const auto* segment = segment_at(module_at(base), address);
  if (segment == nullptr || (segment->p_flags & PF_W) != 0) return false;
  // Other threads may be running code in the same page.
  const int protection = PROT_READ | ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  if ((protection & PROT_EXEC) != 0 && !may_write_to_code) return false;
  const uint64_t page = round_down(address, sys::page_size());
  const uint64_t length = address + bytes.size() - page;
  if (sys::call(SYS_mprotect, page, length, protection | PROT_WRITE) != 0) return false;
  edit();
  sys::call(SYS_mprotect, page, length, protection);
  return true;
}

// Some versions have it in the loader, which comes after libc.
bool start_finding_modules() {
  find_object = reinterpret_cast<FindObject>(next_definition("_dl_find_object"));
  return find_object != nullptr;
}

std::optional<dl_phdr_info> find_module(const void* address) {
  const auto found = object_at(address);
  if (!found) return std::nullopt;
  dl_phdr_info module{};
  module.dlpi_addr = found->map->l_addr;
  module.dlpi_name = found->map->l_name;
  // A module with gaps may be reported in pieces. Its header is at its base, unless it has a fixed address.
  for (const uint64_t start : {module.dlpi_addr, found->begin}) {
    const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(start);
    if (!sys::is_readable(header) || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) continue;
    module.dlpi_phdr = reinterpret_cast<const ElfW(Phdr)*>(start + header->e_phoff);
    module.dlpi_phnum = header->e_phnum;
    break;
  }
  // The program's own headers may lie anywhere.
  if (found->map == libc().first && getauxval(AT_BASE) != 0) {
    module.dlpi_phdr = reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR));
    module.dlpi_phnum = static_cast<ElfW(Half)>(getauxval(AT_PHNUM));
  }
  if (!sys::is_readable(module.dlpi_phdr)) return std::nullopt;
  return module;
}

uint64_t module_fingerprint(const void* address) {
  const auto found = object_at(address);
  return found ? mix(mix(mix(found->begin, found->end), found->unwind_table),
                     reinterpret_cast<uint64_t>(found->map))
               : 0;
}

std::string_view build_id(const dl_phdr_info& module) {
  for (const auto& segment : segments_of(module)) {
    if (segment.p_type != PT_NOTE) continue;
    const uint64_t alignment = std::max<uint64_t>(segment.p_align, 4);
    const auto* notes = reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr);
    for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const uint64_t body = round_up(at + sizeof *note + note->n_namesz, alignment);
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4) return {notes + body, note->n_descsz};
      at = round_up(body + note->n_descsz, alignment);
    }
  }
  return {};
}

bool is_protected(uint64_t page) {
  const auto protects = [](dl_phdr_info* module, size_t, void* data) {
    const uint64_t wanted = *static_cast<uint64_t*>(data);
    return static_cast<int>(std::ranges::any_of(segments_of(*module), [&](const auto& segment) {
      const uint64_t begin = module->dlpi_addr + segment.p_vaddr;
      return segment.p_type == PT_GNU_RELRO && wanted >= round_down(begin, sys::page_size()) &&
             wanted < round_down(begin + segment.p_memsz, sys::page_size());
    }));
  };
  return dl_iterate_phdr(protects, &page) != 0;
}

bool redirect_import(const dl_phdr_info& module, std::string_view name, void* replacement) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(module, DT_SYMTAB);
  const auto* names = dynamic_table<char>(module, DT_STRTAB);
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const size_t count = dynamic_value(module, size) / sizeof(ElfW(Rela));
    for (const auto& entry : std::span(dynamic_table<ElfW(Rela)>(module, table), count)) {
      if (name != names + symbols[ELF64_R_SYM(entry.r_info)].st_name) continue;
      if (!store_in_slot(module.dlpi_addr + entry.r_offset, replacement)) return false;
    }
  }
  return true;
}

void clear_weak_imports(const dl_phdr_info& module,
                        FunctionRef<bool(std::string_view, uint64_t)> is_missing) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(module, DT_SYMTAB);
  const auto* names = dynamic_table<char>(module, DT_STRTAB);
  const std::span all(dynamic_table<ElfW(Rela)>(module, DT_RELA),
                      dynamic_value(module, DT_RELASZ) / sizeof(ElfW(Rela)));
  // The entries that name no symbol come first, and a large program has very many.
  for (const auto& entry : all.subspan(std::min(all.size(), dynamic_value(module, DT_RELACOUNT)))) {
    const auto& symbol = symbols[ELF64_R_SYM(entry.r_info)];
    const uint64_t slot = module.dlpi_addr + entry.r_offset;
    if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_WEAK &&
        is_missing(names + symbol.st_name, *reinterpret_cast<const uint64_t*>(slot)))
      store_in_slot(slot, nullptr);
  }
}

}  // namespace readshim::shim
