#pragma once

#include <sys/socket.h>

#include "tests/programs/observe.h"

// Sends `fd` between the two sockets in a message that has room for it, and returns its new number.
inline int pass_descriptor(const int ends[2], msghdr& message, int fd) {
  auto* part = static_cast<cmsghdr*>(message.msg_control);
  part->cmsg_len = CMSG_LEN(sizeof fd);
  part->cmsg_level = SOL_SOCKET;
  part->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(part), &fd, sizeof fd);
  SHOW(sendmsg(ends[0], &message, 0));
  SHOW(recvmsg(ends[1], &message, 0));
  int received = -1;
  memcpy(&received, CMSG_DATA(part), sizeof received);
  return received;
}
