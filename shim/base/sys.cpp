#include "shim/base/sys.h"

#include <sys/prctl.h>

#include <atomic>

#include "shim/base/text.h"

namespace readshim::shim::sys {

std::string_view current_folder(std::span<char> buffer) {
  const long length = call(SYS_getcwd, buffer.data(), buffer.size());
  return {buffer.data(), length > 0 && buffer[0] == '/' ? static_cast<size_t>(length - 1) : 0};
}

std::string_view path_of(int fd, std::span<char> buffer) {
  const long length =
      call(SYS_readlinkat, AT_FDCWD, DescriptorLink(fd).c_str(), buffer.data(), buffer.size());
  return {buffer.data(), length > 0 ? static_cast<size_t>(length) : 0};
}

bool is_readable(const void* address) {
  // The kernel copies the set in before it rejects the operation.
  constexpr int kNoSuchOperation = -1;
  const uint64_t word = round_down(reinterpret_cast<uint64_t>(address), 8);
  return word != 0 && call(SYS_rt_sigprocmask, kNoSuchOperation, word, nullptr, 8) == -EINVAL;
}

bool is_filtered() {
  // Asked once: the shim stops altogether when the program installs a filter later.
  static constinit std::atomic<long> mode{-1};
  if (mode.load(std::memory_order_relaxed) < 0) mode = call(SYS_prctl, PR_GET_SECCOMP) > 0 ? 1 : 0;
  return mode.load(std::memory_order_relaxed) > 0;
}

}  // namespace readshim::shim::sys
