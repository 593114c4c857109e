// filters_itself fail|kill NUMBER...: after one read, installs a filter that refuses those system calls, and
// reads on. Exits 77 if it cannot.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <cstddef>
#include <vector>

#include "tests/programs/observe.h"

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const unsigned refusal =
      strcmp(argv[1], "kill") == 0 ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EACCES;
  std::vector<sock_filter> steps{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (int i = 2; i < argc; ++i) {
    const auto number = static_cast<unsigned>(strtoul(argv[i], nullptr, 10));
    steps.insert(steps.end(),
                 {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, refusal)});
  }
  steps.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};

  const int before = open_data();
  show_read(before, 1000);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    return 77;
  show_read_to_end(before);
  show_read_to_end(open("data", O_RDONLY));
}
