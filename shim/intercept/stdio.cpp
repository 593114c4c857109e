// The stdio functions that open or close a descriptor without passing through its tables.
#include <cstdio>
#include <string_view>

#include "shim/base/libc.h"
#include "shim/core/closing.h"
#include "shim/core/numbers.h"
#include "shim/core/programs.h"
#include "shim/core/tracking.h"
#include "shim/files/sharing.h"
#include "shim/intercept/intercept.h"
#include "shim/intercept/streams.h"

namespace readshim::shim {
namespace {

bool has_letter(std::string_view mode, char letter) {
  return abi::before(mode, mode.find(',')).find(letter) != std::string_view::npos;
}

int flags_of(std::string_view mode) {
  const int creation = abi::has_prefix(mode, "w")   ? O_CREAT | O_TRUNC
                       : abi::has_prefix(mode, "a") ? O_CREAT | O_APPEND
                                                    : 0;
  const int access = has_letter(mode, '+') ? O_RDWR : creation != 0 ? O_WRONLY : O_RDONLY;
  return access | creation | (has_letter(mode, 'e') ? O_CLOEXEC : 0) | (has_letter(mode, 'x') ? O_EXCL : 0);
}

// With "m", glibc maps the file and moves the position by itself.
FILE* follow_stream(FILE* stream, const char* mode) {
  if (stream == nullptr) return stream;
  hook_stream(stream);
  with_known_file(number_of(stream), [&](OpenFile& file) {
    file.stdio_stream.store(stream, kRelaxed);
    if (!has_letter(mode, 'm') || !libc().is_glibc()) return;
    file.mapped_by_stdio = true;
    share_position(file, number_of(stream));
  });
  return stream;
}

FILE* open_stream(const char* path, const char* mode, FunctionRef<FILE*()> real) {
  hook_stdio();  // before the open, which is private only if stdio is seen
  FILE* stream = nullptr;
  handle_open({AT_FDCWD, path, flags_of(mode)}, [&] {
    stream = real();
    return stream != nullptr ? number_of(stream) : -1;
  });
  return follow_stream(stream, mode);
}

}  // namespace

INTERCEPT(FILE*, fopen, (const char* path, const char* mode)) {
  return open_stream(path, mode, [&] { return real_fopen()(path, mode); });
}
INTERCEPT_ALIAS(fopen, fopen64)
INTERCEPT_ALIAS(fopen, _IO_fopen)

INTERCEPT(FILE*, freopen, (const char* path, const char* mode, FILE* stream)) {
  // With no path, musl opens nothing: it changes the flags of the description, or else closes the stream.
  if (path == nullptr && libc().is_musl()) {
    return reinterpret_cast<FILE*>(
        handle_replacement(number_of(stream), [&] { return sys::word(real_freopen()(path, mode, stream)); }));
  }
  return open_stream(path, mode, [&] {
    FILE* reopened = nullptr;
    handle_close(number_of(stream), [&] {
      reopened = real_freopen()(path, mode, stream);
      return 0;
    });
    return reopened;
  });
}
INTERCEPT_ALIAS(freopen, freopen64)

INTERCEPT(FILE*, fdopen, (int fd, const char* mode)) {
  fd = hide_own(fd);
  return follow_stream(real_fdopen()(fd, mode), mode);
}
INTERCEPT_ALIAS(fdopen, _IO_fdopen)

// Streams from popen, and those opened with "m", have tables of their own.
INTERCEPT(int, fclose, (FILE * stream)) {
  return static_cast<int>(handle_unseen_close(number_of(stream), [&] { return real_fclose()(stream); }));
}
INTERCEPT_ALIAS(fclose, _IO_fclose)

INTERCEPT(int, pclose, (FILE * stream)) {
  return static_cast<int>(handle_unseen_close(number_of(stream), [&] { return real_pclose()(stream); }));
}

INTERCEPT(FILE*, popen, (const char* command, const char* mode)) {
  FILE* stream = nullptr;
  handle_shell_command([&] {
    return handle_new_descriptor([&] {
      stream = real_popen()(command, mode);
      return stream != nullptr ? number_of(stream) : -1;
    });
  });
  hook_stream(stream);
  return stream;
}
INTERCEPT_ALIAS(popen, _IO_popen)

}  // namespace readshim::shim
