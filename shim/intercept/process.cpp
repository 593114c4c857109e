// Starting and ending processes, and the library's own start.
#include <alloca.h>
#include <sched.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>

#include "shim/base/libc.h"
#include "shim/core/lookups.h"
#include "shim/core/numbers.h"
#include "shim/core/programs.h"
#include "shim/core/session.h"
#include "shim/core/standby.h"
#include "shim/files/copies.h"
#include "shim/intercept/intercept.h"
#include "shim/intercept/streams.h"
#include "shim/trace/facts.h"

namespace readshim::shim {

using Strings = char* const*;

READSHIM_REAL(int, execve, (const char*, Strings, Strings))

[[gnu::constructor]] static void start_library(int /*count*/, Strings arguments) {
  if (libc().is_glibc()) arguments_at_start = arguments;  // no other passes them
  withdraw_wrappers_of_missing_functions();
  finish_starting();
  hook_stdio();
  if (!active()) return;
  remember_library_path();
  real_execve();  // now, while libc's tables are mapped; each forked child would fault them in again
}

// AddressSanitizer refuses to start unless it is the first library, or is told that this is fine.
extern "C" [[gnu::visibility("default")]] const char* asan_default_options() asm("__asan_default_options");
extern "C" const char* asan_default_options() { return "verify_asan_link_order=0"; }

WRAPPER(int, execve, (const char* path, Strings arguments, Strings environment)) {
  return static_cast<int>(
      handle_exec({path, environment}, [&](Strings given) { return real_execve()(path, arguments, given); }));
}

INTERCEPT(int, execvpe, (const char* name, Strings arguments, Strings environment)) {
  return static_cast<int>(handle_exec({name, environment, true},
                                      [&](Strings given) { return real_execvpe()(name, arguments, given); }));
}

INTERCEPT(int, execveat, (int folder, const char* path, Strings arguments, Strings environment, int flags)) {
  folder = hide_own(folder);
  return static_cast<int>(handle_exec({path, environment, false, folder}, [&](Strings given) {
    return real_execveat()(folder, path, arguments, given, flags);
  }));
}

INTERCEPT(int, fexecve, (int fd, Strings arguments, Strings environment)) {
  fd = hide_own(fd);
  return static_cast<int>(handle_exec({"", environment, false, fd},
                                      [&](Strings given) { return real_fexecve()(fd, arguments, given); }));
}

static int exec_path(const char* path, Strings arguments, Strings environment, bool search) {
  return static_cast<int>(handle_exec({path, environment, search}, [&](Strings given) {
    return (search ? real_execvpe() : real_execve())(path, arguments, given);
  }));
}

INTERCEPT(int, execv, (const char* path, Strings arguments)) {
  return exec_path(path, arguments, environ, false);
}
INTERCEPT(int, execvp, (const char* name, Strings arguments)) {
  return exec_path(name, arguments, environ, true);
}

enum class ListForm : uint8_t { plain, search, with_environment };

static int exec_list(const char* path, const char* first, va_list rest, ListForm form) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 0;
  for (const char* argument = first; argument != nullptr; argument = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  Strings environment = form == ListForm::with_environment ? va_arg(rest, Strings) : environ;
  return exec_path(path, arguments, environment, form == ListForm::search);
}

#define INTERCEPT_EXEC_LIST(name, form)                              \
  INTERCEPT(int, name, (const char* path, const char* first, ...)) { \
    va_list rest;                                                    \
    va_start(rest, first);                                           \
    const int result = exec_list(path, first, rest, ListForm::form); \
    va_end(rest);                                                    \
    return result;                                                   \
  }
INTERCEPT_EXEC_LIST(execl, plain)
INTERCEPT_EXEC_LIST(execlp, search)
INTERCEPT_EXEC_LIST(execle, with_environment)

#define INTERCEPT_SPAWN(name, search)                                                              \
  INTERCEPT(int, name,                                                                             \
            (pid_t * pid, const char* path, const posix_spawn_file_actions_t* actions,             \
             const posix_spawnattr_t* attributes, Strings arguments, Strings environment)) {       \
    pid_t own = 0;                                                                                 \
    pid_t* child = pid != nullptr ? pid : &own;                                                    \
    return static_cast<int>(handle_spawn({path, environment, search}, *child, [&](Strings given) { \
      return real_##name()(child, path, actions, attributes, arguments, given);                    \
    }));                                                                                           \
  }
INTERCEPT_SPAWN(posix_spawn, false)
INTERCEPT_SPAWN(posix_spawnp, true)

// These give a descriptor for the child in place of its id.
#define INTERCEPT_PIDFD_SPAWN(name, search)                                                        \
  INTERCEPT_SINCE(2.39, int, name,                                                                 \
                  (int* pidfd, const char* path, const posix_spawn_file_actions_t* actions,        \
                   const posix_spawnattr_t* attributes, Strings arguments, Strings environment)) { \
    pid_t child = 0;                                                                               \
    return static_cast<int>(handle_spawn({path, environment, search}, child, [&](Strings given) {  \
      const int error = real_##name()(pidfd, path, actions, attributes, arguments, given);         \
      if (error == 0 && pidfd != nullptr) note_new_descriptor(*pidfd);                             \
      if (error == 0 && pidfd != nullptr) child = real_pidfd_getpid()(*pidfd);                     \
      return error;                                                                                \
    }));                                                                                           \
  }
READSHIM_REAL(pid_t, pidfd_getpid, (int))
INTERCEPT_PIDFD_SPAWN(pidfd_spawn, false)
INTERCEPT_PIDFD_SPAWN(pidfd_spawnp, true)

// A program that was linked before glibc 2.39 can call pidfd_spawn past its wrapper, but prepares with these.
INTERCEPT_BEFORE(posix_spawnattr_init) { before_preparing_to_spawn(); }
INTERCEPT_BEFORE(posix_spawn_file_actions_init) { before_preparing_to_spawn(); }

INTERCEPT(int, system, (const char* command)) {
  return static_cast<int>(handle_shell_command([&] { return real_system()(command); }));
}

// It starts a shell for $(...).
INTERCEPT(int, wordexp, (const char* words, void* expanded, int flags)) {
  return static_cast<int>(around_new_process([&] { return real_wordexp()(words, expanded, flags); }));
}

// fork itself is followed through pthread_atfork, which also sees daemon and forkpty.
INTERCEPT(pid_t, _Fork, ()) {
  return static_cast<pid_t>(handle_clone(0, [] { return real__Fork()(); }));
}

INTERCEPT(int, daemon, (int keep_folder, int keep_streams)) {
  return static_cast<int>(handle_daemon([&] { return real_daemon()(keep_folder, keep_streams); }));
}

// vfork returns twice on one stack, so its wrapper can leave no frame.
INTERCEPT_BEFORE(vfork) { before_vfork(); }
READSHIM_FRAMELESS_WRAPPER(__vfork, readshim_enter_vfork);

// The last three are there only with the flags that use them, and are passed on regardless.
READSHIM_REAL(int, clone, (int (*)(void*), void*, int, void*, void*, void*, void*))
static int follow_clone(int (*run)(void*), void* stack, int flags, void* argument, void* parent_tid,
                        void* tls, void* child_tid) {
  // The child goes straight to the program's code, before the guard can be set up again.
  if ((flags & CLONE_VM) == 0 && active()) restore_mappings(kAllAddresses, abi::Reason::mapping_changed);
  return static_cast<int>(handle_clone(static_cast<unsigned>(flags), [&] {
    return real_clone()(run, stack, flags, argument, parent_tid, tls, child_tid);
  }));
}

WRAPPER(int, clone,
        (int (*run)(void*), void* stack, int flags, void* argument, void* parent_tid, void* tls,
         void* child_tid)) {
  return follow_clone(run, stack, flags, argument, parent_tid, tls, child_tid);
}

// The libpthread of a split glibc starts each of its threads by this name.
WRAPPER(int, __clone,
        (int (*run)(void*), void* stack, int flags, void* argument, void* parent_tid, void* tls,
         void* child_tid)) {
  const bool is_libpthread = libc().is_split && (flags & CLONE_THREAD) != 0;
  if (is_libpthread) before_thread_of_libpthread();
  return (is_libpthread ? real_clone() : follow_clone)(run, stack, flags, argument, parent_tid, tls,
                                                       child_tid);
}

INTERCEPT(int, unshare, (int flags)) {
  if ((flags & CLONE_FILES) != 0) before_unsharing_descriptors();
  return real_unshare()(flags);
}

INTERCEPT(int, prctl, (int option, ...)) {
  va_list rest;
  va_start(rest, option);
  std::array<long, 4> arguments{};
  for (long& argument : arguments) argument = va_arg(rest, long);
  va_end(rest);
  before_prctl(option, arguments[0], arguments[1]);
  return real_prctl()(option, arguments[0], arguments[1], arguments[2], arguments[3]);
}

INTERCEPT(int, setuid, (uid_t user)) {
  before_changing_user();
  return real_setuid()(user);
}

INTERCEPT(int, setreuid, (uid_t real, uid_t effective)) {
  before_changing_user();
  return real_setreuid()(real, effective);
}

INTERCEPT(int, setresuid, (uid_t real, uid_t effective, uid_t saved)) {
  before_changing_user();
  return real_setresuid()(real, effective, saved);
}

INTERCEPT(void, _exit, (int status)) {
  before_exit(status);
  real__exit()(status);
}
INTERCEPT_ALIAS(_exit, _Exit)

}  // namespace readshim::shim
