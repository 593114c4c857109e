#include "shim/core/system_calls.h"

#include <linux/openat2.h>
#include <linux/sched.h>
#include <sys/prctl.h>

#include <optional>

#include "shim/abi/kernel.h"
#include "shim/base/dispatch.h"
#include "shim/base/dispositions.h"
#include "shim/base/pointers.h"
#include "shim/base/sys.h"
#include "shim/core/arguments.h"
#include "shim/core/changes.h"
#include "shim/core/closing.h"
#include "shim/core/descriptor_control.h"
#include "shim/core/escapes.h"
#include "shim/core/hints.h"
#include "shim/core/locks.h"
#include "shim/core/mappings.h"
#include "shim/core/numbers.h"
#include "shim/core/programs.h"
#include "shim/core/reads.h"
#include "shim/core/seccomp.h"
#include "shim/core/signals.h"
#include "shim/core/system_call_table.h"
#include "shim/core/tracking.h"

namespace readshim::shim {
namespace {

using abi::Op;
using Result = std::optional<long>;

class SystemCall {
 public:
  using Arguments = std::array<long, 6>;
  SystemCall(long (*real)(long, ...), long number, Arguments arguments)
      : real_(real), number_(number), a_(arguments) {}

  long number() const { return number_; }
  long operator()() const { return real_(number_, a_[0], a_[1], a_[2], a_[3], a_[4], a_[5]); }
  // The same call with one argument changed.
  SystemCall with(size_t index, long value) const {
    SystemCall changed = *this;
    changed.a_[index] = value;
    return changed;
  }

  long operator[](size_t index) const { return a_[index]; }
  int integer(size_t index) const { return static_cast<int>(a_[index]); }
  size_t size(size_t index) const { return static_cast<size_t>(a_[index]); }
  template <class T = void>
  T* pointer(size_t index) const {
    return reinterpret_cast<T*>(a_[index]);
  }

 private:
  long (*real_)(long, ...);
  long number_;
  Arguments a_;
};

Result reads(const SystemCall& call) {
  const int fd = call.integer(0);
  const iovec piece{call.pointer(1), call.size(2)};
  const auto read = [&](ReadRequest request) {
    request.cancellable = false;
    return handle_read(request, call);
  };
  switch (call.number()) {
    case SYS_read:
      return read({Op::read, fd, &piece, 1});
    case SYS_pread64:
      return read({Op::pread, fd, &piece, 1, true, call[3]});
    case SYS_readv:
      return read({Op::readv, fd, call.pointer<iovec>(1), call.integer(2)});
    case SYS_preadv:
      return read({Op::preadv, fd, call.pointer<iovec>(1), call.integer(2), true, call[3]});
    case SYS_preadv2:
      return read(preadv2_request(fd, call.pointer<iovec>(1), call.integer(2), call[3], call.integer(5)));
    case SYS_sendfile:
      return handle_kernel_copy(Op::sendfile, call.integer(1), call.pointer<int64_t>(2), fd, call.size(3),
                                call);
    case SYS_copy_file_range:
    case SYS_splice:
      return handle_kernel_copy(call.number() == SYS_splice ? Op::splice : Op::copy_file_range, fd,
                                call.pointer<int64_t>(1), call.integer(2), call.size(4), call);
    case SYS_io_uring_setup:
    case SYS_io_uring_enter:  // the ring may be from before the guard started
    case SYS_io_setup:
      before_asynchronous_io(call.number() == SYS_io_setup ? abi::kGapAio : abi::kGapIoUring);
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

Result descriptors(const SystemCall& call) {
  const int fd = call.integer(0);
  switch (call.number()) {
#ifdef SYS_open
    case SYS_open:
      return handle_open({AT_FDCWD, call.pointer<char>(0), call.integer(1)}, call);
    case SYS_creat:
      return handle_open({AT_FDCWD, call.pointer<char>(0), O_WRONLY | O_CREAT | O_TRUNC}, call);
    case SYS_dup2:
#endif
    case SYS_dup3:
      return handle_dup(fd, call.integer(1), call);
    case SYS_dup:
      return handle_dup(fd, -1, call);
    case SYS_openat:
      return handle_open({fd, call.pointer<char>(1), call.integer(2)}, call);
    case SYS_openat2:
      if (!active() || !Pointers().can_read(call.pointer<uint64_t>(2))) return call();
      return handle_open({fd, call.pointer<char>(1), static_cast<int>(call.pointer<open_how>(2)->flags)},
                         call);
    case SYS_close:
      return handle_close(fd, call);
    case SYS_close_range:
      return handle_close_range(call.size(0), call.size(1), call.integer(2),
                                [&](unsigned from, unsigned to) { return call.with(0, from).with(1, to)(); });
    case SYS_lseek:
      return handle_seek(fd, call[1], call.integer(2), call);
    case SYS_fcntl:
      return handle_fcntl(fd, call.integer(1), call[2], call);
    case SYS_flock:
      return handle_lock(fd, LockKind::of_description, call);
    case SYS_ioctl:
      return handle_ioctl(fd, call.size(1), call);
    case SYS_sendmsg:
      return handle_send(call.pointer<msghdr>(1), call);
    case SYS_sendmmsg:
      return handle_send(call.pointer<mmsghdr>(1), call.size(2), call);
    case SYS_recvmsg:
      return handle_receive(fd, call.pointer<msghdr>(1), call);
    case SYS_recvmmsg:
      return handle_receive(fd, call.pointer<mmsghdr>(1), call.size(2), call);
#ifdef SYS_pipe
    case SYS_pipe:
#endif
    case SYS_pipe2:
      return handle_new_descriptor(call, call.pointer<int>(0));
    case SYS_socketpair:
      return handle_new_descriptor(call, call.pointer<int>(3));
    default:
      return std::nullopt;
  }
}

Result writes(const SystemCall& call) {
  const int fd = call.integer(0);
  switch (call.number()) {
    case SYS_write:
    case SYS_pwrite64:
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
      return handle_write(fd, call);
    case SYS_ftruncate:
      return handle_truncate(fd, call);
    case SYS_truncate:
      return handle_truncate(call.pointer<const char>(0), call);
    case SYS_fallocate:
      return handle_fallocate(fd, call.integer(1), call);
    default:
      return std::nullopt;
  }
}

Result memory(const SystemCall& call) {
  void* address = call.pointer(0);
  const size_t length = call.size(1);
  switch (call.number()) {
    case SYS_mmap:
      return handle_mmap({address, length, call.integer(2), call.integer(3), call.integer(4), call[5]},
                         [&](int flags) { return call.with(3, flags)(); });
    case SYS_munmap:
      return handle_munmap(address, length, call);
    case SYS_mremap:
      return handle_mremap(address, length, call.size(2), call.integer(3), call.pointer(4), call);
    case SYS_mprotect:
      return handle_mprotect(address, length, call.integer(2), call);
    case SYS_madvise:
      return handle_madvise(address, length, call.integer(2), [&](void* from, size_t size, int hint) {
        return call.with(0, sys::word(from)).with(1, sys::word(size)).with(2, hint)();
      });
    case SYS_msync:
      return handle_msync(address, length, call.integer(2), call);
    case SYS_pkey_mprotect:
      return handle_pkey_mprotect(address, length, call.integer(2), call.integer(3), call);
    case SYS_remap_file_pages:
    case abi::kSysMseal:
      return handle_other_change(pages_at(address, length), call);
    case SYS_process_madvise:
      return handle_other_change(kAllAddresses, call);
    case SYS_fadvise64:
      return handle_fadvise(
          call.integer(0), call[1], call[2], call.integer(3),
          [&](long from, long size, int hint) { return call.with(1, from).with(2, size).with(3, hint)(); });
    case SYS_readahead:
      return handle_readahead(call.integer(0), call[1], call.size(2),
                              [&](long from, long size, int) { return call.with(1, from).with(2, size)(); });
    case SYS_mlock:
    case SYS_mlock2:
      return handle_mlock(address, length, call.number() == SYS_mlock2 ? call.size(2) : 0, call);
    case SYS_mlockall:
      return handle_mlockall(call.integer(0), call);
    case SYS_munlock:
    case SYS_mbind:
      return handle_split(address, length, call);
    case SYS_munlockall:
      return handle_munlockall(call);
    case SYS_setrlimit:
      before_limit_is_set(call.integer(0), call.pointer<rlimit>(1));
      return call();
    case SYS_prlimit64:
      before_limit_is_set(call.integer(1), call.pointer<rlimit>(2));
      return call();
    default:
      return std::nullopt;
  }
}

Result processes(const SystemCall& call) {
  const auto exec = [&](Program program, size_t index) {
    return handle_exec(program, [&](char* const* given) { return call.with(index, sys::word(given))(); });
  };
  switch (call.number()) {
#ifdef SYS_fork
    case SYS_fork:
      return handle_clone(0, call);
#endif
    case SYS_clone:
      return handle_clone(call.size(0), call);
    case SYS_clone3:
      return !active() || !Pointers().can_read(call.pointer<uint64_t>(0))
                 ? call()
                 : handle_clone(call.pointer<clone_args>(0)->flags, call);
    case SYS_execve:
      return exec({call.pointer<char>(0), call.pointer<char*>(2)}, 2);
    case SYS_execveat:
      return exec({call.pointer<char>(1), call.pointer<char*>(3), false, call.integer(0)}, 3);
    case SYS_exit_group:
      before_exit(call.integer(0));
      return call();
    case SYS_unshare:
      if ((call[0] & CLONE_FILES) != 0) before_unsharing_descriptors();
      return call();
    case SYS_seccomp:
      examine_filter(SYS_seccomp, call[0], call[1], call[2]);
      return call();
    case SYS_prctl:
      before_prctl(call.integer(0), call[1], call[2]);
      return call();
    case SYS_rt_sigaction:
      return handle_raw_sigaction(call.integer(0), call.pointer(1), call.pointer(2), call);
    case SYS_rt_sigprocmask:
      if (call.size(3) != sizeof(uint64_t) ||
          (call[1] != 0 && dispatch::is_armed && !Pointers().can_read(call.pointer<uint64_t>(1))))
        return call();
      return handle_mask_change(call.integer(0), call.pointer<uint64_t>(1), call.pointer<uint64_t>(2),
                                [&](const uint64_t* given) { return call.with(1, sys::word(given))(); });
    default:
      return std::nullopt;
  }
}

}  // namespace

long handle_system_call(long (*real)(long, ...), long number, std::array<long, 6> arguments) {
  if (number == SYS_futex) return SystemCall(real, number, arguments)();
  const SystemCall call(real, number, AnyArguments{arguments}.hiding(descriptor_arguments(number)).values);
  for (const auto family : {reads, descriptors, writes, memory, processes}) {
    if (const Result result = family(call)) return *result;
  }
  if (returns_descriptor(number)) return handle_new_descriptor(call);
  return may_return_descriptor(number) ? handle_possible_descriptor(call) : call();
}

}  // namespace readshim::shim
