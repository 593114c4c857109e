#include "shim/core/programs.h"

#include <alloca.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "shim/abi/kernel.h"
#include "shim/base/clock.h"
#include "shim/base/dispatch.h"
#include "shim/base/libc.h"
#include "shim/base/pointers.h"
#include "shim/base/real.h"
#include "shim/base/settings.h"
#include "shim/base/sys.h"
#include "shim/base/text.h"
#include "shim/core/guard.h"
#include "shim/core/seccomp.h"
#include "shim/core/session.h"
#include "shim/files/sharing.h"
#include "shim/strategies/strategy.h"
#include "shim/trace/facts.h"
#include "shim/trace/trace_guard.h"

namespace readshim::shim {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD=";
constexpr std::string_view kOurPrefix = "READSHIM_";
READSHIM_INHERITED const char* library_path = nullptr;

bool is_readable(char* const* environment) {
  return environment == nullptr || Pointers().can_read_strings(environment);
}

std::span<char* const> entries_of(char* const* environment) {
  size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  return {environment, count};
}

std::string_view find_entry(std::span<char* const> entries, std::string_view prefix) {
  for (const char* entry : entries) {
    if (abi::has_prefix(entry, prefix)) return entry;
  }
  return {};
}

bool preloads_us(std::span<char* const> entries) {
  return library_path != nullptr &&
         find_entry(entries, kPreload).find(library_path) != std::string_view::npos;
}

// After a chroot, the loader would complain on the program's stderr.
bool can_load_library() {
  const long error = library_path != nullptr ? sys::call(SYS_faccessat, AT_FDCWD, library_path, R_OK) : 0;
  return error != -ENOENT && error != -EACCES;
}

// Starts the program with the shim put back in its environment, or taken out where it cannot be loaded, or,
// under a seccomp filter that the shim's start might break, switched off. The copy is on the stack, since
// this may be a vfork child.
long start_with_environment(char* const* environment, RealStart real) {
  const bool switch_off = !can_start_under_filter();
  if (!switch_off && (!settings.follow || library_path == nullptr)) return real(environment);
  // Checking takes a system call, which the program's filter may punish.
  if (!switch_off && !is_readable(environment)) return real(environment);
  const auto entries = entries_of(environment);
  const bool wants_preload = !switch_off && can_load_library();
  const bool change_preload = !switch_off && wants_preload != preloads_us(entries);
  const bool add_settings = wants_preload && find_entry(entries, abi::kEnvFollow).empty();
  if (!switch_off && !change_preload && !add_settings) return real(environment);

  auto** copy = static_cast<char**>(alloca((entries.size() + settings.entries.size() + 2) * sizeof(char*)));
  char** end = std::ranges::copy_if(entries, copy, [&](const char* entry) {
                 return !(change_preload && abi::has_prefix(entry, kPreload)) &&
                        !(switch_off && abi::has_prefix(entry, kOurPrefix));
               }).out;
  if (change_preload) {
    const std::string_view ours = library_path;
    const std::string_view given = abi::from(find_entry(entries, kPreload), kPreload.size());
    const size_t size = kPreload.size() + ours.size() + given.size() + 2;
    Text preload({static_cast<char*>(alloca(size)), size});
    if (wants_preload) {
      preload << kPreload << ours << (given.empty() ? "" : ":") << given;
    } else {
      preload << kPreload << abi::before(given, given.find(ours))
              << abi::from(given, given.find(ours) + ours.size() + 1);
    }
    if (preload.view() != kPreload) *end++ = preload.c_str();
  }
  if (add_settings)
    end = std::ranges::copy_if(settings.entries, end, [](const char* entry) { return entry; }).out;
  *end = nullptr;
  return real(copy);
}

void append_absolute(Text& text, int folder_fd, std::string_view path) {
  std::array<char, 512> folder{};
  if (!abi::has_prefix(path, "/")) {
    text << (folder_fd == AT_FDCWD ? sys::current_folder(folder) : sys::path_of(folder_fd, folder));
    if (!path.empty()) text << '/';
  }
  text << path;
}

// The file that execvp would pick.
std::string_view locate(const Program& program, std::span<char> buffer) {
  const std::string_view name = program.path;
  const char* search =
      program.search_path && name.find('/') == std::string_view::npos ? getenv("PATH") : nullptr;
  for (std::string_view folders = search != nullptr ? search : ""; !folders.empty();) {
    const size_t colon = std::min(folders.find(':'), folders.size());
    Text candidate(buffer);
    append_absolute(candidate, AT_FDCWD, abi::before(folders, colon));
    candidate << '/' << name;
    if (sys::call(SYS_faccessat, AT_FDCWD, candidate.c_str(), X_OK) == 0) return candidate.view();
    folders = abi::from(folders, colon + 1);
  }
  Text path(buffer);
  append_absolute(path, program.folder_fd, name);
  return path.view();
}

abi::Obstacle find_obstacle(char* const* environment, bool can_follow) {
  const auto entries = entries_of(environment);
  if (!can_start_under_filter()) return abi::Obstacle::filtered;
  if (!can_follow && (!preloads_us(entries) || find_entry(entries, abi::kEnvTrace).empty()))
    return abi::Obstacle::environment_cleared;
  long error = sys::call(SYS_faccessat, AT_FDCWD, settings.trace_folder, W_OK | X_OK);
  if (error == -EACCES && settings.annex != nullptr)
    error = sys::call(SYS_faccessat, AT_FDCWD, settings.annex, W_OK | X_OK);
  if (error != 0) return error == -ENOENT ? abi::Obstacle::folder_missing : abi::Obstacle::folder_denied;
  return can_load_library() ? abi::Obstacle::none : abi::Obstacle::library_unreadable;
}

// A `pid` of 0 stands for a shell that glibc starts by itself, whose environment we cannot mend.
abi::ExecFact* record(const Program& program, uint32_t pid, uint64_t monotonic_ns) {
  // On standby, a new program is the controller's to find.
  if (!settings.logging() || settings.standby || !Pointers().can_read_string(program.path) ||
      !is_readable(program.environment))
    return nullptr;
  const abi::Obstacle obstacle = find_obstacle(program.environment, settings.follow && pid != 0);
  if (obstacle != abi::Obstacle::none) writer.append_fact(abi::ObstacleFact{{}, obstacle, monotonic_ns});
  std::array<char, 1024> buffer{};
  return writer.append_fact(abi::ExecFact{{}, pid, monotonic_ns, 0, 0}, locate(program, buffer));
}

uint64_t now() { return nanoseconds(CLOCK_MONOTONIC); }

}  // namespace

long around_new_process(RealCall real) {
  before_new_process();
  const dispatch::Disarmed scope(!in_vfork_child() && dispatch::is_hidden());
  const long result = real();
  after_new_process();
  return result;
}

long handle_exec(const Program& program, RealStart real) {
  const bool traced = active() || in_vfork_child();
  abi::ExecFact* fact = traced ? record(program, sys::pid(), now()) : nullptr;
  end_image(abi::Ending::exec);
  const dispatch::Disarmed scope(!in_vfork_child() && dispatch::is_hidden());
  const long result = start_with_environment(program.environment, real);
  if (fact != nullptr) {
    const TraceWrite write;
    fact->failed = 1;
  }
  end_image(abi::Ending::none);
  return result;
}

long handle_spawn(const Program& program, const pid_t& child, RealStart real) {
  const uint64_t started = active() && settings.logging() ? now() : 0;
  const long error = around_new_process([&] { return start_with_environment(program.environment, real); });
  if (error == 0 && active()) record(program, static_cast<uint32_t>(child), started);
  return error;
}

long handle_shell_command(RealCall real) {
  // glibc starts the shell by itself, with the process's own environment.
  const auto entries = entries_of(environ);
  if (active() && (!preloads_us(entries) || find_entry(entries, abi::kEnvTrace).empty())) {
    record({"/bin/sh", environ}, 0, now());
  }
  return around_new_process(real);
}

long handle_clone(uint64_t flags, RealCall real) {
  const bool borrows_memory = (flags & (CLONE_VM | CLONE_VFORK | CLONE_FILES)) == (CLONE_VM | CLONE_VFORK);
  if (borrows_memory) {
    before_vfork();
    return real();
  }
  // Neither a process nor a thread of libc's: our tables cannot follow it.
  if ((flags & (CLONE_VM | CLONE_FILES)) != 0) stand_down(abi::kGapSharedClone);
  before_fork();
  const long result = real();
  // A signal handler that forks returns to the read that it interrupted, which must find the shim restarted.
  // So must an inline call that meets a copy.
  if (result == 0 && policy_needs.takes_files()) active();
  if (result != 0) after_fork();
  return result;
}

void before_unsharing_descriptors() {
  if (!active()) return;
  constexpr nlink_t kLinksWithOneThread = 3;
  struct stat threads {};
  const bool known = sys::call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &threads, 0) == 0;
  if (!known || threads.st_nlink > kLinksWithOneThread) stand_down(abi::kGapSharedClone);
}

void before_preparing_to_spawn() {
  if (active() && policy_needs.reads && libc_function("pidfd_spawn") != nullptr) Sharing::hand_back_all();
}

void before_prctl(int option, long second, long third) {
  examine_filter(SYS_prctl, option, second, third);
  if (option != abi::kDispatchOption) return;
  end_guard(abi::Reason::inline_calls);  // a thread has only one range of trusted code
  dispatch::disarm_thread();
}

void remember_library_path() {
  if (const link_map* ours = libc().ours) library_path = ours->l_name;
}

}  // namespace readshim::shim
