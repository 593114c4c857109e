#include "shim/base/sys.h"

#include <atomic>
#include <utility>

#include "shim/base/fork.h"
#include "shim/base/text.h"

namespace readshim::shim::sys {

READSHIM_PER_PROCESS(std::atomic<int>, ranges_being_closed);

static READSHIM_INHERITED std::array<std::atomic<uint64_t>, 8> forbidden{};

long call_as_asked(long number, const std::array<long, 6>& arguments) {
  const auto [a, b, c, d, e, f] = arguments;
  const auto through_libc = gate.load(std::memory_order_relaxed);
  if (through_libc == nullptr) return arch::system_call(number, a, b, c, d, e, f);
  const int saved_errno = errno;
  const long result = through_libc(number, a, b, c, d, e, f);
  return result == -1 ? -std::exchange(errno, saved_errno) : result;
}

long call_own(long number, long a, long b, long c, long d, long e, long f) {
  const auto index = static_cast<size_t>(number) / 64 % forbidden.size();
  if ((forbidden[index].load(std::memory_order_relaxed) >> number % 64 & 1) != 0) return -EOPNOTSUPP;
  return call_as_asked(number, {a, b, c, d, e, f});
}

void forbid(long number) { forbidden[static_cast<size_t>(number) / 64] |= uint64_t{1} << number % 64; }

NoNewDescriptors::NoNewDescriptors() {
  const Lock wait_for_those_being_made;
  ++ranges_being_closed;
}

NoNewDescriptors::~NoNewDescriptors() { --ranges_being_closed; }

bool may_make_descriptors(const Lock& /*lock*/) { return ranges_being_closed <= 0; }

char* map_apart(size_t length, int protection, int flags, int fd, uint64_t offset) {
  static READSHIM_INHERITED std::atomic<uint64_t> used{0};
  // The kernel starts near the libraries. Our region begins 1/64 of the address space below them, and spans
  // 1/8.
  constexpr uint64_t kHugePage = 2 << 20;
  const auto library = reinterpret_cast<uint64_t>(&used);
  const uint64_t top = round_down(library - library / 64, kHugePage);
  const uint64_t room = round_down(library / 8, kHugePage);
  if (may_map_near || length >= room / 2) return map(nullptr, length, protection, flags, fd, offset);
  // A large folio is mapped whole only where address and offset agree, and the kernel wants slack after it.
  const bool is_large = length >= kHugePage;
  const uint64_t span = round_up(length, page_size()) + (is_large ? 3 * kHugePage : 0);
  uint64_t hint = top - used.fetch_add(span, std::memory_order_relaxed) % room - span;
  if (is_large) hint = round_up(hint, kHugePage) + offset % kHugePage;
  return map(reinterpret_cast<void*>(hint), length, protection, flags, fd, offset);
}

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

}  // namespace readshim::shim::sys
