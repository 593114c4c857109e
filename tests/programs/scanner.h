// For programs that do something awkward while reads are in flight.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "tests/programs/observe.h"

inline constexpr off_t kLongFile = (16 << 20) + 123;

inline int open_long_file(int flags = O_RDONLY) {
  make_file("data", kLongFile);
  const int fd = open("data", flags);
  fdatasync(fd);
  let_files_age();
  return fd;
}

// Reads on from the file's position, and returns a digest of all that it got.
inline long scan(int fd, long length, long step = 10'000) {
  char buffer[1 << 16];
  uint64_t digest = 0;
  for (long got = 0; length > 0 && (got = read(fd, buffer, length < step ? length : step)) > 0; length -= got)
    digest = digest * 1'000'003 + checksum(buffer, got) + got;
  return static_cast<long>(digest >> 1);
}

// Under chunk=64K this ends with a full window, by either mechanism once the process has done it twice.
inline long get_going(int fd) {
  lseek(fd, 0, SEEK_SET);
  return scan(fd, 3 << 20);
}

inline int open_and_get_going(int flags = O_RDONLY) {
  const int fd = open_long_file(flags);
  SHOW(get_going(fd));
  SHOW(get_going(fd));
  return fd;
}

inline off_t position_of(int fd) { return lseek(fd, 0, SEEK_CUR); }

// In every thread, on pain of death.
inline long forbid_aio() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                         BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_io_submit, 1, 0),
                         BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_io_getevents, 0, 1),
                         BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{sizeof rules / sizeof rules[0], rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter);
}
