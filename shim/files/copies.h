// The program's file mappings that `preread` has replaced with memory.
//
//   the program's addresses:  | copy: anonymous memory     | past the end of the file: the real mapping |
//   far away:                 | reserve: the real mapping  |
//
// The reserve is never touched. It keeps the file open, with its flock, as the mapping would have. Whenever
// the program asks for something that a copy cannot give, one mremap puts the reserve in the copy's place,
// unnoticed by threads that are reading, and the kernel then answers the call itself.
//
// That would lose the stores to a private writable mapping, so its copy is made to need no help: it is a
// private mapping of a file in memory, the *original*, that has the same bytes up to the same end. The kernel
// gives stores, MADV_DONTNEED, mremap and fork their usual meaning there. Where another copy would be
// restored, this one stays as it is. It leaves the table, and so loses its reserve, only if we cannot keep
// track of it.
//
// A new copy takes what it can from the others. For that, the last one to be unmapped may be *kept* at a far
// address, for as long as its descriptor is open. After that, `stable` no longer speaks for its bytes.
#pragma once

#include "shim/files/mapping_table.h"
#include "shim/files/open_file.h"

namespace readshim::shim {

// What a file was when it was copied.
struct FileStamp {
  uint64_t inode = 0;
  uint64_t size = 0;
  uint64_t modified_ns = 0;
  uint64_t changed_ns = 0;
  bool operator==(const FileStamp&) const = default;
};

struct CopySource {
  abi::FileFact* file = nullptr;  // null if nothing is logged
  uint64_t inode_key = 0;
  uint64_t birth_ns = 0;
  FileStamp stamp;
  bool stable = false;
  bool reaches_file = false;  // a shared mapping of a writable descriptor, so stores and msync would
  bool is_writable = false;
  uint32_t writes = 0;  // of InodeNotes
  // Each is added to an address of the copy. The second is 0 if it has no original.
  uint64_t to_offset = 0;
  uint64_t to_original = 0;
  const Binding* keeper = nullptr;  // of its descriptor, while the copy may be kept

  bool has_bytes_of(const CopySource& other) const {
    return inode_key == other.inode_key && birth_ns == other.birth_ns && stamp == other.stamp &&
           writes == other.writes;
  }
};

// Puts `memory` in place of `range`, and takes over `reserve` and the original. Unless it returns
// Reason::none, all are still the caller's. `is_fixed`: the program chose the addresses, so its other threads
// may be using them already.
abi::Reason install_copy(const Lock& lock, Range range, char* memory, char* reserve, const CopySource& source,
                         bool is_fixed);
// A hint may discard pages. So it counts itself here before it looks for copies, and until it is done if it
// finds none. It must not take the Lock meanwhile.
inline READSHIM_INHERITED std::atomic<int> hints_under_way{0};
// Why install_copy() is sure to refuse, or Reason::none.
abi::Reason refusal_of_copies();
// The memory that the copies take now.
uint64_t bytes_in_copies();

// Either some bytes were taken from a copy, or some are in none.
struct Reuse {
  uint64_t taken = 0;
  uint64_t missing = 0;
};
// Fills the start of `memory` with the bytes of `wanted` from `offset` on, if a copy has them.
Reuse reuse_copies(const CopySource& wanted, uint64_t offset, char* memory, uint64_t length);
// Returns whether there was one.
bool drop_kept_copy(const Lock& lock);
// The same, if a new copy has all of its bytes.
void drop_kept_copy_within(const Lock& lock, const CopySource& source, abi::Extent of_file);
// The binding's descriptor is being closed.
void disown_copies(const Lock& lock, const Binding& binding);

// Lock-free, because allocators pass by here with every anonymous range. May err towards true.
bool may_overlap_copy(Range range);
// The lowest part of `range` that is one copy. If there is none, the empty range at its end.
Range first_copy_in(const Lock& lock, Range range, bool only_read_only = false);

// The kernel has just given out `range`. A copy that was listed there before was unmapped past libc.
uint64_t version_of_copies();
void drop_copies_older_than(uint64_t then, Range range);

// Puts the real mapping back. Reason::none says that the range is about to be unmapped. False if the process
// has too many mappings for the kernel to do that. `may_keep`: nothing will read the range before it is
// unmapped.
bool restore_mappings(Range range, abi::Reason reason, bool may_keep = false);
// The same for a call that leaves the addresses as they are, and so needs nothing of a writable copy.
bool restore_read_only_mappings(Range range, abi::Reason reason);
// The same for all, and no copy is made afterwards.
void restore_mappings_for_good(abi::Reason reason);
// The process has changed the file, which its mappings must show.
void restore_mappings_of(uint64_t inode_key, abi::Reason reason = abi::Reason::file_written);
// The process can store to the file through a mapping from now on, with no call that we see.
void note_stores_to(const OpenFile& file);
bool may_be_stored_to(const OpenFile& file);
// Before msync, which writes out a file through the mappings that reach it.
bool restore_mappings_that_reach_files(Range range);

// Makes the program's mprotect or madvise on the reserves too, so that they come back as the program expects.
// Where that cannot be done it restores them now, and returns as restore_mappings() does.
bool repeat_on_reserves(Range range, long system_call, int argument);

// Looks at each copy's file for changes by others, at the end of an image. If exec then fails, looking goes
// on.
void check_copied_files();
void resume_checking_copied_files();

}  // namespace readshim::shim
