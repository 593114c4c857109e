#include "analyzer/ptrace/calls.h"

#include <sys/syscall.h>

namespace readshim::outside {

using abi::Op;

bool reads_at_position(const Syscall& call) {
  return call.number == SYS_read || call.number == SYS_readv ||
         (call.number == SYS_preadv2 && call.arguments[3] == UINT64_MAX);
}

Handling handle(Process& process, const Syscall& call) {
  switch (call.number) {
    case SYS_read:
      return on_read(process, call, Op::read);
    case SYS_pread64:
      return on_read(process, call, Op::pread);
    case SYS_readv:
      return on_read(process, call, Op::readv);
    case SYS_preadv:
    case SYS_preadv2:
      return on_read(process, call, reads_at_position(call) ? Op::readv : Op::preadv);
    case SYS_sendfile:
      return {on_kernel_copy(process, call, Op::sendfile)};
    case SYS_splice:
      return {on_kernel_copy(process, call, Op::splice)};
    case SYS_copy_file_range:
      return {on_kernel_copy(process, call, Op::copy_file_range)};
#ifdef SYS_open
    case SYS_open:
#endif
    case SYS_openat:
    case SYS_openat2:
      return {on_open(process, call)};
    case SYS_close:
      return {on_close(process, call)};
    case SYS_fadvise64:
      return {on_file_hint(process, call, Op::fadvise)};
    case SYS_readahead:
      return {on_file_hint(process, call, Op::readahead)};
    case SYS_ftruncate:
    case SYS_fallocate:
      return {on_ftruncate(process, call)};
    case SYS_mmap:
      return {on_mmap(process, call)};
    case SYS_munmap:
      return {on_munmap(process, call)};
    case SYS_mremap:
      return {on_mremap(process, call)};
    case SYS_madvise:
      return {on_madvise(process, call)};
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case abi::kSysMseal:
    case SYS_munlock:
    case SYS_mbind:
      return {on_split(process, call)};
    case SYS_truncate:
    case SYS_process_madvise:
    case SYS_remap_file_pages:
      process.mappings.count(call.thread, kAllAddresses);
      return {};
    case SYS_mlock:
    case SYS_mlock2:
      return {on_mlock(process, call)};
    case SYS_mlockall:
      return {on_mlockall(process, call)};
    case SYS_munlockall:
      process.future_is_locked = false;
      return {};
    case SYS_io_submit:
      return {process.contexts.submit(call)};
    case SYS_io_destroy:
      return {process.contexts.destroy(call)};
    case SYS_io_uring_setup:
      return {process.rings.setup(call)};
    case SYS_io_uring_register:
      return {process.rings.change(call)};
    case SYS_io_uring_enter:
      return {process.rings.enter(call)};
    case SYS_execve:
    case SYS_execveat:
      process.take_last_look(call.thread);
      return {[&process](int64_t) { process.exec_failed(); }};
    case SYS_exit_group:
      if (process.has_other_threads()) process.take_last_look(call.thread);  // see thread_is_ending()
      return {};
    default:
      return {};
  }
}

}  // namespace readshim::outside
