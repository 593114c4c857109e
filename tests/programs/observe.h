// For the small programs in this folder. Each prints all that it can observe, and a test compares what it
// prints alone with what it prints under the shim. They work on a file named "data" in the current folder.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

// Callers show the results that matter.
#pragma GCC diagnostic ignored "-Wunused-result"

inline constexpr off_t kSize = (1 << 20) + 123;

// Never zero.
inline char byte_at(off_t offset) {
  return static_cast<char>(1 + static_cast<uint64_t>(offset) * 2654435761U / 128 % 255);
}

inline long checksum(const char* bytes, size_t length) {
  uint32_t sum = 0;
  for (size_t i = 0; i < length; ++i) sum = sum * 31 + static_cast<unsigned char>(bytes[i]);
  return sum;
}

inline void show(const char* what, long value, int error) {
  char line[300];
  write(STDOUT_FILENO, line, snprintf(line, sizeof line, "%.200s = %ld, errno %d\n", what, value, error));
}

#define SHOW(expression)                              \
  do {                                                \
    const auto shown = static_cast<long>(expression); \
    show(#expression, shown, shown < 0 ? errno : 0);  \
  } while (false)

// Also shows errno after success, and what lies in the buffer beyond the bytes returned.
template <class Read>
long show_transfer(size_t length, size_t misalignment, Read read_into) {
  alignas(4096) static char space[(4 << 20) + 4096];
  memset(space, 0x55, length + 600);
  errno = EDOM;
  const long got = read_into(space + misalignment);
  show("read", got, errno);
  show("bytes", checksum(space, length + 600), 0);
  return got;
}

inline long show_read(int fd, size_t length) {
  return show_transfer(length, 0, [&](char* buffer) { return read(fd, buffer, length); });
}

inline void show_pread(int fd, size_t length, off_t offset, size_t misalignment = 0) {
  show_transfer(length, misalignment, [&](char* buffer) { return pread(fd, buffer, length, offset); });
}

inline void show_read_to_end(int fd) {
  while (show_read(fd, 30'000) > 0) {
  }
}

inline void append(const char* path, off_t length) {
  const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
  char block[1 << 16];
  for (off_t at = lseek(fd, 0, SEEK_END), end = at + length; at < end;) {
    size_t filled = 0;
    while (filled < sizeof block && at < end) block[filled++] = byte_at(at++);
    write(fd, block, filled);
  }
  // io_uring refuses to read ahead in pages that are still to be written.
  if (getenv("SYNCED_DATA") != nullptr) fdatasync(fd);
  close(fd);
}

inline void make_file(const char* path, off_t size) {
  truncate(path, 0);
  append(path, size);
}

// direct:chunk reads ahead only in a file that has not changed for 50 ms.
inline void let_files_age() { usleep(70'000); }

inline int open_data(int flags = O_RDONLY) {
  make_file("data", kSize);
  return open("data", flags);
}

inline char* map_file(int fd, size_t length, int protection) {
  return static_cast<char*>(mmap(nullptr, length, protection, MAP_SHARED, fd, 0));
}

inline int lock_file(int fd, short type, int command = F_SETLK) {
  struct flock whole {
    type, SEEK_SET, 0, 0, 0
  };
  return fcntl(fd, command, &whole);
}

// A process that is forked now and acts later, so that no fork comes between the reads around it.
class Helper {
 public:
  template <class Work>
  explicit Helper(Work work) {
    pipe(go_);
    pid_ = fork();
    if (char signal = 0; pid_ == 0 && read(go_[0], &signal, 1) == 1) work();
    if (pid_ == 0) _exit(0);
  }

  // Returns its wait status.
  int run() const {
    int status = 0;
    write(go_[1], "!", 1);
    waitpid(pid_, &status, 0);
    close(go_[0]);
    close(go_[1]);
    return status;
  }

 private:
  int go_[2] = {};
  pid_t pid_;
};

// After a fork that failed, kill(-1) would reach every process of the user.
inline void kill_child(pid_t child, int signal = SIGKILL) {
  if (child > 0) kill(child, signal);
}

template <class Work>
int in_child(Work work) {
  return Helper(work).run();
}

template <class Work>
void in_threads(int count, Work work) {
  pthread_t threads[16];
  const auto run = [](void* given) -> void* {
    (*static_cast<Work*>(given))();
    return nullptr;
  };
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], nullptr, run, &work);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], nullptr);
}
