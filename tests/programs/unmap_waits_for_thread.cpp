// munmap and mremap do not return until another thread has read of them from a userfaultfd.
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <thread>

#include "tests/programs/observe.h"

int main() {
  constexpr size_t kLength = 1 << 20;
  alarm(20);
  const int data = open_data();
  const int memory = memfd_create("", 0);
  ftruncate(memory, kLength);
  char* mapping = map_file(memory, kLength, PROT_READ | PROT_WRITE);
  const auto events = static_cast<int>(syscall(SYS_userfaultfd, O_NONBLOCK | UFFD_USER_MODE_ONLY));
  uffdio_api api{UFFD_API, UFFD_FEATURE_EVENT_UNMAP, 0};
  uffdio_register range{{reinterpret_cast<uintptr_t>(mapping), kLength}, UFFDIO_REGISTER_MODE_MISSING, 0};
  const bool is_watched = ioctl(events, UFFDIO_API, &api) == 0 && ioctl(events, UFFDIO_REGISTER, &range) == 0;
  std::thread monitor([&] {
    for (int i = 0; i < 2; ++i) {
      pollfd ready{events, POLLIN, 0};
      if (is_watched) poll(&ready, 1, -1);
      show_read(data, 1000);
      close(open("data", O_RDONLY));
      uffd_msg event{};
      if (is_watched) read(events, &event, sizeof event);
    }
  });
  const bool has_shrunk = mremap(mapping, kLength, kLength / 2, 0) == mapping;
  const int unmapped = munmap(mapping, kLength / 2);
  monitor.join();
  SHOW(has_shrunk && unmapped == 0);
}
