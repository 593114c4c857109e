#include "shim/files/watchers.h"

#include "shim/abi/words.h"
#include "shim/base/arch.h"
#include "shim/base/atomics.h"
#include "shim/base/libc.h"
#include "shim/base/text.h"
#include "shim/base/threading.h"
#include "shim/files/kernel_text.h"

namespace readshim::shim {
namespace {

bool is_strace(std::string_view pid) {
  std::array<char, 40> path{};
  return abi::has_prefix(KernelText((Text(path) << "/proc/" << pid << "/comm").c_str()).view(), "strace");
}

// It preloads a library, which therefore comes before libc.
bool is_under_valgrind() {
  for (const link_map* module = libc().first; module != libc().module; module = module->l_next) {
    if (std::string_view(module->l_name).find("/vgpreload_") != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

ProcessState look_at_process() {
  const KernelText status("/proc/self/status");
  const std::string_view threads = status.field("\nThreads:");
  const std::string_view tracer = status.field("\nTracerPid:");
  // The kernel's count includes its own workers, and an emulator's threads. A scan of the code covers any
  // thread that libc does not know of.
  return {threads == "1" || (is_only_thread() && (threads.empty() || arch::kCanScanCode)),
          (!tracer.empty() && tracer != "0" && !is_strace(tracer)) || is_under_valgrind()};
}

}  // namespace readshim::shim
