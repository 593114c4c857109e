#include <algorithm>
#include <cstdio>

#include "shim/base/modules.h"
#include "shim/base/sys.h"
#include "shim/core/changes.h"
#include "shim/core/closing.h"
#include "shim/core/descriptor_control.h"
#include "shim/core/reads.h"
#include "shim/core/tracking.h"
#include "shim/intercept/streams.h"

namespace readshim::shim {

using StdioTable = std::array<void*, 21>;

#pragma GCC visibility push(default)
[[gnu::weak]] extern StdioTable narrow_table asm("_IO_file_jumps");
[[gnu::weak]] extern StdioTable wide_table asm("_IO_wfile_jumps");
[[gnu::weak]] ssize_t glibc_read(FILE*, void*, ssize_t) asm("_IO_file_read");
[[gnu::weak]] ssize_t glibc_write(FILE*, const void*, ssize_t) asm("_IO_file_write");
[[gnu::weak]] off_t glibc_seek(FILE*, off_t, int) asm("_IO_file_seek");
[[gnu::weak]] int glibc_close(FILE*) asm("_IO_file_close");
#pragma GCC visibility pop

namespace {

ssize_t stream_read(FILE* stream, void* buffer, ssize_t length) {
  check_first_use(stream);
  constexpr int kNotCancellable = 2;  // fopen's "c" mode
  const iovec piece{buffer, static_cast<size_t>(length)};
  return handle_read({.op = abi::Op::stdio_read,
                      .fd = stream->_fileno,
                      .pieces = &piece,
                      .count = 1,
                      .cancellable = (stream->_flags2 & kNotCancellable) == 0},
                     [&] { return glibc_read(stream, buffer, length); });
}

ssize_t stream_write(FILE* stream, const void* buffer, ssize_t length) {
  return handle_write(stream->_fileno, [&] { return glibc_write(stream, buffer, length); });
}

off_t stream_seek(FILE* stream, off_t offset, int whence) {
  check_first_use(stream);
  // freopen seeks on a passing descriptor and closes it unseen, so a seek must not be how we learn of one.
  if (active() && Descriptors::get(stream->_fileno).is_unknown()) return glibc_seek(stream, offset, whence);
  return handle_seek(stream->_fileno, offset, whence, [&] { return glibc_seek(stream, offset, whence); });
}

int stream_close(FILE* stream) {
  return static_cast<int>(handle_close(stream->_fileno, [&] { return glibc_close(stream); }));
}

struct Patch {
  void* original;
  void* replacement;
};

}  // namespace

bool hook_glibc_streams() {
  const std::array<Patch, 4> patches{{
      {reinterpret_cast<void*>(glibc_read), reinterpret_cast<void*>(stream_read)},
      {reinterpret_cast<void*>(glibc_write), reinterpret_cast<void*>(stream_write)},
      {reinterpret_cast<void*>(glibc_seek), reinterpret_cast<void*>(stream_seek)},
      {reinterpret_cast<void*>(glibc_close), reinterpret_cast<void*>(stream_close)},
  }};
  const std::array tables{&narrow_table, &wide_table};
  // All or nothing: with reads seen but not closes, a reused number would get the old file's bytes.
  for (const StdioTable* table : tables) {
    for (const Patch& patch : patches) {
      if (table == nullptr || patch.original == nullptr || std::ranges::count(*table, patch.original) != 1)
        return false;
    }
  }
  const uint64_t page = sys::page_size();
  const uint64_t begin = round_down(reinterpret_cast<uint64_t>(std::ranges::min(tables)), page);
  const uint64_t end = round_up(reinterpret_cast<uint64_t>(std::ranges::max(tables) + 1), page);
  if (end - begin > 4 * page || sys::call(SYS_mprotect, begin, end - begin, PROT_READ | PROT_WRITE) != 0)
    return false;
  for (StdioTable* table : tables) {
    for (const Patch& patch : patches) std::ranges::replace(*table, patch.original, patch.replacement);
  }
  for (uint64_t at = begin; at < end; at += page) {
    if (is_protected(at)) sys::call(SYS_mprotect, at, page, PROT_READ);
  }
  return true;
}

}  // namespace readshim::shim
