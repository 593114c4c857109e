// Drives the library's core from many threads, and swaps a shared file's binding among all the policy's rules
// while they read. ThreadSanitizer needs to wrap libc itself, so this is linked with the core and not
// preloaded. With an argument, a switchboard does the swapping. Prints how many of its 8,000 reads took the
// quick path.
#include <atomic>

#include "shim/core/bindings.h"
#include "shim/core/closing.h"
#include "shim/core/descriptor_control.h"
#include "shim/core/locks.h"
#include "shim/core/quick_copy.h"
#include "shim/core/reads.h"
#include "tests/programs/observe.h"

using namespace readshim;
using namespace readshim::shim;

static std::atomic<long> full_reads{0};

static ssize_t full_read(int fd, void* buffer, size_t length, off_t /*offset*/) {
  const iovec piece{buffer, length};
  ++full_reads;
  return handle_read({abi::Op::read, fd, &piece, 1}, [&] { return read(fd, buffer, length); });
}

static ssize_t full_pread(int fd, void* buffer, size_t length, off_t offset) {
  const iovec piece{buffer, length};
  ++full_reads;
  return handle_read({abi::Op::pread, fd, &piece, 1, true, offset},
                     [&] { return pread(fd, buffer, length, offset); });
}

static int open_file() {
  return static_cast<int>(handle_open({AT_FDCWD, "data", O_RDONLY}, [] { return open("data", O_RDONLY); }));
}

static bool reads_right(int fd, off_t offset) {
  char buffer[300];
  const long got = QuickRead<true, full_pread>::read(fd, buffer, sizeof buffer, offset);
  const bool right = got == sizeof buffer && buffer[299] == byte_at(offset + 299);
  return QuickRead<false, full_read>::read(fd, buffer, sizeof buffer, 0) >= 0 && right;
}

static bool swap_binding(int fd, size_t round) {
  const auto rules = settings.policy->rules();
  if (switchboard != nullptr) {
    switchboard->order = uint64_t{1} << round % rules.size() | abi::Switchboard::kLogReads;
    return true;
  }
  bool swapped = false;
  with_known_file(fd, [&](OpenFile& file) { swapped = rebind(file, fd, &rules[round % rules.size()]); });
  return swapped;
}

int main(int argc, char** /*argv*/) {
  make_file("data", kSize);
  if (!active()) return 2;
  static abi::Switchboard board;
  board.order = 1 | abi::Switchboard::kLogReads;
  if (argc > 1) switchboard = &board;
  Sharing::sees_all_reads = true;
  const int shared = open_file();
  std::atomic<int> wrong{0};
  in_threads(4, [&] {
    for (off_t round = 0; round < 100; ++round) {
      const int own = open_file();
      const auto copy = static_cast<int>(handle_dup(shared, -1, [&] { return dup(shared); }));
      for (off_t i = 0; i < 5; ++i)
        wrong += reads_right(own, i * 300) && reads_right(copy, round * 9001 + i) ? 0 : 1;
      wrong += swap_binding(copy, round) ? 0 : 1;
      handle_seek(copy, 0, SEEK_SET, [&] { return lseek(copy, 0, SEEK_SET); });
      if (round % 40 == 39) handle_lock(own, LockKind::posix, [&] { return lock_file(own, F_RDLCK); });
      for (const int fd : {own, copy}) handle_close(fd, [&] { return close(fd); });
    }
  });
  end_image(abi::Ending::exit);
  printf("%ld\n", 8000 - full_reads);
  return wrong;
}
