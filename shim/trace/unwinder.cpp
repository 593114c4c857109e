#include "shim/trace/unwinder.h"

#include <dlfcn.h>
#include <ucontext.h>

#include "shim/base/lock.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"

namespace readshim::shim {
namespace {

// Declared here, so that building the library needs no libunwind headers.
struct Libunwind {
  int (*backtrace)(void**, int);
  int (*init_local)(void* cursor, ucontext_t*);
  int (*step)(void* cursor);
  int (*get_reg)(void* cursor, int, void**);
};
constinit Libunwind libunwind{};
constinit std::atomic<bool> loaded{false};
constinit std::atomic<bool> cache_is_stale{false};

template <class Pointer>
bool find(void* library, std::string_view prefix, std::string_view name, Pointer& pointer) {
  std::array<char, 64> buffer{};
  pointer = reinterpret_cast<Pointer>(dlsym(library, (Text(buffer) << prefix << name).c_str()));
  return pointer != nullptr;
}

[[gnu::noinline]] size_t step_through(void* cursor, std::span<void*> frames) {
  size_t count = 0;
  while (count < frames.size() && libunwind.step(cursor) > 0 &&
         libunwind.get_reg(cursor, arch::kUnwindInstructionPointer, &frames[count]) == 0) {
    ++count;
  }
  return count;
}

[[gnu::noinline]] size_t unwind_slowly(std::span<void*> frames) {
  struct Walk {
    ucontext_t context;
    alignas(16) std::array<uint64_t, 512> cursor;  // the largest unw_cursor_t of our processors
  };
  auto* walk = reinterpret_cast<Walk*>(sys::allocate(sizeof(Walk)));
  if (walk == nullptr) return 0;
  const bool started =
      getcontext(&walk->context) == 0 && libunwind.init_local(walk->cursor.data(), &walk->context) == 0;
  const size_t count = started ? step_through(walk->cursor.data(), frames) : 0;
  sys::unmap(walk, sizeof(Walk));
  return count;
}

// Marks the thread while libunwind runs, and hides its effect on errno.
class Inside {
 public:
  Inside() { inside_unwinder.store(true, kRelaxed); }
  ~Inside() {
    inside_unwinder.store(false, kRelaxed);
    errno = saved_errno_;
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

 private:
  int saved_errno_ = errno;
};

}  // namespace

bool load_unwinder() {
  const Inside inside;
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  int (*set_caching_policy)(void*, int) = nullptr;
  void** address_space = nullptr;
  const char* prefix = arch::kUnwindPrefix;
  if (library == nullptr || !find(library, "unw_", "backtrace", libunwind.backtrace) ||
      !find(library, prefix, "init_local", libunwind.init_local) ||
      !find(library, prefix, "step", libunwind.step) ||
      !find(library, prefix, "get_reg", libunwind.get_reg) ||
      !find(library, prefix, "set_caching_policy", set_caching_policy) ||
      !find(library, prefix, "local_addr_space", address_space)) {
    dlerror();
    return false;
  }
  // Its shared cache has a lock that it holds around dl_iterate_phdr, which deadlocks with a read made
  // inside dl_iterate_phdr. The fast walk has a separate cache for each thread.
  constexpr int kCacheNone = 0;
  set_caching_policy(*address_space, kCacheNone);
  loaded = true;
  return true;
}

size_t unwind(std::span<void*> frames) {
  if (!loaded.load(kAcquire) || inside_unwinder.load(kRelaxed)) return 0;
  const Inside inside;
  if (cache_is_stale.load(kRelaxed)) return unwind_slowly(frames);
  return static_cast<size_t>(
      std::max(0, libunwind.backtrace(frames.data(), static_cast<int>(frames.size()))));
}

void distrust_unwind_cache() { cache_is_stale = true; }

long write_to_unwinder_pipe(const void* address) {
  return sys::to_libc(sys::is_readable(address) ? 1 : -EFAULT);
}

}  // namespace readshim::shim
