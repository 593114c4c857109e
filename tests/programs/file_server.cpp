// A server on the socket file "socket", and its client. The server reads "data" once as it starts, and ten
// blocks of it for each request; it answers with their checksum.
//
//   file_server serve [daemon] [deaf] [forks] [keeps-books] [writes] [errs] [maps] [hoards]
//   file_server ask REQUESTS [MICROSECONDS BETWEEN THEM]
//   file_server ask-for MILLISECONDS [MICROSECONDS BETWEEN REQUESTS]
//   file_server kill
//
// A client logs its requests to the file that REQUEST_LOG names, if any.
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <chrono>
#include <string_view>

#include "tests/programs/observe.h"

static const sockaddr_un kAddress{AF_UNIX, "socket"};
static const auto* const kName = reinterpret_cast<const sockaddr*>(&kAddress);
constexpr long kFatalRequest = -1;

// As servers keep a file of statistics: read, and written again.
static void update(const char* path) {
  const int fd = open(path, O_RDWR | O_CREAT, 0666);
  long count = 0;
  pread(fd, &count, sizeof count, 0);
  pwrite(fd, &++count, sizeof count, 0);
  close(fd);
}

// As a runtime's own files are, once.
static void touch_whole(const char* path) {
  const int fd = open(path, O_RDONLY);
  const long size = lseek(fd, 0, SEEK_END);
  const volatile char* map = map_file(fd, size, PROT_READ);
  for (long at = 0; at < size; at += 4096) map[at];
}

template <class Has>
static void answer(int client, int data, Has has) {
  constexpr size_t kHoard = 64 << 20;
  if (has("hoards") && mmap(nullptr, kHoard, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
    _exit(1);
  for (long request = 0; read(client, &request, sizeof request) == sizeof request;) {
    if (request == kFatalRequest) {
      fputs("out of cheese\n", stderr);
      exit(7);
    }
    char block[4096];
    long sum = 0;
    for (long i = 0; i < (has("errs") && request % 50 != 0 ? 0 : 10); ++i)
      sum +=
          checksum(block, std::min(64L, pread(data, block, sizeof block, (request + i * 37) % 200 * 4096)));
    if (has("keeps-books")) update("statistics");
    if (has("writes")) update("data");
    write(client, &sum, sizeof sum);
  }
  close(client);
}

template <class Has>
static int serve(Has has) {
  if (has("daemon") && daemon(1, 1) != 0) return 1;
  if (has("deaf")) signal(SIGTERM, SIG_IGN);
  signal(SIGPIPE, SIG_IGN);
  if (has("maps")) touch_whole("runtime");
  const int data = open("data", O_RDONLY);
  for (char block[1 << 16]; read(data, block, sizeof block) > 0;) {
  }
  dprintf(open("server.pid", O_WRONLY | O_CREAT | O_TRUNC, 0666), "%d\n", getpid());
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  unlink("socket");
  if (data < 0 || bind(listener, kName, sizeof kAddress) != 0 || listen(listener, 16) != 0) return 1;
  for (int client = 0; (client = accept(listener, nullptr, nullptr)) >= 0;) {
    has("forks") ? static_cast<void>(in_child([&] { answer(client, data, has); }), close(client))
                 : answer(client, data, has);
  }
  return 1;
}

int main(int argc, char** argv) {
  const std::string_view verb = argv[1];
  if (verb == "serve")
    return serve([&](std::string_view word) { return std::count(argv + 2, argv + argc, word) > 0; });
  const int server = socket(AF_UNIX, SOCK_STREAM, 0);
  if (connect(server, kName, sizeof kAddress) != 0) return perror("connect"), 1;
  const long amount = argc > 2 ? strtol(argv[2], nullptr, 10) : 1;
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(amount);
  long total = 0;
  const int log =
      getenv("REQUEST_LOG") != nullptr ? open(getenv("REQUEST_LOG"), O_WRONLY | O_CREAT | O_TRUNC, 0666) : -1;
  const auto now_ns = [] {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  };
  if (log >= 0) dprintf(log, "start,latency_ns\n");
  for (long i = 0; verb == "ask-for" ? std::chrono::steady_clock::now() < end : i < amount; ++i) {
    long sum = 0;
    const long start = now_ns();
    write(server, verb == "kill" ? &kFatalRequest : &i, sizeof i);
    if (read(server, &sum, sizeof sum) != sizeof sum) return fputs("no answer\n", stderr), 1;
    total += sum;
    if (log >= 0) dprintf(log, "%ld,%ld\n", start, now_ns() - start);
    if (argc > 3) usleep(strtol(argv[3], nullptr, 10));
  }
  printf("%ld\n", total);
}
