#include "shim/trace/unwinder.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <climits>

#include "shim/abi/environment.h"
#include "shim/abi/words.h"
#include "shim/base/libc.h"
#include "shim/base/modules.h"
#include "shim/base/real.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"

namespace readshim::shim {
namespace {

READSHIM_REAL(void*, dlopen, (const char*, int))
READSHIM_REAL(void*, dlsym, (void*, const char*))
READSHIM_REAL(int, getcontext, (ucontext_t*))

// Declared here, so that building the library needs no libunwind headers.
struct Libunwind {
  int (*backtrace)(void**, int);
  int (*init_local)(void* cursor, ucontext_t*);
  int (*step)(void* cursor);
  int (*get_reg)(void* cursor, int, void**);
};
READSHIM_INHERITED Libunwind libunwind{};
READSHIM_INHERITED std::atomic<bool> loaded{false};
READSHIM_INHERITED std::atomic<bool> cache_is_stale{false};

// Or the program would find it.
void forget_loaders_error() { imported<char*()>("dlerror")(); }

template <class Pointer>
bool find(void* library, std::string_view prefix, std::string_view name, Pointer& pointer) {
  std::array<char, 64> buffer{};
  pointer = reinterpret_cast<Pointer>(real_dlsym()(library, (Text(buffer) << prefix << name).c_str()));
  if (pointer == nullptr) forget_loaders_error();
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
  const bool started = real_getcontext()(&walk->context) == 0 &&
                       libunwind.init_local(walk->cursor.data(), &walk->context) == 0;
  const size_t count = started ? step_through(walk->cursor.data(), frames) : 0;
  sys::unmap(walk, sizeof(Walk));
  return count;
}

using ModuleVisitor = int (*)(dl_phdr_info*, size_t, void*);

// For libunwind's dl_iterate_phdr. It looks for the module of one address, which its data starts with.
int visit_wanted_module(ModuleVisitor visit, void* data) {
  if (!inside_unwinder.load(kRelaxed)) return dl_iterate_phdr(visit, data);  // the program uses libunwind too
  auto module = find_module(*static_cast<void**>(data));
  return module ? visit(&*module, sizeof *module, data) : 0;
}

// For its __tls_get_addr, which would call malloc in each new thread.
READSHIM_THREAD_LOCAL std::array<uint64_t, 4> thread_block{};
void* find_thread_variable(const uint64_t* module_and_offset) {
  return reinterpret_cast<char*>(thread_block.data()) + module_and_offset[1];
}

// For its mmap, which never asks for an address.
void* map_apart(void* /*address*/, size_t length, int protection, int flags, int fd, off_t offset) {
  char* memory = sys::map_apart(length, protection, flags, fd, offset);
  if (memory == nullptr) errno = ENOMEM;
  return memory != nullptr ? memory : MAP_FAILED;
}

// For its syscall, through which it writes to its pipe and, from version 1.8, maps memory.
long system_call(long number, long a, long b, long c, long d, long e, long f) {
  const bool maps_anywhere = number == SYS_mmap && a == 0;
  if (maps_anywhere)
    return sys::word(map_apart(nullptr, b, static_cast<int>(c), static_cast<int>(d), static_cast<int>(e), f));
  if (number == SYS_write && static_cast<int>(a) == kUnwinderPipe)
    return write_to_unwinder_pipe(reinterpret_cast<const void*>(b));
  return sys::to_libc(sys::call(number, a, b, c, d, e, f));
}

// For its open. On aarch64 it looks for .debug_frame in each module's file, on a descriptor that another
// thread may be about to use. The tables in memory are enough.
int open_nothing(const char* path, int flags, mode_t mode) {
  if (!inside_unwinder.load(kRelaxed)) return imported<int(const char*, int, ...)>("open")(path, flags, mode);
  return static_cast<int>(sys::to_libc(-ENOENT));
}

bool make_harmless(const dl_phdr_info& library) {
  const bool variables_fit = std::ranges::none_of(segments_of(library), [](const auto& segment) {
    return segment.p_type == PT_TLS &&
           (segment.p_filesz != 0 || segment.p_memsz > sizeof thread_block || segment.p_align > 8);
  });
  return redirect_import(library, "dl_iterate_phdr", reinterpret_cast<void*>(visit_wanted_module)) &&
         redirect_import(library, "mmap", reinterpret_cast<void*>(map_apart)) &&
         redirect_import(library, "open", reinterpret_cast<void*>(open_nothing)) &&
         redirect_import(library, "open64", reinterpret_cast<void*>(open_nothing)) &&
         redirect_import(library, "syscall", reinterpret_cast<void*>(system_call)) &&
         (!variables_fit ||
          redirect_import(library, "__tls_get_addr", reinterpret_cast<void*>(find_thread_variable)));
}

void* open_library(const char* name) {
  void* library = real_dlopen()(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) forget_loaders_error();
  return library;
}

// The portable archive has copies in a folder beside this library.
void* open_our_copy(std::string_view name) {
  const std::string_view own_path = libc().ours->l_name;
  std::array<char, PATH_MAX> buffer{};
  Text path(buffer);
  path << abi::before(own_path, own_path.rfind('/') + 1) << abi::kBundleFolder << '/' << name;
  return own_path.find('/') != std::string_view::npos ? open_library(path.c_str()) : nullptr;
}

// The system's own come first, since a library of the same name that the program loads later would be ours.
void* open_libunwind() {
  void* library = open_library("libunwind.so.8");
  if (library == nullptr) library = open_our_copy("libunwind.so.8");
  if (library == nullptr && open_our_copy("liblzma.so.5") != nullptr)
    library = open_our_copy("libunwind.so.8");
  return library;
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
  if (!start_finding_modules()) return false;
  void* library = open_libunwind();
  int (*set_caching_policy)(void*, int) = nullptr;
  void** address_space = nullptr;
  const char* prefix = arch::kUnwindPrefix;
  if (library == nullptr || !find(library, "unw_", "backtrace", libunwind.backtrace) ||
      !find(library, prefix, "init_local", libunwind.init_local) ||
      !find(library, prefix, "step", libunwind.step) ||
      !find(library, prefix, "get_reg", libunwind.get_reg) ||
      !find(library, prefix, "set_caching_policy", set_caching_policy) ||
      !find(library, prefix, "local_addr_space", address_space)) {
    return false;
  }
  const auto module = find_module(reinterpret_cast<void*>(libunwind.step));
  if (!module || !make_harmless(*module)) return false;
  // Its shared cache has a lock, which a signal handler or a long jump could find taken. The fast walk has a
  // separate cache for each thread.
  constexpr int kCacheNone = 0;
  set_caching_policy(*address_space, kCacheNone);
  // The first walk makes a thread key, and glibc allocates for any but the first 32.
  void* frame = nullptr;
  libunwind.backtrace(&frame, 1);
  loaded = true;
  return true;
}

bool has_unwinder() { return loaded.load(kAcquire); }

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
