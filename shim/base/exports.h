// The symbols that one loaded module exports, read from the loader's own tables.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace readshim::shim {

class Exports {
 public:
  using Entry = ElfW(Sym);

  explicit Exports(const link_map& module);

  // Its DT_SONAME, or nothing.
  std::string_view own_name() const { return names_ != nullptr ? names_ + own_name_ : ""; }
  // The current version; or an old one, of a function that is kept only for old programs. Null if neither.
  const Entry* find(std::string_view name) const;
  // Each version in turn: the first for null, and null after the last.
  const Entry* next_version(std::string_view name, const Entry* after) const {
    return find(name, true, after);
  }
  bool is_old(const Entry& entry) const;
  std::string_view name_of(const Entry& entry) const { return names_ + entry.st_name; }
  uint64_t base() const { return base_; }
  // Includes entries for what the module imports, if it has only the old kind of hash table.
  std::span<const Entry> all() const;

 private:
  const Entry* find(std::string_view name, bool may_be_old, const Entry* after = nullptr) const;
  bool defines(const Entry& entry, std::string_view name, bool may_be_old) const;
  // The GNU hash table is four words, a Bloom filter, buckets, and chains of hashes whose low bit marks
  // their end.
  std::span<const uint32_t> buckets() const {
    return {gnu_hash_ + 4 + size_t{2} * gnu_hash_[2], gnu_hash_[0]};
  }
  uint32_t link_of(uint32_t index) const { return buckets().data()[gnu_hash_[0] + index - gnu_hash_[1]]; }

  uint64_t base_;
  const Entry* symbols_ = nullptr;
  const char* names_ = nullptr;
  const uint16_t* versions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* old_hash_ = nullptr;
  uint64_t own_name_ = 0;
};

}  // namespace readshim::shim
