// One position through SCM_RIGHTS.
#include <sys/socket.h>

#include "tests/programs/observe.h"

int main() {
  int ends[2];
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
  const int fd = open_data();
  show_read(fd, 1000);
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
  msghdr message{};
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  cmsghdr* part = CMSG_FIRSTHDR(&message);
  part->cmsg_len = CMSG_LEN(sizeof fd);
  part->cmsg_level = SOL_SOCKET;
  part->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(part), &fd, sizeof fd);
  SHOW(sendmsg(ends[0], &message, 0));
  SHOW(recvmsg(ends[1], &message, 0));
  int received = -1;
  memcpy(&received, CMSG_DATA(part), sizeof received);
  for (const int reader : {received, fd, received}) show_read(reader, 1000);
}
