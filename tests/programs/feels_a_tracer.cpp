// Does what is most likely to go otherwise under a tracer.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <cstddef>
#include <thread>

#include "tests/programs/observe.h"

static char state_of(pid_t pid) {
  char text[300] = {};
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  const int fd = open(text, O_RDONLY);
  read(fd, text, sizeof text - 1);
  close(fd);
  return strrchr(text, ')')[2];
}

// Sends the signal while wait(fd) sleeps, and a byte to `fd` once it sleeps again or has ended.
template <class Wait>
static void signal_during(int signal, Wait wait) {
  int ends[2];
  pipe(ends);
  const pid_t child = fork();
  if (child == 0) {
    wait(ends[0]);
    _exit(0);
  }
  while (state_of(child) != 'S') sched_yield();
  kill_child(child, signal);
  while (state_of(child) != 'S' && state_of(child) != 'Z') sched_yield();
  write(ends[1], "!", 1);
  waitpid(child, nullptr, 0);
}

static void interrupted_calls() {
  for (const int flags : {0, SA_RESTART}) {
    struct sigaction action {};
    action.sa_handler = [](int) { SHOW(1); };
    action.sa_flags = flags;
    sigaction(SIGUSR1, &action, nullptr);
    signal_during(SIGUSR1, [](int fd) { show_read(fd, 1); });
  }
#ifdef __x86_64__
  signal(SIGUSR2, SIG_IGN);
  for (const int signal : {SIGWINCH, SIGCONT, SIGUSR2, SIGUSR1}) {
    signal_during(signal, [](int fd) {
      const int set = epoll_create1(0);
      epoll_event event{EPOLLIN, {}};
      epoll_ctl(set, EPOLL_CTL_ADD, fd, &event);
      SHOW(epoll_wait(set, &event, 1, -1));
    });
  }
#endif
}

static void stopped_child() {
  int ends[2];
  pipe2(ends, O_NONBLOCK);
  const pid_t child = fork();
  if (child == 0) {
    raise(SIGSTOP);
    write(ends[1], "!", 1);
    for (;;) pause();
  }
  int status = 0;
  SHOW(waitpid(child, &status, WUNTRACED) == child ? status : -1);
  usleep(100'000);
  show_read(ends[0], 1);  // nothing, if it has stayed stopped
  kill_child(child, SIGCONT);
  SHOW(waitpid(child, &status, WCONTINUED) == child ? status : -1);
  kill_child(child, SIGTERM);
  SHOW(waitpid(child, &status, 0) == child ? status : -1);
}

static void own_filter_asks_for_a_tracer() {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{4, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  SHOW(syscall(SYS_getppid));
}

static void lease_outlasts_a_path_open() {
  make_file("leased", 100);
  const int fd = open("leased", O_RDWR);
  fcntl(fd, F_SETLEASE, F_WRLCK);
  SHOW(in_child([] { open("leased", O_PATH); }));
  SHOW(fcntl(fd, F_GETLEASE));
}

// The page that holds the path is filled in by a thread that must make a call of its own first.
static void path_comes_from_own_thread() {
  const auto faults = static_cast<int>(syscall(SYS_userfaultfd, O_NONBLOCK));
  const auto size = static_cast<uint64_t>(getpagesize());
  auto* pages =
      static_cast<char*>(mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const auto address = reinterpret_cast<uint64_t>(pages);
  uffdio_api api{UFFD_API, 0, 0};
  uffdio_register range{{address, size}, UFFDIO_REGISTER_MODE_MISSING, 0};
  if (ioctl(faults, UFFDIO_API, &api) != 0 || ioctl(faults, UFFDIO_REGISTER, &range) != 0) return;
  memcpy(pages + size, "data", 5);
  std::thread supplier([&] {
    pollfd ready{faults, POLLIN, 0};
    poll(&ready, 1, -1);
    uffd_msg message{};
    read(faults, &message, sizeof message);
    uffdio_copy copy{address, address + size, size, 0, 0};
    ioctl(faults, UFFDIO_COPY, &copy);
  });
  SHOW(open(pages, O_RDONLY));
  supplier.join();
}

int main(int argc, char** argv) {
  const int fd = argc > 1 ? open("data", O_RDONLY) : open_data();
  show_pread(fd, 1000, 0);
  if (argc > 1) return 7;
  interrupted_calls();
  stopped_child();
  SHOW(in_child(own_filter_asks_for_a_tracer));
  for (const bool tries_clone3 : {false, true}) {
    const uint64_t arguments[8] = {CLONE_UNTRACED, 0, 0, 0, SIGCHLD};
    long child = tries_clone3 ? syscall(SYS_clone3, arguments, sizeof arguments) : -1;
    if (child < 0) child = syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
      show_pread(fd, 100, 0);
      _exit(0);
    }
    wait(nullptr);
  }
  SHOW(in_child(lease_outlasts_a_path_open));
  SHOW(in_child(path_comes_from_own_thread));
  in_threads(1, [&] { execl("/proc/self/exe", argv[0], "again", nullptr); });
}
