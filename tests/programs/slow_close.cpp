// Reads 8 MiB from a file that got its number while another thread's close of that number still lingers.
#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>

#include "tests/programs/observe.h"

int main() {
  static char block[1 << 20];
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  // Without a loopback interface the close is quick, and the reads are simply seen.
  if (bind(server, generic, size) == 0 && listen(server, 1) == 0 &&
      getsockname(server, generic, &size) == 0 && connect(client, generic, size) == 0) {
    while (send(client, block, sizeof block, MSG_DONTWAIT) > 0) {
    }
  }
  const linger for_a_while{1, 1};
  setsockopt(client, SOL_SOCKET, SO_LINGER, &for_a_while, sizeof for_a_while);
  read(client, block, 0);
  std::atomic<int> started{0};
  in_threads(2, [&] {
    if (started++ == 0) {
      close(client);
      return;
    }
    while (fcntl(client, F_GETFD) >= 0) sched_yield();
    char name[] = "fileXXXXXX";
    const int fd = mkstemp(name);
    write(fd, block, sizeof block);
    for (int i = 0; i < 8; ++i) pread(fd, block, sizeof block, 0);
  });
}
