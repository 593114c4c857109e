#include "shim/base/pointers.h"

#include <pthread.h>

#include <cstring>

#include "shim/base/atomics.h"
#include "shim/base/sys.h"

namespace readshim::shim {
namespace {

constexpr uint64_t kSmallestPage = 4096;

// The kernel puts these bytes on the first thread's stack, above all its frames.
uint64_t top_of_first_stack() {
  static READSHIM_INHERITED std::atomic<uint64_t> top{0};
  if (top.load(kRelaxed) == 0) top.store(getauxval(AT_RANDOM), kRelaxed);
  return top.load(kRelaxed);
}

// libc keeps a thread's own record at the top of its stack, except for the first thread's. A coroutine or a
// signal handler may be running on some other stack, and then the top is seldom near.
bool is_on_our_stack(uint64_t begin, uint64_t end) {
  constexpr uint64_t kDeepest = 1 << 20;
  const uint64_t here = arch::stack_pointer();
  const auto thread = static_cast<uint64_t>(pthread_self());
  const uint64_t top = thread > here ? thread : top_of_first_stack();
  return begin >= here && end <= top && top - here <= kDeepest;
}

}  // namespace

bool Pointers::can_read(const void* address, size_t length) {
  const auto begin = reinterpret_cast<uint64_t>(address);
  const uint64_t end = begin + length;
  if (end < begin) return false;
  if (is_on_our_stack(begin, end)) return true;
  for (uint64_t page = round_down(begin, kSmallestPage); page < end; page += kSmallestPage) {
    if (page != good_page_ && !sys::is_readable(reinterpret_cast<const void*>(page))) return false;
    good_page_ = page;
  }
  return true;
}

bool Pointers::can_read_string(const char* text) {
  while (can_read(text)) {
    const size_t rest_of_page = kSmallestPage - reinterpret_cast<uint64_t>(text) % kSmallestPage;
    if (strnlen(text, rest_of_page) < rest_of_page) return true;
    text += rest_of_page;
  }
  return false;
}

bool Pointers::can_read_strings(char* const* list) {
  for (Pointers strings; can_read(list); ++list) {
    if (*list == nullptr) return true;
    if (!strings.can_read_string(*list)) break;
  }
  return false;
}

}  // namespace readshim::shim
