// One position through SCM_RIGHTS.

#include "tests/programs/messages.h"

int main() {
  int ends[2];
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
  const int fd = open_data();
  show_read(fd, 1000);
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
  msghdr message{};
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  const int received = pass_descriptor(ends, message, fd);
  for (const int reader : {received, fd, received}) show_read(reader, 1000);
}
