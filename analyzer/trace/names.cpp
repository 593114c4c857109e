#include "analyzer/trace/names.h"

#include <fmt/format.h>

#include <map>

#include "shim/abi/policy.h"

namespace readshim {
namespace {

template <class Key>
std::string_view look_up(const std::map<Key, std::string_view>& names, Key key, std::string_view otherwise) {
  const auto found = names.find(key);
  return found != names.end() ? found->second : otherwise;
}

}  // namespace

ReasonWords words_for(abi::Reason reason) {
  using enum abi::Reason;
  switch (reason) {
    case none:
      return {"", "", ""};
    case same_call:
      return {"same-call", "the program already reads this way",
              "add nocache, or for a read-only file a chunk larger than its reads"};
    case direct_removed:
      return {"direct-removed", "O_DIRECT was taken away", ""};
    case failed:
      return {"failed", "the call failed", ""};
    case overridden:
      return {"overridden", "the policy's advice replaced the hint", ""};
    case too_small:
      return {"below-min", "the file is smaller than the policy's min", "add min=0 to take small files too"};
    case not_regular:
      return {"not-regular", "it is not an ordinary file", ""};
    case end_of_file:
      return {"end-of-file", "the read reached the file's last page, which only the kernel can read safely",
              ""};
    case file_grew:
      return {"file-grew", "the file grew past what was mapped", ""};
    case truncated:
      return {"truncated", "the file was truncated while mapped", ""};
    case sigbus_blocked:
      return {"sigbus-blocked", "the thread blocks SIGBUS, so a truncation would kill it",
              "try direct or buffered"};
    case sigbus_unhandled:
      return {"sigbus-ignored", "the program ignores SIGBUS, or sets it in a way that cannot be followed",
              "try direct or buffered"};
    case map_failed:
      return {"mmap-refused", "the kernel refused to map the file",
              "try window=128M, or another file system"};
    case mapping_limit:
      return {"mapping-limit", "the shim holds its share of the mappings that a process may have",
              "narrow the glob, use a larger window, or raise vm.max_map_count"};
    case address_limit:
      return {"address-limit", "the program's memory is limited, and it may need all of it",
              "run without ulimit -v and ulimit -d"};
    case memory_locked:
      return {"memory-locked", "the program locks its memory, which would lock the shim's mapping too",
              "try direct or buffered, or run the program without its option to lock"};
    case sparse_in_memory:
      return {"sparse-tmpfs", "mapping a sparse file on tmpfs would fill its holes", ""};
    case direct_unsupported:
      return {"direct-unsupported", "the file system has no real direct I/O",
              "move the file to a disk; see readshim doctor"};
    case direct_failed:
      return {"direct-failed", "opening or reading the file with O_DIRECT failed", "see readshim doctor"};
    case already_direct:
      return {"already-direct", "the program uses O_DIRECT itself", "try buffered, or add chunk=SIZE"};
    case inherited_direct:
      return {"inherited-direct", "O_DIRECT is set on a descriptor that another process shares", ""};
    case locks_held:
      return {"locks-need-io-uring",
              "the file is locked, and without io_uring a second handle could drop the lock",
              "allow io_uring; see readshim doctor"};
    case lease_held:
      return {"lease-held", "a second handle would break the program's lease", ""};
    case descriptor_limit:
      return {"descriptor-limit", "the program is near its limit of open files", "raise ulimit -n"};
    case kernel_copy:
      return {"kernel-copy", "copy_file_range, sendfile and splice copy inside the kernel", ""};
    case unusual_request:
      return {"unusual-request", "the request is empty, invalid or has flags, so the kernel must answer it",
              ""};
    case shared_position:
      return {"shared-position", "another thread or process may be using the same file position", ""};
    case busy:
      return {"busy", "another thread was using or closing the file", ""};
    case no_memory:
      return {"no-memory", "the shim could not allocate a buffer", ""};
    case lower_layer:
      return {"overlay-lower-layer",
              "the file may be in a lower layer of an overlay, where a mapping misses later writes", "",
              kStable};
    case remote_file:
      return {"remote-file",
              "the file is on a network, FUSE or unknown file system, where another way of reading could "
              "give old bytes",
              "", kStable};
    case ends_in_zero:
      return {"ends-in-zero",
              "the data has zeros that on XFS only the kernel can tell from a truncation under way", "",
              kNoRaces};
    case residency_hidden:
      return {"residency-hidden",
              "the kernel does not show which of the file's pages were cached before, so nocache drops none",
              "run as the file's owner, add chunk=1M on Linux 6.14 or later, or try direct"};
    case chunk_on_writable:
      return {"chunk-on-writable",
              "the file is open for writing too, so what is read ahead might go out of date", "", kStable};
    case no_reads_in_flight:
      return {"no-reads-in-flight",
              "neither io_uring nor Linux AIO could be used for the file, so each read ahead was waited for",
              "see readshim doctor, or add depth=1"};
    case written_unseen:
      return {"written-unseen",
              "the process may write the file through a mapping or a ring, so nothing is read ahead", ""};
    case writable_mapping:
      return {"writable-mapping",
              "the program can store to a mapping that no copy can stand in for, such as a shared one", ""};
    case executable_mapping:
      return {"executable-mapping", "the mapping holds code", ""};
    case shared_mapping:
      return {"shared-mapping",
              "the mapping is shared, so it must show what others write, which a copy would not", "",
              kStable};
    case exceeds_memory:
      return {"exceeds-memory", "the copies would take more than half of the memory that is spare",
              "narrow the glob, or try native:advice=willneed"};
    case mapping_changed:
      return {"mapping-changed",
              "the program moved or changed the mapping in a way that only the real one allows", ""};
    case file_written:
      return {"file-written", "the file is written while it is mapped, which a copy would not show", ""};
    case outlasts_slice:
      return {"outlasts-slice", "taking O_DIRECT off a descriptor would change it for the other arms too",
              "leave out --live"};
    case may_be_written:
      return {"may-be-written", "another process could write to the file, and a copy would not show that", "",
              kStable};
    case recently_written:
      return {"recently-written",
              "the file had just been changed, so what is read ahead could not be checked", "", kStable};
    case may_race:
      return {"may-race",
              "the file is on XFS, or may be, where only the kernel keeps a read from seeing half of a write",
              "", kNoRaces};
    case no_guard:
      return {"no-guard", "the kernel or a seccomp filter would not let the shim trap inline system calls",
              "", kLibcOnly};
    case inline_calls:
      return {"inline-calls",
              "the program makes system calls or handles signals in a way that the shim cannot follow, as Go "
              "does",
              "", kLibcOnly};
    case many_inline_calls:
      return {"many-inline-calls",
              "the program makes too many inline system calls for the shim to check each", "", kLibcOnly};
    case unguarded_threads:
      return {"unguarded-threads",
              "the process was on standby when it started its threads, so their inline system calls cannot "
              "be checked",
              "", kLibcOnly};
    case out_of_time:
      return {"out-of-time", "the run had clearly lost its comparison, so the rest of it was left alone", ""};
    case debugged:
      return {"debugged",
              "a debugger is attached, and checking for inline system calls would stop the program", "",
              kLibcOnly};
    case bound_to_libc:
      return {"bound-to-libc",
              "the program takes a function straight from libc, and the shim could not stand in for it",
              "run it without other libraries that wrap the same function"};
    case locked_beside_ring:
      return {"locked-beside-ring",
              "the file is locked, and a mapping would keep the lock if an io_uring closed the file",
              "try direct"};
    case dropped:
      return {"dropped", "no-prefetch dropped the program's prefetching", ""};
  }
  return {"unknown", "a reason from a later version of readshim", "upgrade readshim"};
}

std::string_view name_of(abi::Op op) {
  using enum abi::Op;
  static const std::map<abi::Op, std::string_view> kNames{{read, "read"},
                                                          {pread, "pread"},
                                                          {readv, "readv"},
                                                          {preadv, "preadv"},
                                                          {stdio_read, "stdio_read"},
                                                          {copy_file_range, "copy_file_range"},
                                                          {sendfile, "sendfile"},
                                                          {splice, "splice"},
                                                          {aio_read, "io_submit"},
                                                          {uring_read, "io_uring_enter"},
                                                          {open, "open"},
                                                          {close, "close"},
                                                          {dup, "dup"},
                                                          {lseek, "lseek"},
                                                          {mmap, "mmap"},
                                                          {munmap, "munmap"},
                                                          {mremap, "mremap"},
                                                          {madvise, "madvise"},
                                                          {fadvise, "fadvise"},
                                                          {readahead, "readahead"},
                                                          {advise, "advice"}};
  return look_up(kNames, op, "unknown");
}

const char* name_of(abi::Ending ending) {
  return std::array{"unfinished", "exit", "exec", "stood-down"}[static_cast<size_t>(ending)];
}

std::string hint_name(abi::CallKind kind) {
  static const std::map<int, std::string_view> kHints{
      {0, "NORMAL"},    {1, "RANDOM"},         {2, "SEQUENTIAL"},     {3, "WILLNEED"},  {4, "DONTNEED"},
      {5, "NOREUSE"},   {8, "FREE"},           {9, "REMOVE"},         {10, "DONTFORK"}, {11, "DOFORK"},
      {14, "HUGEPAGE"}, {15, "NOHUGEPAGE"},    {16, "DONTDUMP"},      {17, "DODUMP"},   {20, "COLD"},
      {21, "PAGEOUT"},  {22, "POPULATE_READ"}, {23, "POPULATE_WRITE"}};
  if (kind.op == abi::Op::readahead) return "readahead";
  if (kind.op == abi::Op::mmap && kind.reason == abi::Reason::dropped) return "MAP_POPULATE";
  if (kind.op == abi::Op::advise && kind.argument < abi::kAdviceNames.size()) {
    return fmt::format("advice={}", abi::kAdviceNames[kind.argument]);
  }
  if (kind.op != abi::Op::madvise && kind.op != abi::Op::fadvise) return "";
  return fmt::format("{}_{}", kind.op == abi::Op::madvise ? "MADV" : "POSIX_FADV",
                     look_up<int>(kHints, kind.argument, std::to_string(kind.argument)));
}

}  // namespace readshim
