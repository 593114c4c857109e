#include "shim/base/exports.h"

#include <algorithm>

namespace readshim::shim {

Exports::Exports(const link_map& module) : base_(module.l_addr) {
  for (const ElfW(Dyn)* entry = module.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    // The loader adds the base to these addresses, unless the section is read-only.
    const uint64_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < base_ ? base_ : 0);
    if (entry->d_tag == DT_SYMTAB) symbols_ = reinterpret_cast<const Entry*>(address);
    if (entry->d_tag == DT_STRTAB) names_ = reinterpret_cast<const char*>(address);
    if (entry->d_tag == DT_VERSYM) versions_ = reinterpret_cast<const uint16_t*>(address);
    if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = reinterpret_cast<const uint32_t*>(address);
    if (entry->d_tag == DT_HASH) old_hash_ = reinterpret_cast<const uint32_t*>(address);
    if (entry->d_tag == DT_SONAME) own_name_ = entry->d_un.d_val;
  }
}

const Exports::Entry* Exports::find(std::string_view name) const {
  const Entry* current = find(name, false);
  return current != nullptr ? current : find(name, true);
}

bool Exports::is_old(const Entry& entry) const {
  constexpr uint16_t kOlderVersion = 0x8000;
  return versions_ != nullptr && (versions_[&entry - symbols_] & kOlderVersion) != 0;
}

std::span<const Exports::Entry> Exports::all() const {
  if (gnu_hash_ == nullptr) return {symbols_, old_hash_ != nullptr ? old_hash_[1] : 0};
  uint32_t last = 0;
  for (const uint32_t first : buckets()) last = std::max(last, first);
  if (last == 0) return {};
  while ((link_of(last) & 1) == 0) ++last;
  return {symbols_ + gnu_hash_[1], symbols_ + last + 1};
}

const Exports::Entry* Exports::find(std::string_view name, bool may_be_old, const Entry* after) const {
  const auto is_wanted = [&](const Entry& entry) {
    return (after == nullptr || &entry > after) && defines(entry, name, may_be_old);
  };
  if (gnu_hash_ == nullptr) {
    for (const Entry& entry : all()) {
      if (is_wanted(entry)) return &entry;
    }
    return nullptr;
  }
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<uint8_t>(c);
  for (uint32_t index = buckets().empty() ? 0 : buckets()[hash % buckets().size()]; index != 0; ++index) {
    const uint32_t link = link_of(index);
    if ((link | 1) == (hash | 1) && is_wanted(symbols_[index])) return &symbols_[index];
    if ((link & 1) != 0) break;
  }
  return nullptr;
}

bool Exports::defines(const Entry& entry, std::string_view name, bool may_be_old) const {
  return entry.st_shndx != SHN_UNDEF && entry.st_value != 0 && ELF64_ST_BIND(entry.st_info) != STB_LOCAL &&
         (may_be_old || !is_old(entry)) && name == name_of(entry);
}

}  // namespace readshim::shim
