// Starting another program: passing the shim on, and noting what was started.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstdint>

#include "shim/base/function_ref.h"

namespace readshim::shim {

struct Program {
  const char* path;
  char* const* environment;
  bool search_path = false;
  int folder_fd = AT_FDCWD;  // with an empty path, the program itself
};

// Takes the environment to give the program.
using RealStart = FunctionRef<long(char* const* environment)>;

long handle_exec(const Program& program, RealStart real);
// `real` returns 0 or an error number, and sets `child`.
long handle_spawn(const Program& program, const pid_t& child, RealStart real);
// Any call that gives another process all our descriptors.
long around_new_process(RealCall real);
// system and popen.
long handle_shell_command(RealCall real);
// fork's relatives that run no fork handlers, and clone with these flags.
long handle_clone(uint64_t flags, RealCall real);

// Call before the calling thread takes a descriptor table of its own.
void before_unsharing_descriptors();

// Hands back all positions, if a spawn may follow that no wrapper sees.
void before_preparing_to_spawn();
void before_prctl(int option, long second, long third);

// For the library's constructor.
void remember_library_path();

}  // namespace readshim::shim
