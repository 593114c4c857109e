#include "shim/trace/trace_guard.h"

#include <sys/statfs.h>

#include <utility>

#include "shim/abi/file_systems.h"
#include "shim/base/pool.h"
#include "shim/base/settings.h"

namespace readshim::shim {
namespace {

struct Piece {
  char* address = nullptr;  // null once unmapped
  uint64_t offset = 0;
  uint64_t size = 0;
  bool is_parents = false;  // of the trace of the process that forked this one
  uint32_t blank_for = 0;   // sessions
  bool holds_calls = false;
};

READSHIM_INHERITED Pool<Piece> pieces;
READSHIM_INHERITED WithFile with_trace_file = nullptr;
READSHIM_PER_PROCESS(bool, is_detached);
READSHIM_INHERITED bool has_no_handler = false;

constexpr int kWritable = PROT_READ | PROT_WRITE;

void detach_all(int fd) {
  pieces.for_each([&](const Piece& piece) {
    if (piece.address != nullptr && !piece.is_parents && piece.blank_for == 0)
      sys::map(piece.address, piece.size, kWritable, MAP_PRIVATE | MAP_FIXED, fd, piece.offset);
  });
  // Growing a file by a hole takes no block.
  struct stat status {};
  if (sys::call(SYS_fstat, fd, &status) == 0 &&
      static_cast<uint64_t>(status.st_size) < sys::soft_limit(RLIMIT_FSIZE))
    sys::call(SYS_ftruncate, fd, status.st_size | 1);
}

bool claim_fault(const void* address) {
  static READSHIM_THREAD_LOCAL const void* last_fault = nullptr;
  const Lock lock;
  bool ours = false;
  pieces.for_each([&](const Piece& piece) {
    ours = ours ||
           (piece.address != nullptr && address >= piece.address && address < piece.address + piece.size);
  });
  if (!ours) return false;
  if (!std::exchange(is_detached, true)) with_trace_file(detach_all);
  if (std::exchange(last_fault, address) != address) return true;
  // A second fault at one address: the file is gone, or it is the parent's. Any memory will do.
  auto* page = reinterpret_cast<void*>(round_down(reinterpret_cast<uint64_t>(address), sys::page_size()));
  return sys::map(page, sys::page_size(), kWritable, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS) != nullptr;
}

}  // namespace

READSHIM_IN_CHILD(forget, disown_pieces) {
  pieces.for_each([](Piece& piece) { piece.is_parents = true; });
}

void guard_trace(int fd, WithFile with_file) {
  with_trace_file = with_file;
  is_detached = false;
  struct statfs system {};
  sys::call(SYS_fstatfs, fd, &system);
  trace_may_fault = abi::file_system_for(system.f_type, system.f_files).copies_on_write;
  if (trace_may_fault && !has_no_handler) has_no_handler = !catch_bus_errors(claim_fault);
}

void stop_trace_that_may_fault() {
  const Lock lock;
  has_no_handler = true;
  if (trace_may_fault && !std::exchange(is_detached, true)) with_trace_file(detach_all);
}

void check_trace_is_guarded() {
  if (has_no_handler) stop_trace_that_may_fault();
}

char* map_trace(int fd, uint64_t offset, uint64_t size, abi::ChunkKind kind) {
  char* address = is_detached ? nullptr : sys::map_apart(size, kWritable, MAP_SHARED, fd, offset);
  if (Piece* piece = (trace_may_fault || settings.standby) && address != nullptr ? pieces.take() : nullptr)
    *piece = {
        .address = address, .offset = offset, .size = size, .holds_calls = kind == abi::ChunkKind::calls};
  return address;
}

void unmap_trace(void* address, uint64_t size) {
  pieces.for_each([&](Piece& piece) {
    if (piece.address != address) return;
    size = piece.size;  // a blank chunk does not know its own
    piece.address = nullptr;
    pieces.give(&piece);
  });
  sys::unmap(address, size);
}

// An idle thread keeps its chunk of calls for any time, and unmaps it itself. A pointer to a fact is left
// only in a call that was under way, and none lasts for so many sessions.
void blank_trace(const Lock& /*lock*/) {
  constexpr uint32_t kSessionsToKeep = 64;
  trace_may_fault = false;
  pieces.for_each([](Piece& piece) {
    if (piece.address == nullptr) return;
    if (piece.blank_for++ == 0) {
      sys::map(piece.address, piece.size, kWritable, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE);
      // mlockall would keep it in memory.
      sys::call(SYS_munlock, piece.address, piece.size);
      sys::call(SYS_madvise, piece.address, piece.size, MADV_DONTNEED);
    }
    if (piece.blank_for > kSessionsToKeep && !piece.holds_calls) unmap_trace(piece.address, piece.size);
  });
}

}  // namespace readshim::shim
