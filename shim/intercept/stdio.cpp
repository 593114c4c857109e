// The stdio functions that open or close a descriptor without passing through its tables.
#include <cstdio>
#include <string_view>

#include "shim/core/file_control.h"
#include "shim/core/programs.h"
#include "shim/core/tracking.h"
#include "shim/files/position.h"
#include "shim/intercept/intercept.h"
#include "shim/intercept/stdio_table.h"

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
FILE* follow_mode(FILE* stream, const char* mode) {
  if (stream != nullptr && has_letter(mode, 'm')) before_descriptor_escapes(stream->_fileno);
  return stream;
}

FILE* open_stream(const char* path, const char* mode, FunctionRef<FILE*()> real) {
  hook_stdio();  // another library's constructor may run before ours
  FILE* stream = nullptr;
  handle_open({AT_FDCWD, path, flags_of(mode)}, [&] {
    stream = real();
    return stream != nullptr ? stream->_fileno : -1;
  });
  return follow_mode(stream, mode);
}

}  // namespace

INTERCEPT(FILE*, fopen, (const char* path, const char* mode)) {
  return open_stream(path, mode, [&] { return real_fopen()(path, mode); });
}
INTERCEPT_ALIAS(fopen, fopen64)

INTERCEPT(FILE*, freopen, (const char* path, const char* mode, FILE* stream)) {
  return open_stream(path, mode, [&] {
    FILE* reopened = nullptr;
    handle_close(stream->_fileno, [&] {
      reopened = real_freopen()(path, mode, stream);
      return 0;
    });
    return reopened;
  });
}
INTERCEPT_ALIAS(freopen, freopen64)

INTERCEPT(FILE*, fdopen, (int fd, const char* mode)) {
  hook_stdio();
  return follow_mode(real_fdopen()(fd, mode), mode);
}

// Streams from popen, and those opened with "m", have tables of their own.
INTERCEPT(int, fclose, (FILE * stream)) {
  return static_cast<int>(handle_unseen_close(stream->_fileno, [&] { return real_fclose()(stream); }));
}
INTERCEPT_ALIAS(fclose, pclose)

INTERCEPT(FILE*, popen, (const char* command, const char* mode)) {
  FILE* stream = nullptr;
  handle_shell_command([&] {
    stream = real_popen()(command, mode);
    return 0;
  });
  return stream;
}

}  // namespace readshim::shim
