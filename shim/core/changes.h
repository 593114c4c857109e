// The program's calls that change a file. They are not logged, but they move its position and outdate what
// the shim knows of its size and content.
#pragma once

#include <cstdint>

#include "shim/base/function_ref.h"

namespace readshim::shim {

// The process has changed the content of the file with this key.
void note_change(uint64_t inode_key);
// Call after anything that may have changed the file's content.
void note_write(int fd);
// Another thread may see the change in a read before the call returns, and must then see it in a mapping too.
void before_write(int fd);
inline long handle_write(int fd, RealCall real) {
  before_write(fd);
  const long result = real();
  note_write(fd);
  return result;
}

// For an open with O_TRUNC.
void before_truncating(int folder_fd, const char* path);
// `fd` is -1 where the file is named by a path.
long handle_truncate(int fd, RealCall real);
long handle_truncate(const char* path, RealCall real);
long handle_fallocate(int fd, int mode, RealCall real);

}  // namespace readshim::shim
