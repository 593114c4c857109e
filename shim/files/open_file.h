// What the shim knows of one open file description. Descriptors made by dup share one.
#pragma once

#include <utility>

#include "shim/abi/file_systems.h"
#include "shim/abi/trace_format.h"
#include "shim/files/binding.h"
#include "shim/files/position.h"

namespace readshim::shim {

struct View;

// Where a regular file is.
struct Mount {
  const abi::FileSystem* system = &abi::kUnknownFileSystem;
  uint64_t device = 0;
  uint32_t id = 0;
};

struct alignas(64) OpenFile {
  std::atomic<Binding*> binding{nullptr};  // never null once the file is in the descriptor table
  std::atomic<View*> quick_view{nullptr};  // see offer_quick_view()
  std::atomic<uint64_t> size{0};           // as last seen
  uint32_t id = 0;                         // in the trace
  abi::FileKind kind = abi::FileKind::regular;
  bool readable = false;
  bool writable = false;
  bool opened_here = false;
  bool unlinked = false;
  bool has_atomic_reads = false;    // see abi::has_atomic_reads()
  std::atomic<bool> direct{false};  // the program asked for O_DIRECT
  std::atomic<bool> may_set_flags{false};
  std::atomic<bool> leased{false};
  std::atomic<bool> locked{false};  // by flock or an OFD lock, which last until the last reference goes
  std::atomic<bool> mapped_by_stdio{false};  // by fopen's "m", whose streams have tables of their own
  std::atomic<uint32_t> alignment{0};        // of O_DIRECT offsets and lengths; 0 if there is no direct I/O
  std::atomic<uint32_t> memory_alignment{0};
  std::atomic<abi::VouchedFact*> vouched{nullptr};  // see vouching.h
  std::atomic<const void*> stdio_stream{nullptr};   // the FILE that is known to be for this file

  std::atomic<Binding*> newest_binding{nullptr};
  uint32_t matching_rules = 0;  // only under a switchboard
  std::atomic<uint32_t> named_in_session{0};
  abi::FileFact* fact = nullptr;
  Mount mount;
  uint64_t inode = 0;
  uint64_t inode_key = 0;  // a hash of device and inode
  uint64_t birth_ns = 0;   // 0: unknown
  struct {
    uint64_t size = 0;
    uint64_t modified_ns = 0;
  } as_opened;
  std::atomic<uint32_t> descriptors{0};
  OpenFile* next_retired = nullptr;
  alignas(64) Position position;

  bool in_memory() const { return mount.system->place == abi::FileSystem::Place::memory; }
  // Whether a copy of its bytes stays good without a check.
  bool is_stable(const abi::Rule& rule) const { return rule.stable || mount.system->is_read_only; }
  // Whether the program may count on a read not overlapping a write, which only the kernel can see to.
  bool needs_atomic_reads(const abi::Rule& rule) const { return has_atomic_reads && !rule.excludes_races(); }
  Binding& current_binding() const { return *binding.load(kAcquire); }

  template <class Visit>
  void for_each_binding(Visit visit) const {
    for (Binding* next = newest_binding.load(kAcquire); next != nullptr;)
      visit(*std::exchange(next, next->older));
  }
};

}  // namespace readshim::shim
