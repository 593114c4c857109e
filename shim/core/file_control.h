// Calls on an open file, other than reads, that bear on what the shim holds for it.
#pragma once

#include <sys/socket.h>

#include <cstdint>

#include "shim/abi/trace_format.h"
#include "shim/base/function_ref.h"

namespace readshim::shim {

// `real` is used where the shim holds no position; otherwise the system call is made directly.
long handle_seek(int fd, int64_t offset, int whence, RealCall real);
long handle_fcntl(int fd, int command, long argument, RealCall real);

long handle_ioctl(int fd, unsigned long request, RealCall real);

enum class LockKind : uint8_t { posix, other };
long handle_lock(int fd, LockKind kind, RealCall real);

// Call after anything that may have changed the file's content.
void note_write(int fd);
inline long handle_write(int fd, RealCall real) {
  const long result = real();
  note_write(fd);
  return result;
}
// `fd` is -1 where the file is named by a path.
long handle_truncate(int fd, RealCall real);

long handle_fallocate(int fd, int mode, RealCall real);

// Call before something that we do not see gets the descriptor.
void before_descriptor_escapes(int fd);
// `kind` is the gap for io_uring or for Linux AIO.
void before_asynchronous_io(abi::Gap kind);
void before_message_is_sent(const msghdr* message);
void before_messages_are_sent(const mmsghdr* messages, unsigned count);

}  // namespace readshim::shim
