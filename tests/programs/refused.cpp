// Runs a command under a kernel that refuses something: refused
// mmap|direct-open|direct-read|userfaultfd|io_uring COMMAND...
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <cstddef>
#include <iterator>
#include <string_view>

#include "tests/programs/observe.h"

int main(int argc, char** argv) {
  const std::string_view what = argc > 2 ? argv[1] : "";
  // The call fails with `error` if its argument has any of these bits; or, with BPF_JEQ, exactly these.
  const auto refuse = [](unsigned number, unsigned argument, unsigned bits, unsigned error,
                         unsigned test = BPF_JSET) {
    sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 static_cast<unsigned>(offsetof(seccomp_data, args)) + 8 * argument),
        BPF_JUMP(BPF_JMP | test | BPF_K, bits, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const sock_fprog filter{std::size(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
      _exit(77);
  };
  if (what == "mmap") refuse(SYS_mmap, 3, MAP_PRIVATE | MAP_FIXED, ENODEV, BPF_JEQ);  // as only the shim maps
  if (what == "direct-open") refuse(SYS_openat, 2, O_DIRECT, EINVAL);
  if (what == "direct-read") refuse(SYS_pread64, 0, 512, EINVAL);  // on the shim's high descriptors
  if (what == "userfaultfd") refuse(SYS_userfaultfd, 0, ~0U, ENOSYS);
  if (what == "io_uring") refuse(SYS_io_uring_setup, 0, ~0U, EPERM);
  execvp(argv[2], argv + 2);
  return 127;
}
