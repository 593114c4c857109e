// Calls that musl answers in another way than glibc: mprotect within a page, freopen with no path, a message
// with dirty padding, the mask that signal() sets, and a thread with the least stack.

#include <climits>

#include "tests/programs/messages.h"

static void protect_within_a_page() {
  make_file("stored", 1 << 20);
  const int fd = open("stored", O_RDWR);
  char* bytes = map_file(fd, 1 << 20, PROT_READ);
  const int result = mprotect(bytes + 100, 1, PROT_READ | PROT_WRITE);
  SHOW(result);
  if (result == 0) bytes[100] = 0;
  munmap(bytes, 1 << 20);
  show_pread(fd, 200, 0);
}

static void reopen_in_place() {
  const int fd = open("data", O_RDONLY);
  FILE* stream = freopen(nullptr, "rb", fdopen(dup(fd), "r"));
  show_read(fileno(stream), 100'000);
  show_read(fd, 100);
}

// Each field is set, and what lies between them is not.
static void send_with_dirty_padding() {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  const int fd = open("data", O_RDONLY);
  show_read(fd, 100'000);
  char byte = 0;
  iovec piece{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)];
  msghdr message;
  memset(control, 0x55, sizeof control);
  memset(&message, 0x55, sizeof message);
  message.msg_name = nullptr;
  message.msg_namelen = 0;
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  show_read(pass_descriptor(ends, message, fd), 100);
}

static void* read_a_little(void* /*unused*/) {
  char bytes[512];
  const int fd = open("data", O_RDONLY);
  return reinterpret_cast<void*>(read(fd, bytes, sizeof bytes) + close(fd));
}

int main() {
  show_read(open_data(), 100'000);
  protect_within_a_page();
  reopen_in_place();
  send_with_dirty_padding();
  signal(SIGBUS, [](int) {});
  struct sigaction action {};
  sigaction(SIGBUS, nullptr, &action);
  SHOW(sigismember(&action.sa_mask, SIGBUS));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  pthread_t thread;
  void* result = nullptr;
  pthread_create(&thread, &attributes, read_a_little, nullptr);
  pthread_join(thread, &result);
  SHOW(reinterpret_cast<long>(result));
}
