// Which C library the process has, and where the loader has put it.
//
// One build of the library runs on glibc from 2.17 and on musl. So it imports only what all of those have, in
// versions that all have, and finds the rest as it runs: see real.h.
#pragma once

#include <link.h>

#include <cstdint>

namespace readshim::shim {

struct Libc {
  // On an unknown one the shim stays off, and its wrappers only pass calls on.
  enum class Kind : uint8_t { unknown, glibc, musl };

  Kind kind = Kind::unknown;
  // Before 2.34, parts of glibc were libraries of their own, such as libpthread, which a program may load
  // late or never. The shim knows only those that it starts with.
  bool is_split = false;
  bool comes_first = false;          // it is searched before this library
  const link_map* module = nullptr;  // null if the kind is unknown
  const link_map* ours = nullptr;
  uint64_t loader_base = 0;
  // The loader lists modules in the order in which it searches them. Those from `first` to `last_initial`
  // were loaded with the program and are never unloaded, so that part of the list needs no lock.
  const link_map* first = nullptr;
  const link_map* last_initial = nullptr;

  bool is_glibc() const { return kind == Kind::glibc; }
  bool is_musl() const { return kind == Kind::musl; }
  // Null after the last.
  const link_map* next_initial(const link_map* after) const {
    return after == last_initial ? nullptr : after->l_next;
  }
  // Whether it is libc itself, or one of the libraries into which it is split.
  bool has_part(const link_map& other) const;
  // Whether the address is in such a part, in the loader or the vDSO, or in this library.
  bool has_code_at(uint64_t address) const;
  // The libpthread of a split glibc, if it was loaded with the program.
  const link_map* thread_library() const;
};

const Libc& libc();

}  // namespace readshim::shim
