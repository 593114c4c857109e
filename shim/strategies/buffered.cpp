// The buffered strategy: reads go through the page cache, whatever the program asked for.
#include <sys/uio.h>

#include "shim/base/sys.h"
#include "shim/files/identify.h"
#include "shim/strategies/read_ahead.h"
#include "shim/trace/trace_file.h"

namespace readshim::shim {
namespace {

using abi::Reason;

Reason plain_reason(const OpenFile& file) { return file.direct ? Reason::direct_removed : Reason::same_call; }

Reason attach(OpenFile& file, int fd) {
  if (file.direct) {
    // The flags belong to the description, so changing an inherited one would change the parent's.
    if (!file.may_set_flags) return Reason::inherited_direct;
    const long flags = sys::call(SYS_fcntl, fd, F_GETFL);
    if (flags < 0 || sys::call(SYS_fcntl, fd, F_SETFL, flags & ~O_DIRECT) != 0)
      return Reason::inherited_direct;
  }
  return wants_read_ahead(file) || file.rule->nocache ? Reason::none : plain_reason(file);
}

long read_uncached(int fd, char* buffer, size_t length, uint64_t offset) {
  constexpr int kDontCache = 0x80;  // RWF_DONTCACHE: Linux 6.14, on some file systems
  const iovec piece{buffer, length};
  long result = sys::call(SYS_preadv2, fd, &piece, 1, offset, 0, kDontCache);
  if (result != -EOPNOTSUPP) return result;
  // Without it, drop the pages that this read finishes, unless they were all cached before it.
  const uint64_t first = round_down(offset, sys::page_size());
  const bool was_cached = resident_bytes(fd, first, offset + length - first) == offset + length - first;
  result = sys::call(SYS_pread64, fd, buffer, length, offset);
  if (result > 0 && !was_cached)
    sys::call(SYS_fadvise64, fd, first, offset - first + result, POSIX_FADV_DONTNEED);
  return result;
}

Served read_once(const Access& access, char* buffer, size_t length, uint64_t offset) {
  const bool nocache = access.file.rule->nocache;
  const long result = explain_read(nocache ? read_uncached(access.fd, buffer, length, offset)
                                           : sys::call(SYS_pread64, access.fd, buffer, length, offset));
  if (result < 0) return {0, Reason::unusual_request};
  const auto bytes = static_cast<size_t>(result);
  return {bytes, nocache ? Reason::none : plain_reason(access.file), bytes < length};
}

Served read(const Access& access, char* buffer, size_t length, uint64_t offset) {
  return wants_read_ahead(access.file) ? read_ahead(access, buffer, length, offset, read_once)
                                       : read_once(access, buffer, length, offset);
}

}  // namespace

constinit const Strategy kBufferedStrategy{attach, read};

}  // namespace readshim::shim
