// read, pread, the readv family, and the calls that copy inside the kernel.
#include <sys/types.h>

#include "shim/base/dispatch.h"
#include "shim/base/sys.h"
#include "shim/core/numbers.h"
#include "shim/core/quick_copy.h"
#include "shim/core/reads.h"
#include "shim/intercept/intercept.h"
#include "shim/trace/unwinder.h"

namespace readshim::shim {

using abi::Op;

READSHIM_REAL(ssize_t, read, (int, void*, size_t))
READSHIM_REAL(ssize_t, pread, (int, void*, size_t, off_t))

// With one thread, none can be cancelled, and libc's function is only the system call. Making that here saves
// a return that the processor would mispredict.
template <class Real, class... Arguments>
[[gnu::always_inline]] static inline long call_libc(Real real, long number, Arguments... arguments) {
  const std::array<long, 4> words{sys::word(arguments)...};
  return usually(is_only_thread() && !is_wrapped_further.load(kRelaxed) && !dispatch::is_on())
             ? sys::to_libc(arch::system_call(number, words[0], words[1], words[2], words[3], 0, 0))
             : real(arguments...);
}

// These are not inlined, so that the quick path need not save registers for them.
[[gnu::noinline]] static ssize_t full_read(int fd, void* buffer, size_t length, off_t /*offset*/) {
  if (fd == kUnwinderPipe) return sys::to_libc(-EAGAIN);
  const iovec piece{buffer, length};
  return handle_read({Op::read, fd, &piece, 1},
                     [=] { return call_libc(real_read(), SYS_read, fd, buffer, length); });
}

[[gnu::noinline]] static ssize_t full_pread(int fd, void* buffer, size_t length, off_t offset) {
  const iovec piece{buffer, length};
  return handle_read({Op::pread, fd, &piece, 1, true, offset},
                     [=] { return call_libc(real_pread(), SYS_pread64, fd, buffer, length, offset); });
}

using Read = QuickRead<false, full_read>;
using Pread = QuickRead<true, full_pread>;

WRAPPER(ssize_t, read, (int fd, void* buffer, size_t length)) { return Read::read(fd, buffer, length, 0); }
INTERCEPT_ALIAS(read, __read)

WRAPPER(ssize_t, pread, (int fd, void* buffer, size_t length, off_t offset)) {
  return Pread::read(fd, buffer, length, offset);
}
INTERCEPT_ALIAS(pread, pread64)
INTERCEPT_ALIAS(pread, __pread64)

// On an overflow, libc's own check aborts.
INTERCEPT(ssize_t, __read_chk, (int fd, void* buffer, size_t length, size_t room)) {
  if (length > room) return real___read_chk()(fd, buffer, length, room);
  return Read::read(fd, buffer, length, 0);
}

INTERCEPT(ssize_t, __pread_chk, (int fd, void* buffer, size_t length, off_t offset, size_t room)) {
  if (length > room) return real___pread_chk()(fd, buffer, length, offset, room);
  return Pread::read(fd, buffer, length, offset);
}
INTERCEPT_ALIAS(__pread_chk, __pread64_chk)

INTERCEPT(ssize_t, readv, (int fd, const iovec* pieces, int count)) {
  return handle_read({Op::readv, fd, pieces, count}, [&] { return real_readv()(fd, pieces, count); });
}

INTERCEPT(ssize_t, preadv, (int fd, const iovec* pieces, int count, off_t offset)) {
  return handle_read({Op::preadv, fd, pieces, count, true, offset},
                     [&] { return real_preadv()(fd, pieces, count, offset); });
}
INTERCEPT_ALIAS(preadv, preadv64)

INTERCEPT(ssize_t, preadv2, (int fd, const iovec* pieces, int count, off_t offset, int flags)) {
  return handle_read(preadv2_request(fd, pieces, count, offset, flags),
                     [&] { return real_preadv2()(fd, pieces, count, offset, flags); });
}
INTERCEPT_ALIAS(preadv2, preadv64v2)

INTERCEPT(ssize_t, copy_file_range,
          (int in, off_t* in_offset, int out, off_t* out_offset, size_t length, unsigned flags)) {
  in = hide_own(in);
  out = hide_own(out);
  return handle_kernel_copy(Op::copy_file_range, in, in_offset, out, length, [&] {
    return real_copy_file_range()(in, in_offset, out, out_offset, length, flags);
  });
}

INTERCEPT(ssize_t, sendfile, (int out, int in, off_t* offset, size_t length)) {
  in = hide_own(in);
  out = hide_own(out);
  return handle_kernel_copy(Op::sendfile, in, offset, out, length,
                            [&] { return real_sendfile()(out, in, offset, length); });
}
INTERCEPT_ALIAS(sendfile, sendfile64)

INTERCEPT(ssize_t, splice,
          (int in, off_t* in_offset, int out, off_t* out_offset, size_t length, unsigned flags)) {
  in = hide_own(in);
  out = hide_own(out);
  return handle_kernel_copy(Op::splice, in, in_offset, out, length,
                            [&] { return real_splice()(in, in_offset, out, out_offset, length, flags); });
}

}  // namespace readshim::shim
