// touches FILE STRIDE ENDING: maps the file, touches every STRIDE-th page (0: the first and last byte), and
// ends so.

#include <string_view>

#include "tests/programs/inline.h"

static const volatile char* volatile handlers_page = nullptr;

static void touch_soon_in_a_handler(const char* page) {
  handlers_page = page;
  signal(SIGALRM, [](int) {
    handlers_page[0];
    handlers_page = nullptr;
  });
  ualarm(500, 0);
}

int main(int argc, char** argv) {
  if (argc < 4) return 0;
  const std::string_view ending = argv[3];
  const long page = sysconf(_SC_PAGESIZE);
  const long stride = strtol(argv[2], nullptr, 10) * page;
  const int fd = open(argv[1], ending == "store" ? O_RDWR : O_RDONLY);
  const long size = lseek(fd, 0, SEEK_END);
  const int flags = (ending.starts_with("private") ? MAP_PRIVATE : MAP_SHARED) |
                    (ending == "populate" ? MAP_POPULATE : 0) | (ending == "locked" ? MAP_LOCKED : 0);
  auto* map =
      static_cast<char*>(mmap(nullptr, size, PROT_READ | (ending == "store" ? PROT_WRITE : 0), flags, fd, 0));
  if (map == MAP_FAILED) return 77;
  close(fd);
  if (ending == "fork" && fork() != 0) return wait(nullptr) > 0 ? 0 : 1;
  if (ending == "hint") madvise(map, size, MADV_RANDOM);
  if (ending == "willneed") madvise(map, size, MADV_WILLNEED);
  if (ending == "interrupted-advised") touch_soon_in_a_handler(map + page);
  if (ending.ends_with("advised")) madvise(map, size, 22);  // MADV_POPULATE_READ
  while (handlers_page != nullptr) usleep(1000);
  if (ending == "lock-first") SHOW(mlock(map, 64 * page));
  if (ending == "warmed") in_child([&] { _exit(execlp("cksum", "cksum", argv[1], nullptr)); });
  volatile char* bytes = map;
  for (long at = 0; at<size; at += stride> 0 ? stride : size - 1) {
    if (const char byte = bytes[at]; ending == "store") bytes[at] = byte;
  }
  if (ending == "munmap") munmap(map, size);
  if (ending == "part") munmap(map + page, size / 2);
  if (ending == "mremap" && mremap(map, size, page, 0) == MAP_FAILED) return 1;
  if (ending == "fixed" && mmap(map, size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != map)
    return 1;
  if (ending == "dontneed") madvise(map, size, MADV_DONTNEED);
  // Inline, so that the pages go unseen, as they do when the kernel reclaims them.
  if (ending == "reclaimed") inline_call(SYS_madvise, map, size / 2, MADV_DONTNEED);
  if (ending == "mlock") SHOW(mlock(map, 64 * page));
  if (ending == "protect") SHOW(mprotect(map, page, PROT_READ | PROT_WRITE));
  if (ending == "exec") execl(argv[0], argv[0], nullptr);
  if (ending == "_exit") _exit(0);
  if (ending == "sampled") usleep(1'500'000);
  if (ending == "sampled" || ending == "killed") raise(SIGKILL);
  if (ending == "hint") system("grep -c 'VmFlags:.* rr' /proc/$PPID/smaps");
}
